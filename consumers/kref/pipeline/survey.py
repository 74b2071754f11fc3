"""A bounded, uniform sample of a whole input, for the commands that do not stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from kref.formats import Decoded
from kref.pipeline.pipeline import Pipeline
from kref.projection.counters import as_they_came, find_counters
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.schemas.counters import Counters
from kref.schemas.record import Record
from kref.schemas.settings import Settings

_MOST = 8192
_FEWEST = 1000
_VALUES = 2_000_000
_SEARCHED = (8000, 64_000)
"""Counters are looked for after this many messages."""


@dataclass
class Survey:
    """What an input holds."""

    records: list[Record] = field(default_factory=list)
    """In input order. For min-max scaling, each field's extremes are among them."""
    total: int = 0
    """The decodable records, sampled or not."""
    rejected: int = 0
    first_reject: str | None = None


def survey(parts: Iterable[PartitionBatch], settings: Settings) -> Survey:
    """Read all the parts. The sample does not depend on how they are cut."""
    found, reservoir, extremes = Survey(), _Reservoir(settings.seed), _Extremes()
    counters = Counters()
    pipeline = Pipeline(settings)
    for part in _cut(parts, _SEARCHED):
        if part is None:
            # Rates need consecutive readings, which the sample of a long input will lack.
            if not counters.fields:
                counters = find_counters([r for _, r in reservoir.records], settings, counters)
                pipeline.count(counters)
            continue
        name = part.partition.id_prefix() if part.partition else ""
        processed = pipeline.screen(Batch([part], [name]))
        found.rejected += len(processed.rejects)
        if processed.rejects and found.first_reject is None:
            position, reason = min(processed.rejects.items())
            found.first_reject = f"record {processed.batch.ids[position]}: {reason}"
        if decoded_count := len(processed.decoded.rows):
            reservoir.add(processed.decoded, found.total)
            if settings.scaling == "minmax":
                extremes.add(processed.decoded, found.total)
            found.total += decoded_count
    sample = dict([*reservoir.records, *extremes.records.values()])
    found.records = list(as_they_came([sample[number] for number in sorted(sample)], counters))
    return found


def _cut(parts: Iterable[PartitionBatch], counts: Iterable[int]) -> Iterator[PartitionBatch | None]:
    """The same messages, with a None after each of these numbers of them."""
    seen = 0
    for part in parts:
        start, size = 0, len(part.values)
        for end in (count - seen for count in counts if seen < count <= seen + size):
            yield from (part.between(start, end), None)
            start = end
        if start < size:
            yield part.between(start, size) if start else part
        seen += size


class _Reservoir:
    """Each record draws a random key, and the lowest stay. Wide records get fewer places."""

    def __init__(self, seed: int) -> None:
        self.records: list[tuple[int, Record]] = []
        self._random = np.random.default_rng(seed)
        self._keys, self._cutoff, self._places = np.empty(0), 1.0, _MOST

    def add(self, decoded: Decoded, first: int) -> None:
        drawn = self._random.random(len(decoded.rows))
        rows = np.flatnonzero(drawn <= self._cutoff)
        self.records += zip((first + rows).tolist(), decoded.records(rows), strict=True)
        self._keys = np.concatenate([self._keys, drawn[rows]])
        if not first:
            self._places = min(_MOST, max(_FEWEST, _VALUES // max(len(self.records[0][1]), 1)))
        if len(self._keys) > self._places:
            kept = np.sort(np.argpartition(self._keys, self._places)[: self._places])
            self.records, self._keys = [self.records[at] for at in kept], self._keys[kept]
            self._cutoff = self._keys.max()


class _Extremes:
    """The first record with each field's lowest value, and the first with its highest."""

    def __init__(self) -> None:
        self.records: dict[tuple[str, int], tuple[int, Record]] = {}
        self._reach: dict[tuple[str, int], float] = {}

    def add(self, decoded: Decoded, first: int) -> None:
        columns = decoded.columns
        beaten: dict[tuple[str, int], int] = {}
        for sign in (-1, 1):
            signed = np.where(np.isnan(columns.numbers), -np.inf, sign * columns.numbers)
            farthest = zip(columns.numeric, signed.argmax(0), signed.max(0), strict=True)
            for name, row, reach in farthest:
                # Keys that are data could bring new fields without end.
                unseen = -np.inf if len(self._reach) < _MOST else np.inf
                if reach > self._reach.get((name, sign), unseen):
                    self._reach[name, sign], beaten[name, sign] = reach, int(row)
        rows = sorted(set(beaten.values()))
        records = dict(zip(rows, decoded.records(np.array(rows, np.intp)), strict=True))
        self.records |= {end: (first + row, records[row]) for end, row in beaten.items()}
