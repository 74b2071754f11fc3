"""Turns records into the normalised vectors that both views project."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from kref.records.columns import LARGEST, Columns, Floats, Indices, as_category, as_number
from kref.schemas.frame import MapField, NominalField, NumericField, feature_names
from kref.schemas.record import Kind, Record

SOFTNESS = 0.1
"""Beyond a bound, each factor of e adds about this much to a feature. Part of the frame format."""

_FLOAT = frozenset({float})
_BLOCK = 32_768
"""Values worked on at a time, so that wide batches stay in the processor's cache."""


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut a matrix into runs of rows that fit the cache."""
    step = max(1, _BLOCK // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))


def compress(scaled: Floats) -> Floats:
    """Leave 0 to 1 alone and draw the rest in, keeping its order and with no kink at the bounds."""
    inside = np.minimum(np.maximum(scaled, 0.0), 1.0)
    excess = scaled - inside
    compressed: Floats = inside + np.copysign(_drawn_in(abs(excess)), excess)
    return compressed


def _drawn_in(excess: Any) -> Any:
    return SOFTNESS * np.log1p(excess / SOFTNESS)


def _warped(numbers: Any, origin: Any, knee: Any) -> Any:
    return np.arcsinh((numbers - origin) / knee)


class Scaler:
    """Scales a matrix with a column for each field, or one record's numbers."""

    def __init__(self, fields: Sequence[NumericField]) -> None:
        self._warps = [(at, f.warp.origin, f.warp.knee) for at, f in enumerate(fields) if f.warp]
        warped, self._origins, self._knees = np.array(self._warps).reshape(-1, 3).T.copy()
        self._warped = warped.astype(np.intp)
        bounds = np.array([[field.low for field in fields], [field.high for field in fields]])
        self._low, high = self._warp(bounds)
        # Dividing by infinity makes a constant field 0 whatever its value.
        self._span = np.where(high > self._low, high - self._low, np.inf)
        self._missing = np.array([field.missing for field in fields])
        self._each = self._low.tolist(), self._span.tolist(), self._missing.tolist()

    def __call__(self, numbers: Floats) -> Floats:
        scaled: Floats = np.subtract(self._warp(numbers), self._low, order="C")
        scaled /= self._span
        flat = scaled.ravel()
        [unusual] = (~((flat >= 0.0) & (flat <= 1.0))).nonzero()
        if len(unusual):
            values = flat[unusual]
            imputed = self._missing[unusual % len(self._missing)]
            flat[unusual] = np.where(np.isnan(values), imputed, compress(values))
        return scaled

    def one(self, numbers: list[float]) -> list[float]:
        """In plain floats, since numpy's cost for each call is many times that of so few sums."""
        for at, origin, knee in self._warps:
            numbers[at] = float(_warped(numbers[at], origin, knee))
        return [
            scaled if 0.0 <= (scaled := (number - low) / span) <= 1.0 else _unusual(scaled, missing)
            for number, low, span, missing in zip(numbers, *self._each, strict=True)
        ]

    def _warp(self, numbers: Floats) -> Floats:
        if not self._warps:
            return numbers
        warped = numbers.copy()
        chosen = numbers.take(self._warped, axis=1)
        warped[:, self._warped] = _warped(chosen, self._origins, self._knees)
        return warped


def _unusual(scaled: float, missing: float) -> float:
    if math.isnan(scaled):
        return missing
    return float(1 + _drawn_in(scaled - 1) if scaled > 1 else -_drawn_in(-scaled))


class _Table:
    """Looks one field's categories up."""

    def __init__(self, field: NominalField) -> None:
        self._row_of = {category: row for row, category in enumerate(field.categories)}
        self._rows = np.array([*field.categories.values(), field.other, field.missing])

    def __call__(self, codes: Indices, categories: Sequence[str]) -> Floats:
        other = len(self._row_of)
        # The last entry serves the code of a missing value, which is -1.
        rows = [*map(self._row_of.get, categories, repeat(other)), other + 1]
        return self._rows.take(rows, axis=0).take(codes, axis=0)

    def one(self, category: str | None) -> Floats:
        row = -1 if category is None else self._row_of.get(category, -2)
        return np.asarray(self._rows[row])


class Normaliser:
    """Maps any batch to features: a row for each record, in the order of `fields`."""

    def __init__(self, fields: Sequence[MapField]) -> None:
        edges = [0, *accumulate(len(feature_names(field)) for field in fields)]
        placed = list(zip(fields, edges, edges[1:], strict=False))
        numeric = [field for field in fields if isinstance(field, NumericField)]
        self.numeric = tuple(field.name for field in numeric)
        self.nominal = tuple(field.name for field in fields if isinstance(field, NominalField))
        self.kinds: dict[str, Kind] = dict.fromkeys(self.numeric, "numeric")
        self.kinds.update(dict.fromkeys(self.nominal, "nominal"))
        self.width = edges[-1]
        self._scaler = Scaler(numeric)
        self._tables = [
            (_Table(field), slice(start, stop))
            for field, start, stop in placed
            if isinstance(field, NominalField)
        ]
        at = [start for field, start, _ in placed if isinstance(field, NumericField)]
        adjacent = at and at[-1] - at[0] == len(at) - 1
        self._numbers_at = slice(at[0], at[-1] + 1) if adjacent else np.array(at, np.intp)

    def __call__(self, columns: Columns) -> Floats:
        columns = columns.select(self.numeric, self.nominal)
        features = np.empty((len(columns), self.width))
        for rows in blocks(len(columns), self.width):
            features[rows, self._numbers_at] = self._scaler(columns.numbers[rows])
        for column, (table, at) in enumerate(self._tables):
            features[:, at] = table(columns.codes[:, column], columns.categories[column])
        return features

    def one(self, record: Record) -> Floats:
        """The same for one record, without the cost of making it a batch."""
        numbers: list[Any] = list(map(record.get, self.numeric))
        if not (_FLOAT.issuperset(map(type, numbers)) and math.hypot(*numbers) <= LARGEST):
            numbers = [math.nan if value is None else as_number(value) for value in numbers]
        scaled = self._scaler.one(numbers)
        if not self._tables:
            return np.array(scaled)
        features = np.empty(self.width)
        features[self._numbers_at] = scaled
        for name, (table, at) in zip(self.nominal, self._tables, strict=True):
            features[at] = table.one(as_category(record.get(name)))
        return features
