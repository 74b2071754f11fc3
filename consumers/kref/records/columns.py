"""A batch of records as columns: the form that all the mathematics works on."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import count
from operator import iadd, itemgetter
from types import NoneType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from kref.records.units import quantity
from kref.schemas.record import Kind

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MISSING = -1
"""The code of a missing category."""

LARGEST = 1e100
"""Larger magnitudes count as missing, so that sums of squares stay finite."""
EXACT = 2.0**53
"""A float holds every integer up to here."""
NO_VALUE = frozenset(
    {"?", "-", "--", "na", "n/a", "n.a.", "nan", "null", "\\n", "<na>"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
"""How exports spell a missing value, in lower case."""


@dataclass(frozen=True)
class Columns:
    """Numbers in one matrix and categories in another, a row for each record."""

    numeric: tuple[str, ...]
    numbers: Floats
    """A column for each of `numeric`. NaN is missing; all else is within ±LARGEST."""
    nominal: tuple[str, ...]
    codes: Indices
    """A column for each of `nominal`: a position in that field's `categories`, or MISSING."""
    categories: tuple[Sequence[str], ...]
    """Local to this batch: their order means nothing, and some may not occur."""

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]], kinds: Mapping[str, Kind]) -> "Columns":
        """Lay flat records out as columns."""
        numeric, nominal = by_kind(kinds)
        try:  # Record by record, which keeps each in cache.
            rows = list(map(itemgetter(*numeric), records)) if len(numeric) > 1 else None
        except KeyError:
            rows = None
        cells = reduce(iadd, rows or (map(record.get, numeric) for record in records), list[Any]())
        numbers = np.array(bounded(as_numbers(cells)).reshape(len(records), len(numeric)))
        codes = np.empty((len(records), len(nominal)), np.intp)
        categories = []
        for column, name in enumerate(nominal):
            values = [record.get(name) for record in records]
            if not {str, NoneType}.issuperset(map(type, values)):
                values = list(map(as_category, values))
            codes[:, column] = (coder := Coder()).codes(values)
            categories.append(tuple(coder.distinct))
        return cls(numeric, numbers, nominal, codes, tuple(categories))

    @classmethod
    def stacked(cls, parts: Sequence["Columns"]) -> "Columns":
        """The records of several batches that have the same fields."""
        if len(parts) == 1:
            return parts[0]
        known: list[dict[str, int]] = [defaultdict(count().__next__) for _ in parts[0].nominal]
        codes = [np.empty_like(part.codes) for part in parts]
        for part, recoded in zip(parts, codes, strict=True):
            for column, (names, seen) in enumerate(zip(part.categories, known, strict=True)):
                table = [*map(seen.__getitem__, names), MISSING]
                recoded[:, column] = np.array(table)[part.codes[:, column]]
        numbers = np.concatenate([part.numbers for part in parts])
        categories = tuple(map(tuple, known))
        return replace(parts[0], numbers=numbers, codes=np.vstack(codes), categories=categories)

    def take(self, rows: Indices | Mask | slice) -> "Columns":
        """Some of the records."""
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def select(self, numeric: tuple[str, ...], nominal: tuple[str, ...]) -> "Columns":
        """Exactly these fields in this order. One that the batch lacks is missing throughout."""
        if numeric == self.numeric and nominal == self.nominal:
            return self
        nominal_at = _positions(nominal, self.nominal)
        return Columns(
            numeric,
            _gather(self.numbers, _positions(numeric, self.numeric), np.nan),
            nominal,
            _gather(self.codes, nominal_at, MISSING),
            tuple(() if at is None else self.categories[at] for at in nominal_at),
        )

    def absent(self) -> Mask:
        """Which values are missing: a column for each of `numeric`, then each of `nominal`."""
        return np.hstack([np.isnan(self.numbers), self.codes == MISSING])

    def occupied(self) -> Mask:
        """Which records have a value in any field."""
        if self.is_full:
            return np.ones(len(self), np.bool_)
        return np.asarray(~self.absent().all(axis=1))

    @cached_property
    def is_full(self) -> bool:
        """Whether there are fields, and no value is missing."""
        gaps = np.isnan(self.numbers).any() or (self.codes == MISSING).any()
        return bool(self.numeric or self.nominal) and not gaps

    def values(self) -> list[list[float | str | None]]:
        """Each record's values in the user's units, `numeric` then `nominal`; None if missing."""
        table = np.empty((len(self), len(self.numeric) + len(self.nominal)), object)
        table[:, : len(self.numeric)] = self.numbers
        for column, categories in enumerate(self.categories):
            names = np.array([*categories, None], object)
            table[:, len(self.numeric) + column] = names[self.codes[:, column]]
        table[self.absent()] = None
        rows: list[list[float | str | None]] = table.tolist()
        return rows


class Coder:
    """Numbers the distinct values of cells as they come. Null is MISSING, and so is `empty`."""

    def __init__(self, empty: str | None = "") -> None:
        self._known: dict[Any, int] = defaultdict(count().__next__, {None: MISSING, empty: MISSING})
        self._blanks = len(self._known)

    def codes(self, cells: Sequence[Any]) -> Indices:
        # One call looks them all up, and a second converts them.
        found = itemgetter(None, None, *cells)(self._known)
        return np.frombuffer(struct.Struct(f"{len(found)}n").pack(*found), np.intp)[2:]

    @property
    def distinct(self) -> list[Any]:
        return list(self._known)[self._blanks :]


def by_kind(kinds: Mapping[str, Kind]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The numeric fields, and the nominal ones."""
    numeric = tuple(name for name, kind in kinds.items() if kind == "numeric")
    return numeric, tuple(name for name, kind in kinds.items() if kind == "nominal")


def as_number(value: Any) -> float:
    """A value in a numeric field: `"41.5"` and `"41.5ms"` are 41.5, and other text is NaN."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return quantity(value) if isinstance(value, str) else math.nan
    return number if abs(number) <= LARGEST else math.nan


def as_category(value: object) -> str | None:
    """A value in a nominal field: 200, 200.0 and `"200"` are one category, and so on."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and math.isfinite(value):
        return repr(value).removesuffix(".0")
    return None


def as_numbers(cells: Sequence[Any]) -> Floats:
    """`as_number` of each, by the quickest way that they allow, but not yet `bounded`."""
    try:
        return np.frombuffer(_doubles(len(cells)).pack(*cells))
    except (struct.error, OverflowError):
        try:
            return np.fromiter(cells, np.float64, len(cells))  # Takes null and "41.5" too.
        except (TypeError, ValueError, OverflowError):
            return _numbers_among_text(cells)


@lru_cache(64)
def _doubles(count: int) -> struct.Struct:
    return struct.Struct(f"{count}d")


def _numbers_among_text(cells: Sequence[Any]) -> Floats:
    numbers: list[float] = []
    blanks: dict[Any, Any] = {None: math.nan, "": math.nan}
    filled: Iterator[Any] = map(blanks.get, cells, cells)
    remaining = map(float, filled)
    while len(numbers) < len(cells):
        try:
            numbers.extend(remaining)
        except (TypeError, ValueError, OverflowError):
            numbers.append(as_number(cell := cells[len(numbers)]))
            if isinstance(cell, str):
                blanks[cell] = numbers[-1]  # So that "NA" or "41ms" fails only once.
    return np.fromiter(numbers, np.float64, len(numbers))


def bounded(numbers: Floats) -> Floats:
    """With NaN for those past `LARGEST`."""
    huge = np.abs(numbers) > LARGEST
    return np.where(huge, np.nan, numbers) if huge.any() else numbers


def some_columns(matrix: NDArray[Any], positions: Sequence[int]) -> NDArray[Any]:
    """These columns. Neighbours are not copied."""
    first = positions[0] if positions else 0
    if list(positions) == list(range(first, first + len(positions))):
        return matrix[:, first : first + len(positions)]
    return matrix.take(positions, axis=1)


def _positions(wanted: tuple[str, ...], present: tuple[str, ...]) -> list[int | None]:
    at = {name: position for position, name in enumerate(present)}
    return [at.get(name) for name in wanted]


def _gather(matrix: NDArray[Any], positions: list[int | None], fill: float) -> NDArray[Any]:
    if None not in positions:
        return some_columns(matrix, cast(list[int], positions))
    if not matrix.shape[1]:
        return np.full((len(matrix), len(positions)), fill, matrix.dtype)
    gathered = matrix.take([at or 0 for at in positions], axis=1)
    gathered[:, [column for column, at in enumerate(positions) if at is None]] = fill
    return gathered
