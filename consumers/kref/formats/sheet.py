"""One batch's cells, gathered piece by piece and then laid out as columns."""

from collections import Counter, defaultdict
from typing import Any

import msgspec
import numpy as np

from kref.formats.flat import greater
from kref.formats.roles import Roles
from kref.formats.scalars import to_codes
from kref.formats.times import to_time
from kref.records.columns import MISSING, Columns, Floats, Indices

MOST_CANDIDATES = 4096
"""The most columns in a batch besides the frame's."""
MOST_RARE = 256
"""How many of those may be fields that under an eighth of the batch has."""

_Pieces = list[tuple[list[Any], Indices]]


class Sheet:
    """Takes values with the rows that they belong to, which are ascending."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._height = 0
        self._numbers: dict[tuple[str, ...], list[tuple[Floats, Indices]]] = defaultdict(list)
        self._categories: dict[str, _Pieces] = defaultdict(list)
        self._times: _Pieces = []
        self._kept: dict[str, _Pieces] = defaultdict(list)

    def grow(self, count: int) -> Indices:
        """Add rows, and give their numbers."""
        self._height += count
        return np.arange(self._height - count, self._height)

    def add_numbers(self, paths: tuple[str, ...], numbers: Floats, rows: Indices) -> None:
        self._numbers[paths].append((numbers, rows))

    def add_categories(self, path: str, cells: list[Any], rows: Indices) -> None:
        self._categories[path].append((cells, rows))

    def add_times(self, cells: list[Any], rows: Indices) -> None:
        self._times.append((cells, rows))

    def keep(self, path: str, values: list[Any], rows: Indices) -> None:
        self._kept[path].append((values, rows))

    def columns(self) -> Columns:
        numeric, nominal = self._fields()
        codes = np.full((self._height, len(nominal)), MISSING, np.intp)
        categories = []
        for column, path in enumerate(nominal):
            codes[:, column], names = to_codes(self._merged(self._categories[path]))
            categories.append(names)
        return Columns(numeric, self._matrix(numeric), nominal, codes, tuple(categories))

    def times(self) -> list[int | None]:
        form = self._roles.time_format
        return [to_time(cell, form) for cell in self._merged(self._times)]

    def kept(self) -> list[dict[str, Any]]:
        kept: list[dict[str, Any]] = [{} for _ in range(self._height)]
        ignore = self._roles.ignore
        for path, pieces in sorted(self._kept.items()):
            prune = bool(ignore) and path not in ignore
            for values, rows in pieces:
                for row, value in zip(rows.tolist(), values, strict=True):
                    if value is None:
                        continue
                    if prune:
                        value = self._pruned(path, value)
                    if path in kept[row]:
                        value = max(kept[row][path], value, key=msgspec.json.encode)
                    kept[row][path] = value
        return kept

    def _pruned(self, path: str, value: Any) -> Any:
        """A kept value without the parts of it that are ignored."""
        ignore = self._roles.ignore
        if isinstance(value, dict):
            inner = ((key, f"{path}.{key}") for key in value)
            return {key: self._pruned(at, value[key]) for key, at in inner if at not in ignore}
        if isinstance(value, list):
            items = ((item, f"{path}.{index}") for index, item in enumerate(value))
            return [None if at in ignore else self._pruned(at, item) for item, at in items]
        return value

    def _fields(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        kinds = self._roles.kinds
        numeric = {path for paths in self._numbers for path in paths}.difference(kinds)
        nominal = set(self._categories).difference(kinds)
        if len(numeric) + len(nominal) > MOST_RARE:
            chosen = self._commonest(numeric | nominal)
            numeric, nominal = numeric & chosen, nominal & chosen
        return (
            (*(path for path, kind in kinds.items() if kind == "numeric"), *sorted(numeric)),
            (*(path for path, kind in kinds.items() if kind == "nominal"), *sorted(nominal)),
        )

    def _commonest(self, candidates: set[str]) -> set[str]:
        counts: Counter[str] = Counter()
        for paths, blocks in self._numbers.items():
            present = sum(np.count_nonzero(~np.isnan(numbers), axis=0) for numbers, _ in blocks)
            counts.update(dict(zip(paths, np.ravel(present).tolist(), strict=True)))
        for path in candidates.intersection(self._categories):
            for cells, _ in self._categories[path]:
                counts[path] += len(cells) - cells.count(None)
        ranked = sorted(sorted(candidates), key=counts.__getitem__, reverse=True)
        common = sum(8 * counts[path] >= self._height for path in ranked)
        return set(ranked[: min(common + MOST_RARE, MOST_CANDIDATES)])

    def _matrix(self, numeric: tuple[str, ...]) -> Floats:
        matrix = np.full((self._height, len(numeric)), np.nan)
        column_of = {path: column for column, path in enumerate(numeric)}
        last_row = np.full(len(numeric), -1)
        for paths, blocks in self._numbers.items():
            columns = np.array([column_of.get(path, -1) for path in paths])
            wanted = _as_slice(np.flatnonzero(columns >= 0))
            across = _as_slice(columns := columns[wanted])
            for numbers, rows in blocks if len(columns) else ():
                down, block = _as_slice(rows), numbers[:, wanted]
                sliced = isinstance(down, slice) or isinstance(across, slice)
                place = (down, across) if sliced else (rows[:, None], across)
                if last_row[across].max() >= rows[0]:
                    block = np.fmax(matrix[place], block)  # As `greater` would.
                matrix[place] = block
                last_row[across] = np.maximum(last_row[across], rows[-1])
        return matrix

    def _merged(self, pieces: _Pieces) -> list[Any]:
        """A cell for every row."""
        column: list[Any] = []
        for cells, rows in pieces:
            if rows[0] != len(column) or rows[-1] != len(column) + len(rows) - 1:
                break
            column += cells
        else:
            return column + [None] * (self._height - len(column))
        merged = np.full(self._height, None, object)
        taken = np.zeros(self._height, bool)
        for cells, rows in pieces:
            new = np.fromiter(cells, object, len(cells))
            for clash in np.flatnonzero(taken[rows]).tolist():
                new[clash] = greater(merged[rows[clash]], new[clash])
            merged[rows], taken[rows] = new, True
        return list(merged)


def _as_slice(positions: Indices) -> Indices | slice:
    """The same positions, as a slice if they are consecutive: numpy then copies in bulk."""
    if not len(positions) or positions[-1] - positions[0] != len(positions) - 1:
        return positions
    consecutive = len(positions) < 3 or (positions[1:] > positions[:-1]).all()
    return slice(positions[0], positions[-1] + 1) if consecutive else positions
