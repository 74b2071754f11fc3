"""A batch's values as they came, by path: what both its columns and its sample are made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from kref.records.columns import Columns, Floats, Indices, bounded, by_kind
from kref.records.scalars import Coded, are_plain, greater, plain, to_codes
from kref.records.siblings import PackedSiblings, Packing, SiblingColumns, Siblings
from kref.records.tabular import Column, as_list
from kref.schemas.record import Kind, Record, Scalar


class Cells:
    """A sparse table of JSON scalars, with a row for each record. None is missing."""

    def __init__(self, height: int = 0) -> None:
        self.height = height
        self._tables: list[Siblings] = []
        self._latest: dict[tuple[str, ...], Siblings] = {}
        self._packed: dict[tuple[tuple[str, ...], Packing], PackedSiblings] = {}
        self._places: dict[str, list[tuple[Siblings, int]]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __contains__(self, path: str) -> bool:
        return path in self._places

    def grow(self, count: int) -> Indices:
        """Add rows, and give their numbers."""
        self.height += count
        return np.arange(self.height - count, self.height)

    def add(
        self,
        parent: str,
        paths: tuple[str, ...],
        values: list[Any],
        rows: Indices,
        packing: Packing | None = None,
    ) -> None:
        """Take over `values`: one for each path, row after row. The rows are ascending.

        After a `packing`, nothing can be read until `seal`.
        """
        new = Siblings(parent, paths, values, rows)
        if not len(rows) or (packing and self._pack(new, packing)):
            return
        table = self._latest.get(paths)
        if table and table.rows[-1] < rows[0]:
            table.extend(new)
        else:
            self._latest[paths] = new
            self._enter(new)

    def seal(self) -> None:
        for table in self._tables:
            if isinstance(table, PackedSiblings):
                table.seal()

    def add_columns(self, paths: tuple[str, ...], columns: Iterable[Column], rows: Indices) -> None:
        """The same for a column of each path, which it does not change."""
        self._enter(SiblingColumns("", paths, list(columns), rows))

    def erase(self, path: str, rows: Indices) -> None:
        """Make a field missing in some rows, which are ascending."""
        for table, position in self._places.get(path, []):
            column = [*table.column(position)]
            for at in common(rows, table.rows)[1]:
                column[at] = None
            table.replace(position, column)

    def column(self, path: str) -> list[Any]:
        """One field's value in every row."""
        return as_list(self._held(path))

    def _held(self, path: str) -> Column:
        places = self._places.get(path, [])
        if len(places) == 1 and len(places[0][0].rows) == self.height:
            return places[0][0].held(places[0][1])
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
            held = self._held(path)
            cells = held if isinstance(held, Coded) else as_list(held)
            codes[:, column], names = to_codes(cells, partial(read, path))
            categories.append(names)
        return Columns(numeric, self._numbers(numeric), nominal, codes, tuple(categories))

    def records(self, rows: Indices) -> list[Record]:
        """Some rows, which are ascending, as flat records."""
        whole, others = dict[str, list[Any]](), []
        doubtful: set[str] = set()
        for table in self._tables:
            found, own = common(rows, table.rows)
            for path, values in zip(table.paths, table.some(own) if own else (), strict=False):
                if not are_plain(values):
                    if values[0] is None and values.count(None) == len(values):
                        continue
                    doubtful.add(path)
                if len(found) == len(rows) and path not in whole:
                    whole[path] = values
                else:
                    others.append((path, found, values))
        rank = self._ranks().__getitem__
        paths = sorted(whole, key=rank)
        by_row = zip(*map(whole.__getitem__, paths), strict=True) if paths else [()] * len(rows)
        records = list(map(dict, map(zip, repeat(paths), by_row)))
        for path, found, values in others:
            for each, value in zip(map(records.__getitem__, found), values, strict=True):
                each[path] = greater(each[path], value) if path in each else value
        orders = cache(partial(sorted, key=rank))
        for at in set().union(*(found for _, found, _ in others)):
            order = orders(tuple(each := records[at]))
            records[at] = dict(zip(order, map(each.__getitem__, order), strict=True))
        for each in records if doubtful else ():
            for path in doubtful.intersection(each):
                if (value := each[path]) is None or value == "":
                    del each[path]
                else:
                    each[path] = plain(value)
        return records

    def _pack(self, new: Siblings, packing: Packing) -> bool:
        table = self._packed.get((new.paths, packing))
        if table and table.rows[-1] < new.rows[0]:
            return table.pack(new)
        if packed := (table := PackedSiblings(new.parent, new.paths, packing)).pack(new):
            self._packed[new.paths, packing] = table
            self._enter(table)
        return packed

    def _enter(self, table: Siblings) -> None:
        self._tables.append(table)
        for position, path in enumerate(table.paths):
            self._places.setdefault(path, []).append((table, position))

    def _numbers(self, paths: Sequence[str]) -> Floats:
        column_of = {path: column for column, path in enumerate(paths)}
        blocks = []
        for table in self._tables:
            found = [(column_of[p], at) for at, p in enumerate(table.paths) if p in column_of]
            if found:
                columns, positions = zip(*sorted(found), strict=True)
                blocks.append((table.rows, columns, bounded(table.numbers(positions))))
        if len(blocks) == 1:
            [(rows, columns, block)] = blocks
            if len(rows) == self.height and columns == tuple(range(len(paths))):
                return np.ascontiguousarray(block)
        matrix, written = np.full((self.height, len(paths)), np.nan), set[int]()
        for rows, columns, block in blocks:
            place = _block(rows, np.array(columns))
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
