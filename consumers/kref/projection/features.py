"""Turns records into the normalised vectors that both views project."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, repeat

import numpy as np

from kref.records.columns import Columns, Floats, Indices, as_category, as_number
from kref.schemas.frame import MapField, NominalField, NumericField, feature_names
from kref.schemas.record import Kind, Record

SOFTNESS = 0.1
"""Beyond a bound, each factor of e adds about this much to a feature. Part of the frame format."""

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
    compressed: Floats = inside + np.copysign(SOFTNESS * np.log1p(abs(excess) / SOFTNESS), excess)
    return compressed


class Scaler:
    """Scales one record's numbers, or a matrix with a column for each field."""

    def __init__(self, fields: Sequence[NumericField]) -> None:
        warps = {at: field.warp for at, field in enumerate(fields) if field.warp}
        self._warped = np.array(list(warps), np.intp)
        self._origins = np.array([warp.origin for warp in warps.values()])
        self._knees = np.array([warp.knee for warp in warps.values()])
        bounds = np.array([[field.low for field in fields], [field.high for field in fields]])
        self._low, high = self._warp(bounds)
        # Dividing by infinity makes a constant field 0 whatever its value.
        self._span = np.where(high > self._low, high - self._low, np.inf)
        self._missing = np.array([field.missing for field in fields])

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

    def _warp(self, numbers: Floats) -> Floats:
        if not len(self._warped):
            return numbers
        warped = numbers.copy()
        chosen = numbers.take(self._warped, axis=-1)
        warped.T[self._warped] = np.arcsinh((chosen - self._origins) / self._knees).T
        return warped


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
        features = np.empty(self.width)
        numbers = map(as_number, map(record.get, self.numeric, repeat(math.nan)))
        features[self._numbers_at] = self._scaler(np.fromiter(numbers, float, len(self.numeric)))
        for name, (table, at) in zip(self.nominal, self._tables, strict=True):
            features[at] = table.one(as_category(record.get(name)))
        return features
