"""How surprising a value is, in nats, given a sample of the same quantity.

Each side of the median is a bent half-Gaussian: a value x from the median is
z = log(1 + bend·x/scale) / bend standard deviations out. That is Tukey's g family, which is exact
for Gaussian and log-normal data, so that a long-tailed field does not drown a well-behaved one.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from kref.records.columns import Floats, Indices
from kref.schemas.baseline import Side, Tails

TINY = 1e-100
"""The least scale: any value divided by it is finite."""

_BENDS = np.geomspace(0.02, 2.5, 60)
_INNER, _CAUTIOUS, _OUTER = 0.32, 0.08, 0.005
"""Shares of one side that lie beyond the points through which its curve is drawn."""
_STRAY = 4.2
"""Values this many standard deviations out are not learnt from."""
_PHASE = 2.0
"""A side's rarity counts in full from 1 / this many standard deviations."""
_PERIODS = 8
_CHANCE = 5.0
"""By chance alone, periods differ this many times more than expected once in 100,000."""
_WANDER = 2.0
"""A side's scale grows by this much of the quantity's wandering."""


def fit_tails(values: Floats, resolution: float = 0.0, strays: int = 1) -> Tails:
    """Fit to values in stream order, ignoring NaN.

    Differences below `resolution` mean nothing, and nor does a side with no more than `strays`.
    """
    values = values[~np.isnan(values)]
    ordered = np.sort(values) if len(values) else np.zeros(1)
    median = float(ordered[len(ordered) // 2])
    least = max(resolution, abs(median) * 1e-14, TINY)
    offsets, slack = ordered - median, _WANDER * wander(values)
    below, above = (
        _fit_side(side, len(ordered), least, slack) if len(side) > strays else None
        for side in (-offsets[offsets < -least][::-1], offsets[offsets > least])
    )
    # A side with no values borrows the other's shape. If neither has any, every move is a jump.
    constant = Side(0.0, max(abs(median) * 1e-4 or 1e-4, TINY), 1.0)
    shape = below or above or (Side(0.0, least, float(_BENDS[0])) if resolution else constant)
    empty = Side(brief(math.log(len(ordered))), shape.scale, shape.bend)
    return Tails(median, below or empty, above or empty)


class TailTable:
    """Many quantities' tails, ready for batches that have a row for each quantity."""

    def __init__(self, tails: Sequence[Tails]) -> None:
        self.median = np.array([each.median for each in tails])
        sides = [(s.rarity, s.scale, s.bend) for each in tails for s in (each.below, each.above)]
        self._rarity, self._scale, self._bend = np.array(sides).reshape(-1, 3).T.copy()

    def surprise(self, quantity: Indices, values: Floats) -> Floats:
        """The surprise of each value, as a value of the quantity beside it."""
        offset = values - self.median[quantity]
        side = 2 * quantity + (offset > 0)
        bend = self._bend[side]
        z = np.log1p(bend * np.abs(offset) / self._scale[side]) / bend
        # z(z + 1)/2 is close to −log of a half-Gaussian's tail. Rarity phases in, so that a
        # rounding error in a constant is no surprise.
        surprise: Floats = z * (z + 1) / 2 + self._rarity[side] * np.minimum(z * _PHASE, 1)
        return surprise

    def bounds(self, surprise: float) -> tuple[Floats, Floats]:
        """For each quantity, the values below and above which the surprise exceeds this."""
        slope = 1 + 2 * _PHASE * self._rarity
        phasing = (np.sqrt(slope**2 + 8 * surprise) - slope) / 2
        phased = (np.sqrt(1 + 8 * np.maximum(surprise - self._rarity, 0)) - 1) / 2
        reach = self._scale * np.expm1(self._bend * np.maximum(phasing, phased)) / self._bend
        return self.median - reach[0::2], self.median + reach[1::2]


def brief(number: float) -> float:
    """An estimate cut to the digits that matter, which keeps a frame's JSON short."""
    return float(f"{number:.5g}")


def wander(values: Floats) -> float:
    """How much the mean moves from one period of a sample to another, beyond chance.

    A quantity that wanders, such as memory in use, has shown fewer of its values than their number
    suggests, and will soon leave their range with nothing amiss.
    """
    values = values[~np.isnan(values)]
    length = len(values) // _PERIODS
    if length < 10:
        return 0.0
    # Clipped, so that a short incident does not pass for wandering.
    ordered, edge = np.sort(values), len(values) // 10
    periods = values[-length * _PERIODS :].clip(ordered[edge], ordered[-1 - edge]) - ordered[edge]
    periods -= periods.mean()
    means = periods.reshape(_PERIODS, length).mean(axis=1)
    between, overall = means @ means / _PERIODS, periods @ periods / len(periods)
    return math.sqrt(max(between - _CHANCE * overall / length, 0))


def _fit_side(offsets: Floats, total: int, resolution: float, slack: float) -> Side:
    """Fit to ascending distances from the median."""
    # Start from a curve that strays cannot reach, then extend it until it meets a gap.
    kept = offsets
    for outer_share in _CAUTIOUS, min(max(_OUTER, 8 / len(offsets)), 0.02):
        for _ in range(6):
            scale, bend = _curve(kept, outer_share)
            reach = (scale + slack) * math.expm1(bend * _STRAY) / bend
            count = offsets.searchsorted(reach, "right")
            if count == len(kept):
                break
            kept = offsets[:count]
    rarity = max(math.log(total / 2 / len(kept)), 0.0)
    return Side(brief(rarity), brief(max(scale + slack, resolution)), brief(bend))


def _curve(offsets: Floats, outer_share: float) -> tuple[float, float]:
    """The scale and bend of a curve through two quantiles."""
    inner, inner_z = _knot(offsets, _INNER)
    outer, outer_z = _knot(offsets, outer_share)
    bend = _BENDS[0]
    if outer > inner:
        ratios = np.expm1(_BENDS * outer_z) / np.expm1(_BENDS * inner_z)
        bend = np.interp(outer / inner, ratios, _BENDS)
    # A handful of values cannot show that a tail is short.
    bend = max(bend, 4 / (4 + len(offsets)))
    return outer * bend / math.expm1(bend * outer_z), float(bend)


def _knot(offsets: Floats, share: float) -> tuple[float, float]:
    """A quantile that is not the largest of several values, and its z, allowing for ties."""
    count = len(offsets)
    value = offsets[max(count - 1 - max(int(share * count), 1), 0)]
    rank = (offsets.searchsorted(value, "left") + offsets.searchsorted(value, "right")) / 2
    return float(value), NormalDist().inv_cdf(0.5 + rank / count / 2)
