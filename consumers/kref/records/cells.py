"""A batch's values as they came, by path: what both its columns and its sample are made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kref.records.columns import Columns, Floats, Indices, by_kind
from kref.records.scalars import greater, plain, to_codes, to_numbers
from kref.records.tabular import Column, as_list, joined
from kref.schemas.record import Kind, Record, Scalar


@dataclass
class _Table:
    """Sibling fields. Keeping them row after row lets one call convert them all."""

    parent: str
    paths: tuple[str, ...]
    values: list[Any]
    rows: Indices

    def column(self, position: int) -> list[Any]:
        return self.values[position :: len(self.paths)]

    def some_rows(self, rows: list[int]) -> Iterable[Sequence[Any]]:
        width = len(self.paths)
        return [self.values[at * width : (at + 1) * width] for at in rows]

    def replace(self, position: int, column: list[Any]) -> None:
        self.values[position :: len(self.paths)] = column

    def numbers(self, positions: list[int]) -> Floats:
        height, width = len(self.rows), len(self.paths)
        if 2 * len(positions) <= width:
            picked = joined(map(self.column, positions))
            return to_numbers(picked).reshape(len(positions), height).T
        # Converting the whole table in order is much quicker than picking columns out.
        others = {at: self.column(at) for at in set(range(width)).difference(positions)}
        for position in others:
            self.replace(position, [0.0] * height)
        numbers = to_numbers(self.values).reshape(height, width)
        for position, column in others.items():
            self.replace(position, column)
        return numbers.take(positions, axis=1) if others else numbers


class _ColumnTable(_Table):
    """The same, with a column in the place of each of `values`."""

    def column(self, position: int) -> list[Any]:
        return as_list(self.values[position])

    def some_rows(self, rows: list[int]) -> Iterable[Sequence[Any]]:
        picked = (
            map(each.__getitem__, rows) if isinstance(each, list) else as_list(each[rows])
            for each in self.values
        )
        return zip(*picked, strict=True)

    def replace(self, position: int, column: list[Any]) -> None:
        self.values[position] = column

    def numbers(self, positions: list[int]) -> Floats:
        return np.array([to_numbers(self.values[at]) for at in positions]).T


class Cells:
    """A sparse table of JSON scalars, with a row for each record. None is missing."""

    def __init__(self, height: int = 0) -> None:
        self.height = height
        self._tables: list[_Table] = []
        self._latest: dict[tuple[str, ...], _Table] = {}
        self._places: dict[str, list[tuple[_Table, int]]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __contains__(self, path: str) -> bool:
        return path in self._places

    def grow(self, count: int) -> Indices:
        """Add rows, and give their numbers."""
        self.height += count
        return np.arange(self.height - count, self.height)

    def add(self, parent: str, paths: tuple[str, ...], values: list[Any], rows: Indices) -> None:
        """Take over `values`: one for each path, row after row. The rows are ascending."""
        if not len(rows):
            return
        table = self._latest.get(paths)
        if table and table.rows[-1] < rows[0]:
            table.values += values
            table.rows = np.concatenate([table.rows, rows])
            return
        self._latest[paths] = _Table(parent, paths, values, rows)
        self._enter(self._latest[paths])

    def add_columns(self, paths: tuple[str, ...], columns: Iterable[Column], rows: Indices) -> None:
        """The same for a column of each path, which it does not change."""
        self._enter(_ColumnTable("", paths, list(columns), rows))

    def erase(self, path: str, rows: Indices) -> None:
        """Make a field missing in some rows, which are ascending."""
        for table, position in self._places.get(path, []):
            column = [*table.column(position)]
            for at in common(rows, table.rows)[1]:
                column[at] = None
            table.replace(position, column)

    def column(self, path: str) -> list[Any]:
        """One field's value in every row."""
        places = self._places.get(path, [])
        if len(places) == 1 and len(places[0][0].rows) == self.height:
            return places[0][0].column(places[0][1])
        merged, taken = np.full(self.height, None, object), np.zeros(self.height, bool)
        for table, position in places:
            rows = table.rows
            new = np.fromiter(table.column(position), object, len(rows))
            for clash in np.flatnonzero(taken[rows]).tolist():
                new[clash] = greater(merged[rows[clash]], new[clash])
            merged[rows], taken[rows] = new, True
        return list(merged.tolist())

    def values(self, path: str) -> Iterator[Any]:
        """The values that a field has, without the gaps."""
        for table, position in self._places.get(path, []):
            column = table.column(position)
            if column.count(None) < len(column):
                yield from (value for value in column if value is not None and value != "")

    def count(self, path: str) -> int:
        """How many rows have a field."""
        places = self._places.get(path, [])
        return sum(len(table.rows) - table.column(at).count(None) for table, at in places)

    def columns(
        self,
        kinds: Mapping[str, Kind],
        read: Callable[[str, list[Scalar]], list[Scalar]] = lambda _, values: values,
    ) -> Columns:
        """These fields, each as its kind. `read` may change a nominal one's distinct values."""
        numeric, nominal = by_kind(kinds)
        codes, categories = np.empty((self.height, len(nominal)), np.intp), []
        for column, path in enumerate(nominal):
            codes[:, column], names = to_codes(self.column(path), partial(read, path))
            categories.append(names)
        return Columns(numeric, self._numbers(numeric), nominal, codes, tuple(categories))

    def records(self, rows: Indices) -> list[Record]:
        """Some rows, which are ascending, as flat records."""
        records: list[dict[str, Any]] = [{} for _ in rows]
        for table in self._tables:
            paths, (found, own) = table.paths, common(rows, table.rows)
            for record, values in zip(found, table.some_rows(own), strict=True):
                old, new = records[record], zip(paths, values, strict=True)
                if old and not old.keys().isdisjoint(paths):
                    old.update({path: greater(old.get(path), value) for path, value in new})
                else:
                    old.update(new)
        if len(self._tables) > 1:
            rank = self._ranks().__getitem__
            records = [{path: each[path] for path in sorted(each, key=rank)} for each in records]
        return [
            {
                path: value if type(value) is float else plain(value)
                for path, value in record.items()
                if value is not None and value != ""
            }
            for record in records
        ]

    def _enter(self, table: _Table) -> None:
        self._tables.append(table)
        for position, path in enumerate(table.paths):
            self._places.setdefault(path, []).append((table, position))

    def _numbers(self, paths: Sequence[str]) -> Floats:
        matrix = np.full((self.height, len(paths)), np.nan)
        column_of = {path: column for column, path in enumerate(paths)}
        written: set[int] = set()
        for table in self._tables:
            if positions := [at for at, path in enumerate(table.paths) if path in column_of]:
                columns = [column_of[table.paths[at]] for at in positions]
                place = _block(table.rows, np.array(columns))
                block = table.numbers(positions)
                # `fmax` settles a clash as `greater` does.
                clash = not written.isdisjoint(columns)
                matrix[place] = np.fmax(matrix[place], block) if clash else block
                written.update(columns)
        return matrix

    def _ranks(self) -> dict[str, int]:
        """Each field's place in a document, with nested fields where their parent stands."""
        children: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for table in self._tables:
            children[table.parent].update(dict.fromkeys(table.paths))
        ranks: dict[str, int] = {}
        waiting = [*reversed(self._places), *reversed(children.pop("", {}))]
        while waiting:
            ranks.setdefault(path := waiting.pop(), len(ranks))
            waiting += reversed(children.pop(path, {}))
        return ranks


def common(some: Indices, others: Indices) -> tuple[list[int], list[int]]:
    """The positions, in each of two ascending arrays, of the rows that are in both."""
    at = np.searchsorted(others, some)
    (found,) = (others.take(at, mode="clip") == some).nonzero()
    return found.tolist(), at[found].tolist()


def _block(rows: Indices, columns: Indices) -> tuple[Indices | slice, Indices | slice]:
    """An index for these rows and columns, with slices where it can: numpy then copies in bulk."""
    down, across = (
        slice(each[0], each[-1] + 1) if (np.diff(each) == 1).all() else each
        for each in (rows, columns)
    )
    return (down, across) if slice in (type(down), type(across)) else (rows[:, None], columns)
