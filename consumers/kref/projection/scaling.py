"""Chooses each numeric field's bounds, and a warp for a heavy tail."""

import math

import numpy as np
from msgspec.structs import replace

from kref.projection.features import Scaler
from kref.records.columns import Floats
from kref.schemas.frame import NARROWEST, NumericField, Warp

_TAIL = 0.01
"""The share of values at either end that cannot stretch the bounds."""

_CHASM = 1000
"""A gap this many times the span of the other values cuts off a larger share: up to 5%."""

_QUARTER = 0.08
"""The least share of the span between the median and either quartile. An exponential has 0.088."""

_KNEES = 2.0 ** -np.arange(-1, 40, 0.25)
"""The knees to try, as shares of the span, gentlest first."""

_SLACK = 0.15
"""How far from 0 and 1 an old scale may put the new bounds and still be kept."""


def minmax_field(name: str, column: Floats) -> NumericField:
    """The papers' scale: from the least value to the greatest."""
    values = column[~np.isnan(column)]
    if not len(values):
        return _scale(name, 0, 0)
    return _imputing(_scale(name, values.min(), values.max()), values)


def robust_field(name: str, column: Floats, previous: NumericField | None = None) -> NumericField:
    """A scale that isolated values cannot stretch, and under which the bulk keeps its spread.

    The previous scale is kept while it still suits the values, so that noise moves no point.
    """
    values = np.sort(column[~np.isnan(column)])
    if not len(values):
        return previous or _scale(name, 0, 0)
    values = _before_chasm(-_before_chasm(-values[::-1])[::-1])
    bulk = _bulk(values)
    field = _scale(name, bulk[0], bulk[-1])
    if field.low < field.high:
        quartiles = _quartiles(bulk)
        field = replace(field, warp=_warp(field.low, field.high, quartiles))
        if previous and _still_suits(previous, field, quartiles, values):
            field = replace(previous, scaled=False)
    return _imputing(field, bulk)


def _scale(name: str, low: float, high: float) -> NumericField:
    # 0.3 and 0.1 + 0.2 are one value, not a range.
    if high - low <= max(NARROWEST / _KNEES[-1], 4 * math.ulp(high)):
        high = low
    return NumericField(name=name, low=float(low), high=float(high), missing=0.0)


def _imputing(field: NumericField, values: Floats) -> NumericField:
    """Missing values get the mean, which adds least to distances and does not jump at a refit."""
    return replace(field, missing=float(Scaler([field])(values[:, None]).mean()))


def _bulk(values: Floats) -> Floats:
    """The sorted values without their isolated ends."""
    # In a field that is mostly one value, the few others are the field, not its outliers.
    others = len(values) - int(_runs(values)[1].max())
    trim = max(min(1, others), round(min(_TAIL * len(values), 0.1 * others)))
    low, high = values[trim], values[-1 - trim]
    if low >= high:
        return values
    reach = (high - low) * (0.02 + 4 / len(values))
    return values.compress((values >= low - reach) & (values <= high + reach))


def _before_chasm(values: Floats) -> Floats:
    """Sorted values up to a vast gap near their end, such as the one before a sentinel."""
    edge = len(values) // 20
    tail = values[-1 - edge :]
    spans = tail[:-1] - values[edge]
    if not edge or spans[0] <= 1e-12 * abs(tail[0]):
        return values
    cuts = np.flatnonzero(np.diff(tail) > _CHASM * spans)
    return values[: len(values) - edge + cuts[0]] if len(cuts) else values


def _runs(values: Floats) -> tuple[Floats, Floats]:
    """The distinct ones among sorted values, and how often each occurs."""
    edges = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return values[edges[:-1]], np.diff(edges).astype(float)


def _quartiles(values: Floats) -> Floats:
    """Three distinct quartiles, with no one value allowed to outweigh the rest."""
    distinct, counts = _runs(values)
    weights = np.minimum(counts, max(1, 0.2 * (len(values) - counts.max())))
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.interp([0.25, 0.5, 0.75], ranks, distinct)


def _warp(low: float, high: float, quartiles: Floats) -> Warp | None:
    """The gentlest warp that gives the middle of the values room, if they lack it."""
    span = high - low
    room = np.diff(quartiles).min() / span
    if room >= _QUARTER:
        return None
    origins = np.array([low, high, quartiles[1]])
    marks = np.array([low, *quartiles, high])
    warped = np.arcsinh((marks - origins[:, None]) / (span * _KNEES[:, None, None]))
    rooms = np.diff(warped[..., 1:4]).min(axis=-1) / (warped[..., 4] - warped[..., 0])
    wanted = min(_QUARTER, 0.9 * rooms.max())
    if wanted <= room:
        return None
    knee, origin = np.argwhere(rooms >= wanted)[0]
    return Warp(float(origins[origin]), float(span * _KNEES[knee]))


def _still_suits(old: NumericField, new: NumericField, quartiles: Floats, values: Floats) -> bool:
    marks = np.array([new.low, *quartiles, new.high])
    before, after = Scaler([old, new])(np.column_stack([marks, marks])).T
    near = abs(before - after) <= _SLACK
    # A long tail makes a bound noisy, so one that still falls within the tail is as good as new.
    tail = int(3 * _TAIL * len(values))
    near[0] |= values[0] <= old.low <= values[tail]
    near[-1] |= values[-1 - tail] <= old.high <= values[-1]
    return bool(old.low < old.high and near.all())
