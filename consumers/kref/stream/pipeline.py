"""The one way from messages to points, for Kafka, files and HTTP alike."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from kref.projection.columns import Columns, Indices, Mask
from kref.projection.projector import Projector
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings
from kref.stream.batch import Batch, pick
from kref.stream.decode import Decoded, Decoder
from kref.stream.points import encode_points


@dataclass(frozen=True)
class Processed:
    """What became of a batch. A position counts messages; a row counts decodable records."""

    batch: Batch
    decoded: Decoded
    times: Sequence[int | None]
    """By row."""
    placed: Mask
    """By row: whether it has a point."""
    rejects: dict[int, str]
    """By position: the reason."""
    columns: Columns
    """The frame's fields, a row for each point."""
    frame: str | None = None
    points: list[bytes] = field(default_factory=list)
    flagged: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """Which of the points are anomalies."""

    @property
    def positions(self) -> Indices:
        """By point: the message that it came from."""
        return self.decoded.rows[self.placed]


class Stopwatch:
    """Seconds spent in each stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - start


class Pipeline:
    """Decodes, projects, scores and encodes. It learns nothing, and is not thread-safe."""

    def __init__(self, settings: Settings, stopwatch: Stopwatch | None = None) -> None:
        self._timed = stopwatch or Stopwatch()
        self._decoder = Decoder(settings)
        self._projector: Projector | None = None

    @property
    def frame(self) -> Frame | None:
        return self._projector.frame if self._projector else None

    def use(self, frame: Frame) -> None:
        """Project under this frame from now on."""
        if self.frame is None or self.frame.id != frame.id:
            self._projector = Projector(frame)

    def process(self, batch: Batch, *, with_features: bool = False) -> Processed:
        """Before the first frame, records are decoded but get neither a point nor a reject."""
        with self._timed("decode"):
            values = batch.values
            if batch.faults:
                values = [None if at in batch.faults else value for at, value in enumerate(values)]
            decoded = self._decoder.decode(values, self.frame)
        times = pick(batch.times, decoded.rows) if decoded.times is None else decoded.times
        rejects = decoded.rejects | batch.faults
        if self._projector is None:
            nowhere = np.zeros(len(decoded.rows), np.bool_)
            return Processed(batch, decoded, times, nowhere, rejects, Columns.of([], {}))

        with self._timed("project"):
            frame = self._projector.frame
            columns = decoded.columns.select(frame.numeric, frame.nominal)
            placed = columns.occupied()
            rows = np.flatnonzero(placed)
            if len(rows) < len(placed):
                columns = columns.take(rows)
                rejects |= dict.fromkeys(decoded.rows[~placed].tolist(), _foreign(frame))
            projection = self._projector.project(columns)
            flagged = np.flatnonzero(projection.anomaly)
            reasons = self._projector.explain(columns.take(flagged)) if len(flagged) else []

        with self._timed("encode"):
            points = encode_points(
                frame,
                pick(batch.ids, decoded.rows[rows]),
                pick(times, rows),
                columns,
                projection,
                why=dict(zip(flagged.tolist(), reasons, strict=True)),
                kept=decoded.kept and pick(decoded.kept, rows),
                with_features=with_features,
            )
        return Processed(batch, decoded, times, placed, rejects, columns, frame.id, points, flagged)

    def process_within(self, batch: Batch, largest: int) -> Processed:
        """The same, but a point that its topic would refuse for ever becomes a reject."""
        processed = self.process(batch)
        longest_key = max(map(len, filter(None, batch.keys)), default=0)
        if max(map(len, processed.points), default=0) + longest_key <= largest:
            return processed
        for position, point in zip(processed.positions.tolist(), processed.points, strict=True):
            if (size := len(point) + len(batch.keys[position] or b"")) > largest:
                batch.faults[position] = (
                    f"expected a point and key of at most {largest:,} bytes, got {size:,}; "
                    "shorten the key, or the fields named in --keep"
                )
        return self.process(batch)

    def close(self) -> None:
        self._decoder.close()


def _foreign(frame: Frame) -> str:
    names = list(frame.kinds)
    shown = ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
    return (
        f"expected a value for at least one of the frame's fields ({shown}), got none; if such "
        "records last, a later frame adopts their fields, and this one can be sent again"
    )
