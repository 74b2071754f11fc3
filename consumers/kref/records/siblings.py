"""The values of sibling fields in a batch, held in whichever way costs least."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kref.records.columns import EXACT, Coder, Floats, Indices, some_columns
from kref.records.scalars import Coded, to_numbers
from kref.records.tabular import Column, as_list, joined


class Packing(NamedTuple):
    """The positions that are known to hold only numbers or null, and only text or null."""

    numbers: tuple[int, ...]
    texts: tuple[int, ...]


class Siblings:
    """Row after row, which lets one call convert them all."""

    def __init__(
        self, parent: str, paths: tuple[str, ...], values: list[Any], rows: Indices
    ) -> None:
        self.parent, self.paths, self.rows = parent, paths, rows
        self._values = values

    def extend(self, more: "Siblings") -> None:
        self._values += more._values
        self.rows = np.concatenate([self.rows, more.rows])

    def held(self, position: int) -> Column:
        """A field's values as they are held."""
        return self._values[position :: len(self.paths)]

    def column(self, position: int) -> list[Any]:
        return as_list(self.held(position))

    def some(self, rows: list[int]) -> list[list[Any]]:
        """Each field's values in these rows."""
        width = len(self.paths)
        values = joined(self._values[at * width : (at + 1) * width] for at in rows)
        return [values[position::width] for position in range(width)]

    def replace(self, position: int, column: list[Any]) -> None:
        self._values[position :: len(self.paths)] = column

    def numbers(self, positions: Sequence[int]) -> Floats:
        height, width = len(self.rows), len(self.paths)
        if 2 * len(positions) <= width:
            picked = joined(map(self.column, positions))
            return to_numbers(picked).reshape(len(positions), height).T
        # Converting the whole table in order is much quicker than picking columns out.
        others = {at: self.column(at) for at in set(range(width)).difference(positions)}
        for position in others:
            self.replace(position, [0.0] * height)
        numbers = to_numbers(self._values).reshape(height, width)
        for position, column in others.items():
            self.replace(position, column)
        return some_columns(numbers, positions)


class SiblingColumns(Siblings):
    """With a column in the place of each value."""

    def held(self, position: int) -> Column:
        column: Column = self._values[position]
        return column

    def some(self, rows: list[int]) -> list[list[Any]]:
        at = np.array(rows, np.intp)
        return [
            list(map(each.__getitem__, rows)) if isinstance(each, list) else as_list(each[at])
            for each in self._values
        ]

    def replace(self, position: int, column: list[Any]) -> None:
        self._values[position] = column

    def numbers(self, positions: Sequence[int]) -> Floats:
        return np.array([to_numbers(self._values[at]) for at in positions]).T


class PackedSiblings(SiblingColumns):
    """Takes rows a slice at a time, and makes arrays of them while they are in the cache.

    The objects that they were are freed at once, and the next slice is parsed into that memory.
    """

    def __init__(self, parent: str, paths: tuple[str, ...], packing: Packing) -> None:
        super().__init__(parent, paths, [], np.empty(0, np.intp))
        self._place = {position: at for at, position in enumerate(packing.numbers)}
        self._blocks: list[Floats] = []
        self._coders = {position: Coder() for position in packing.texts}
        self._pieces = {at: list[Any]() for at in range(len(paths)) if at not in self._place}

    def pack(self, more: Siblings) -> bool:
        """False, with nothing taken, if a float cannot hold one of the numbers."""
        block = more.numbers(list(self._place))
        if (np.abs(block) >= EXACT).any():
            return False
        self._blocks.append(block)
        for position, pieces in self._pieces.items():
            coder, column = self._coders.get(position), more.column(position)
            pieces.append(coder.codes(column) if coder else column)
        self.rows = np.concatenate([self.rows, more.rows])
        return True

    def seal(self) -> None:
        """No more rows will come, and these may be read."""
        self._matrix = self._blocks[0] if len(self._blocks) == 1 else np.vstack(self._blocks)
        columns: dict[int, Column] = dict(zip(self._place, self._matrix.T, strict=True))
        for at, pieces in self._pieces.items():
            coder = self._coders.get(at)
            columns[at] = Coded(np.hstack(pieces), coder.distinct) if coder else joined(pieces)
        self._values = [columns[at] for at in range(len(self.paths))]
        self._blocks, self._pieces = [], {}

    def replace(self, position: int, column: list[Any]) -> None:
        self._place.pop(position, None)
        super().replace(position, column)

    def numbers(self, positions: Sequence[int]) -> Floats:
        if self._place.keys() >= set(positions):
            return some_columns(self._matrix, [self._place[at] for at in positions])
        return super().numbers(positions)
