"""Which series a stream has: how its records are cut, and what is measured in each."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kref.monitor.series.arrays import Keys
from kref.monitor.series.catalogue import WIDTH
from kref.monitor.series.leaves import hash_of
from kref.records.columns import Indices
from kref.schemas.record import CLUSTER
from kref.schemas.stored.series import Measure
from kref.schemas.tally import Layout


class Cut(NamedTuple):
    """A series for each combination of these fields' values; for a level, also for each number."""

    measure: Measure
    fields: tuple[str, ...]


def cuts_for(layout: Layout) -> Iterator[Cut]:
    """The broadest first, since they are the last to be given up."""
    kinds, entities = layout.kinds[: WIDTH // 2], layout.entities[: WIDTH // 2]
    causes = [field for field in layout.fields if field not in (*layout.outcomes, CLUSTER)]
    group = tuple(sorted({*kinds, *entities}))
    for fields in [(), *((field,) for field in layout.fields), group]:
        yield Cut("count", fields)
    for fields in [(), *((field,) for field in causes)]:
        yield Cut("flagged", fields)
        if layout.outcomes:
            yield Cut("failures", fields)
    if layout.outcomes:
        broad = [field for field in causes if field not in entities]
        yield from (Cut("failures", pair) for pair in combinations(broad, 2))
    for more in [(), *((field,) for field in causes), entities]:
        yield Cut("level", tuple(sorted({*kinds, *more})))


def measure_hash(measure: Measure) -> int:
    """What a count's or a rate's key adds to its slice's. A level's adds its number's hash."""
    return 0 if measure == "level" else hash_of("", measure)


class Cutter:
    """Turns the leaves of one layout into series' keys, for each cut that it has the fields of."""

    def __init__(self, layout: Layout, cuts: Sequence[Cut], measures: Sequence[Measure]) -> None:
        usable = {
            at: cut
            for at, cut in enumerate(cuts)
            if cut.measure in measures and set(cut.fields) <= set(layout.fields)
        }
        self.cuts: Indices = np.array(list(usable), np.intp)
        self.measures = np.array([measures.index(cut.measure) for cut in usable.values()], np.intp)
        """For each cut: the place of its measure among those given."""
        self._hashes = np.array([measure_hash(cut.measure) for cut in usable.values()], np.uint64)
        self._columns = np.full((len(usable), WIDTH), -1)
        self._incidence = np.zeros((len(layout.fields) + 2, len(usable)), np.uint64)
        for at, cut in enumerate(usable.values()):
            columns = [layout.fields.index(field) for field in cut.fields]
            self._columns[at, : len(columns)] = columns
            self._incidence[columns, at] = 1

    def keys(self, values: Keys) -> Keys:
        """A row for each leaf and a column for each cut."""
        return values @ self._incidence + self._hashes

    def slices(self, values: Keys, cuts: Indices) -> Keys:
        """For some leaves, each with a cut: the values that make its slice, padded with 0."""
        columns = self._columns[cuts]
        return np.where(columns >= 0, np.take_along_axis(values, columns, axis=1), np.uint64(0))
