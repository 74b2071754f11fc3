"""Records added up by leaf, in the form that the leader works on.

A value is known by a hash of its field and text, and a slice by the sum of its values' hashes. So
tallies need no common dictionary, and the order in which they come changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from kref.monitor.series.arrays import Keys, packed, unpacked
from kref.records.columns import Floats, Indices, Mask
from kref.schemas.point import Point
from kref.schemas.stored.series import StoredLeaves
from kref.schemas.tally import Layout, Tally

Names = dict[int, tuple[str, str]]
"""The field and the value behind each hash. The value is empty for a missing one, or a number."""

FAILURE, BLAME = -2, -1
"""The columns of `Leaves.values` that follow the fields'. They are 0 for most records."""


@lru_cache(maxsize=2**16)
def hash_of(field: str, value: str = "") -> int:
    """The name of a field's value, or of the field itself."""
    text = f"{len(field)}:{field}{value}".encode(errors="surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest())


@dataclass(frozen=True)
class Leaves:
    """A row for each leaf, in the order of their windows. A leaf may have several rows."""

    layout: Layout
    starts: NDArray[np.int64]
    values: Keys
    counts: Floats
    sums: Floats
    """For each of the layout's numbers: the records that have it, and the sums of its cube roots
    and of its values."""
    examples: list[tuple[list[int], Point]]
    """Flagged records, each after its leaf's start and values."""

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def of(cls, tally: Tally, names: Names) -> "Leaves":
        """Unpack a tally, and add its values to `names`."""
        layout = tally.layout
        starts = np.frombuffer(tally.starts, "<i8")
        codes = np.frombuffer(tally.codes, "<i4").reshape(len(starts), -1)
        tables = [
            [(field, value) for value in (*values, "")]
            for field, values in zip(layout.fields, tally.values, strict=True)
        ]
        tables += [tally.failures, [(field, "") for field in tally.blamed]]
        values = np.empty(codes.shape, np.uint64)
        for column, table in enumerate(tables):
            hashes = [hash_of(*pair) for pair in table]
            names.update(zip(hashes, table, strict=True))
            none = [0] if column >= len(layout.fields) else []
            values[:, column] = np.array(hashes + none, np.uint64)[codes[:, column]]
        names.update((hash_of(number), (number, "")) for number in layout.numbers)
        sums: Floats = np.zeros((len(starts) * len(layout.numbers), 3))
        cells = np.frombuffer(tally.cells, "<i4")
        sums[cells, 0] = np.frombuffer(tally.present, "<i4")
        sums[cells, 1:] = np.frombuffer(tally.sums, "<f8").reshape(-1, 2)
        sums = sums.reshape(len(starts), len(layout.numbers), 3)
        counts = np.frombuffer(tally.counts, "<i4").astype(float)
        examples = [([int(starts[at]), *values[at].tolist()], p) for at, p in tally.examples]
        return cls(layout, starts, values, counts, sums, examples)

    @classmethod
    def stacked(cls, parts: Sequence["Leaves"], layout: Layout | None = None) -> "Leaves":
        """One table of several. By default it has the columns that they all have."""
        layout = layout or _common([part.layout for part in parts])
        parts = [part.laid_out(layout) for part in parts]
        if len(parts) == 1:
            return parts[0]
        columns = map(np.concatenate, zip(*(p._arrays().values() for p in parts), strict=True))
        starts, values, counts, sums = columns
        examples = [example for part in parts for example in part.examples]
        whole = cls(layout, starts, values, counts, sums, examples)
        return whole.take(np.argsort(starts, kind="stable"))

    @classmethod
    def load(cls, stored: StoredLeaves) -> "Leaves":
        arrays = {name: unpacked(array) for name, array in stored.arrays.items()}
        return cls(stored.layout, examples=stored.examples, **arrays)

    def stored(self) -> StoredLeaves:
        return StoredLeaves(self.layout, packed(self._arrays()), self.examples)

    def take(self, rows: Indices | Mask | slice) -> "Leaves":
        """Some rows, and the examples from their stretch of time."""
        starts = self.starts[rows]
        first, last = (int(starts[0]), int(starts[-1])) if len(starts) else (1, 0)
        return Leaves(
            self.layout,
            starts,
            self.values[rows],
            self.counts[rows],
            self.sums[rows],
            [example for example in self.examples if first <= example[0][0] <= last],
        )

    def laid_out(self, layout: Layout) -> "Leaves":
        """The same records with other columns. One that they lack is missing throughout."""
        if layout == self.layout:
            return self
        fields, numbers = self.layout.fields, self.layout.numbers
        values = np.empty((len(self), len(layout.fields) + 2), np.uint64)
        for column, field in enumerate(layout.fields):
            known = field in fields
            values[:, column] = self.values[:, fields.index(field)] if known else hash_of(field)
        values[:, FAILURE:] = self.values[:, FAILURE:]
        sums = np.zeros((len(self), len(layout.numbers), 3))
        for column, number in enumerate(layout.numbers):
            if number in numbers:
                sums[:, column] = self.sums[:, numbers.index(number)]
        return replace(self, layout=layout, values=values, sums=sums)

    def without(self, unwanted: Callable[[str], bool]) -> "Leaves":
        """The same records without some fields, and without examples, which may show them."""
        layout = _filtered(self.layout, lambda _, name: not unwanted(name))
        return replace(self.laid_out(layout), examples=[])

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: held for name, held in vars(self).items() if isinstance(held, np.ndarray)}


def _common(layouts: Sequence[Layout]) -> Layout:
    distinct = set(layouts)
    if len(distinct) == 1:
        return layouts[0]
    first = min(distinct, key=repr)
    return _filtered(first, lambda part, name: all(name in getattr(o, part) for o in distinct))


def _filtered(layout: Layout, wanted: Callable[[str, str], bool]) -> Layout:
    parts = {
        part: tuple(name for name in getattr(layout, part) if wanted(part, name))
        for part in ("fields", "kinds", "entities", "outcomes", "numbers")
    }
    return structs.replace(layout, **parts)
