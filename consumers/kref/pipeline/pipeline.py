"""The one way from messages to points, for Kafka, files and HTTP alike."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from msgspec import Raw

from kref.formats import Decoded, Decoder
from kref.pipeline.derive import Deriver
from kref.pipeline.originals import Originals
from kref.pipeline.points import to_points
from kref.pipeline.tallies import Tallier
from kref.projection.projector import Projection, Projector
from kref.records.batch import Batch, pick
from kref.records.columns import MISSING, Columns, Indices, Mask
from kref.records.failures import Failures
from kref.records.points import Points
from kref.records.times import clock_field
from kref.schemas.counters import Counters
from kref.schemas.frame import Frame
from kref.schemas.record import CLUSTER, TOPIC
from kref.schemas.settings import Settings


@dataclass(frozen=True)
class Processed:
    """What became of a batch. A position counts events; a row counts decodable records."""

    batch: Batch
    """With its events in place of each message that holds several."""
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
    points: Points = field(default_factory=Points)
    flagged: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """Which of the points are anomalies."""
    projection: Projection | None = None
    """A row for each point."""
    tallier: Tallier | None = None
    clock: str | None = None
    """The field that `times` are from."""
    originals: Originals | None = None

    @property
    def positions(self) -> Indices:
        """By point: the message that it came from."""
        return self.decoded.rows[self.placed]

    @cached_property
    def tallied(self) -> Columns:
        """`columns`, and each point's cluster as one more nominal field."""
        columns, ids = self.columns, self.tallier.layout.clusters if self.tallier else ()
        if not (ids and self.projection):
            return columns
        cluster = self.projection.cluster
        codes = np.where(cluster, np.array(ids, np.intp).searchsorted(cluster), MISSING)
        nominal, categories = (*columns.nominal, CLUSTER), (*columns.categories, ids)
        return replace(
            columns, nominal=nominal, codes=np.c_[columns.codes, codes], categories=categories
        )

    def sent(self, points: Indices) -> list[Raw]:
        """The records of some points, as JSON."""
        events = list(map(self.batch.values.__getitem__, self.positions[points].tolist()))
        return self.originals(events) if self.originals and events else []


class Pipeline:
    """Decodes, derives, projects, scores and encodes. It is not thread-safe.

    All that it keeps from one batch to the next is the counters' last readings, and only if the
    batches are `consecutive` parts of a stream.
    """

    def __init__(
        self,
        settings: Settings,
        timed: Callable[[str], AbstractContextManager[object]] = nullcontext,
        *,
        consecutive: bool = True,
    ) -> None:
        self._consecutive, self._adopts = consecutive, not (settings.field or settings.frame)
        self._settings, self._timed = settings, timed
        self._decoder = Decoder(settings)
        self._derive = Deriver(settings)
        self._failures = Failures(settings.failure)
        self._projector: Projector | None = None
        self._tallier: Tallier | None = None
        self._originals: Originals | None = None

    @property
    def frame(self) -> Frame | None:
        return self._projector.frame if self._projector else None

    def use(self, frame: Frame) -> None:
        """Project under this frame from now on."""
        if self.frame is None or self.frame.id != frame.id:
            self._projector = Projector(frame)
            self._tallier = Tallier.of(frame, self._failures)
            self._originals = Originals(self._settings, frame)
            self._derive.use(frame)

    def count(self, counters: Counters) -> None:
        """Derive these counters' rates, while there is no frame to name them."""
        self._derive.count(counters)

    def screen(self, batch: Batch) -> Processed:
        """Decode, and find the rejects. Before the first frame no record is placed or rejected."""
        with self._timed("decode"):
            values, frame = batch.values, self.frame
            if batch.faults:
                values = [None if at in batch.faults else value for at, value in enumerate(values)]
            decoded = self._decoder.decode(values, frame)
            if decoded.several:
                batch = batch.split(decoded.several)
            times = decoded.timed(pick(batch.times, decoded.rows))
            if len(self._settings.topic) > 1 and len(rows := decoded.rows):
                topics = list(pick(batch.topics(), rows))
                decoded.cells.add("", (TOPIC,), topics, np.arange(len(rows)))
            if not self._consecutive:
                self._derive.forget()
            readings = self._derive(decoded, times)
            rejects = decoded.rejects | batch.faults
            if frame is None:
                nowhere = np.zeros(len(decoded.rows), np.bool_)
                return Processed(batch, decoded, times, nowhere, rejects, Columns.of([], {}))
            columns = decoded.columns.select(frame.numeric, frame.nominal)
            placed = columns.occupied() | readings
            if not placed.all() and self._adopts:
                # A later frame takes in a new kind of record, if it holds anything at all.
                others = np.flatnonzero(~placed)
                placed[others] = list(map(bool, decoded.records(others)))
            if not placed.all():
                columns = columns.take(placed)
                rejects |= dict.fromkeys(decoded.rows[~placed].tolist(), _foreign(frame))
            clock = clock_field(self._settings, frame)
            return Processed(batch, decoded, times, placed, rejects, columns, frame.id, clock=clock)

    def process(self, batch: Batch, *, with_features: bool = False) -> Processed:
        """Screen, and give each placed record its point."""
        return self._project(self.screen(batch), with_features=with_features)

    def _project(self, screened: Processed, *, with_features: bool = False) -> Processed:
        if self._projector is None:
            return screened
        columns, kept, rows = screened.columns, screened.decoded.kept, screened.placed.nonzero()[0]

        with self._timed("project"):
            projection = self._projector.project(columns)
            flagged = np.flatnonzero(projection.anomaly)
            reasons = self._projector.explain(columns.take(flagged)) if len(flagged) else []

        with self._timed("encode"):
            points = to_points(
                self._projector.frame,
                pick(screened.batch.ids, screened.positions),
                pick(screened.times, rows),
                columns,
                projection,
                why=reasons,
                kept=kept and pick(kept, rows),
                with_features=with_features,
            )
        return replace(
            screened,
            points=points,
            flagged=flagged,
            projection=projection,
            tallier=self._tallier,
            originals=self._originals,
        )

    def process_within(self, batch: Batch, largest: int) -> Processed:
        """The same, but a point that its topic would refuse for ever becomes a reject."""
        processed = self.process(batch)
        batch = processed.batch
        longest_key = max(map(len, filter(None, batch.keys)), default=0)
        with self._timed("encode"):
            longest_point = max(map(len, processed.points), default=0)
        if longest_point + longest_key <= largest:
            return processed
        rejects = dict(processed.rejects)
        for position, point in zip(processed.positions.tolist(), processed.points, strict=True):
            if (size := len(point) + len(batch.keys[position] or b"")) > largest:
                rejects[position] = (
                    f"expected a point and key of at most {largest:,} bytes, got {size:,}; "
                    "shorten the key, or the fields named in --keep"
                )
        # Decoding the batch again would take its counters' readings for repeats.
        placed = ~np.isin(processed.decoded.rows, list(rejects))
        columns = processed.columns.take(placed[processed.placed])
        return self._project(replace(processed, placed=placed, rejects=rejects, columns=columns))


def _foreign(frame: Frame) -> str:
    names = list(frame.kinds)
    shown = ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
    return f"expected a value for at least one of the frame's fields ({shown}), got none"
