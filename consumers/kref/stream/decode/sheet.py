"""One batch's cells, gathered piece by piece and then laid out as columns."""

from collections import Counter, defaultdict
from typing import Any

import msgspec
import numpy as np

from kref.projection.columns import MISSING, Columns, Floats, Indices
from kref.stream.decode.cells import to_codes, to_time
from kref.stream.decode.flat import greater
from kref.stream.decode.roles import Roles

MOST_CANDIDATES = 4096
"""The most columns in a batch besides the frame's."""
MOST_RARE = 256
"""How many of those may be fields that under an eighth of the batch has."""

_Pieces = list[tuple[list[Any], Indices]]


class Sheet:
    """Takes values with the rows that they belong to, which are ascending."""

    def __init__(self, roles: Roles, height: int) -> None:
        self._roles = roles
        self._height = height
        self._numbers: list[tuple[list[str], Floats, Indices]] = []
        self._categories: dict[str, _Pieces] = defaultdict(list)
        self._times: _Pieces = []
        self._kept: dict[str, _Pieces] = defaultdict(list)

    def add_numbers(self, paths: list[str], numbers: Floats, rows: Indices) -> None:
        self._numbers.append((paths, numbers, rows))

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
        return list(map(to_time, self._merged(self._times)))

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
        numeric = {path for paths, _, _ in self._numbers for path in paths}.difference(kinds)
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
        for paths, numbers, _ in self._numbers:
            counts.update(dict(zip(paths, (~np.isnan(numbers)).sum(0).tolist(), strict=True)))
        for path in candidates.intersection(self._categories):
            counts[path] = sum(
                len(cells) - cells.count(None) for cells, _ in self._categories[path]
            )
        ranked = sorted(sorted(candidates), key=counts.__getitem__, reverse=True)
        common = sum(8 * counts[path] >= self._height for path in ranked)
        return set(ranked[: min(common + MOST_RARE, MOST_CANDIDATES)])

    def _matrix(self, numeric: tuple[str, ...]) -> Floats:
        if len(self._numbers) == 1:
            paths, numbers, rows = self._numbers[0]
            if len(rows) == self._height and tuple(paths) == numeric:
                return np.ascontiguousarray(numbers)
        # Filled on its side, so that each field is one stretch of memory.
        matrix = np.full((len(numeric), self._height), np.nan)
        column_of = {path: column for column, path in enumerate(numeric)}
        written: set[str] = set()
        for paths, numbers, rows in self._numbers:
            columns = np.array([column_of.get(path, -1) for path in paths])
            block = numbers.T
            if columns.min() < 0:
                block, columns = block[columns >= 0], columns[columns >= 0]
            place = columns if len(rows) == self._height else (columns[:, None], rows)
            # fmax is `greater` for numbers.
            matrix[place] = block if written.isdisjoint(paths) else np.fmax(matrix[place], block)
            written.update(paths)
        return np.ascontiguousarray(matrix.T)

    def _merged(self, pieces: _Pieces) -> list[Any]:
        """A cell for every row."""
        if len(pieces) == 1 and len(pieces[0][1]) == self._height:
            return pieces[0][0]
        merged = np.full(self._height, None, object)
        for cells, rows in sorted(pieces, key=lambda piece: -len(piece[1])):
            new, old = np.fromiter(cells, object, len(cells)), merged[rows]
            for clash in np.flatnonzero(np.not_equal(old, np.array(None))).tolist():
                new[clash] = greater(old[clash], new[clash])
            merged[rows] = new
        column: list[Any] = merged.tolist()
        return column
