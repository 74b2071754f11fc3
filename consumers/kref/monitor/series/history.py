"""Which values the records have had together, lately and as a rule."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec import structs

from kref.monitor.series.arrays import Keys
from kref.monitor.series.leaves import Leaves, hash_of
from kref.records.columns import Floats, Mask
from kref.schemas.point import Point
from kref.schemas.record import CLUSTER
from kref.schemas.stored.series import StoredLeaves
from kref.schemas.tally import Layout

_WINDOWS, _ROWS = 128, 50_000
"""When the recent windows pass either limit, the older half are folded into the usual leaves."""
_FADE = 0.9
"""At each fold."""
_ALWAYS = 0.99
_LONG_AGO = -(2**62)


class History:
    """The latest windows' leaves, after one table of the commonest leaves before them."""

    def __init__(self, stored: list[StoredLeaves] | None = None) -> None:
        self._parts = list(map(Leaves.load, stored or []))
        self._rows = sum(map(len, self._parts[1:]))

    def stored(self) -> list[StoredLeaves]:
        return [leaves.stored() for leaves in self._parts]

    def add(self, leaves: Leaves) -> None:
        self._parts.append(leaves.laid_out(_causes(leaves.layout)))
        self._rows += len(leaves)
        if len(self._parts) > _WINDOWS or (self._rows > _ROWS and len(self._parts) > 3):
            half = (len(self._parts) + 1) // 2
            self._parts[0] = replace(self._parts[0], counts=self._parts[0].counts * _FADE)
            old = Leaves.stacked(self._parts[:half], self._parts[-1].layout)
            _, first, rows = np.unique(old.values.sum(axis=1), True, True)
            counts = np.bincount(rows, old.counts).astype(float)
            kept = np.argsort(-counts, kind="stable")[:_ROWS]
            starts = np.full(len(kept), _LONG_AGO)
            usual = replace(old.take(first[kept]), starts=starts, counts=counts[kept], examples=[])
            self._parts[:half] = [usual]
            self._rows = sum(map(len, self._parts[1:]))

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        self._parts = [leaves.without(unwanted) for leaves in self._parts]

    def hashes(self) -> Iterator[Keys]:
        return (leaves.values.ravel() for leaves in self._parts)

    def records(self, layout: Layout) -> "Records":
        return Records(self._parts, _causes(layout))


def _causes(layout: Layout) -> Layout:
    """The columns that may be named as a cause. A cluster only follows from them."""
    fields = tuple(field for field in layout.fields if field != CLUSTER)
    return structs.replace(layout, fields=fields, numbers=(), clusters=())


class Records:
    """The history as one table, to ask about slices. It is laid out when first asked."""

    def __init__(self, parts: list[Leaves], layout: Layout) -> None:
        self._parts, self.layout = parts, layout
        self._masks: dict[tuple[str, str], Mask] = {}

    @cached_property
    def leaves(self) -> Leaves:
        return Leaves.stacked(self._parts, self.layout)

    def within(self, slice: Mapping[str, str]) -> Mask:
        """The leaves of a slice."""
        mask = np.ones(len(self.leaves), np.bool_)
        for field, value in slice.items():
            if field in self.layout.fields:
                if (field, value) not in self._masks:
                    column = self.leaves.values[:, self.layout.fields.index(field)]
                    self._masks[field, value] = column == np.uint64(hash_of(field, value))
                mask &= self._masks[field, value]
        return mask

    def counts(self, since: int) -> Floats:
        """By leaf: its records from this time on."""
        return self.leaves.counts * (self.leaves.starts >= since)

    def share(
        self, of: Mapping[str, str], inside: Mapping[str, str], span: range | None = None
    ) -> float:
        """How much of one slice lies in another: in a span if it had records then, or ever."""
        if any(inside.get(field, value) != value for field, value in of.items()):
            return 0
        if inside.items() <= of.items():
            return 1
        whole = self.within(of)
        counts, starts = self.leaves.counts[whole], self.leaves.starts[whole]
        if span and (during := (starts >= span.start) & (starts < span.stop)).any():
            counts = counts * during
        return float(counts[self.within(inside)[whole]].sum() / counts.sum()) if len(counts) else 0

    def commonest(self, column: int, slice: Mapping[str, str], since: int) -> Counter[int]:
        """The records of a slice since a time, by their value in one column, if they have one."""
        values = self.leaves.values[:, column]
        rows = self.within(slice) & (values != 0) & (self.leaves.starts >= since)
        distinct, at = np.unique(values[rows], return_inverse=True)
        counts = np.bincount(at, self.leaves.counts[rows]).astype(int)
        return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def implied(self, slice: Mapping[str, str]) -> set[int]:
        """The values that nearly all of a slice's records have, such as a host's site."""
        rows = self.within(slice)
        values, counts = (
            self.leaves.values[rows, : len(self.layout.fields)],
            self.leaves.counts[rows],
        )
        if not len(counts):
            return set()
        likely = values[counts.argmax()]
        return set(likely[counts @ (values == likely) >= _ALWAYS * counts.sum()].tolist())

    def examples(self, slice: Mapping[str, str], since: int) -> list[Point]:
        """Flagged records of a slice."""
        wanted = {hash_of(field, value) for field, value in slice.items()}
        examples = (example for leaves in self._parts for example in leaves.examples)
        return [point for leaf, point in examples if leaf[0] >= since and wanted <= set(leaf)]
