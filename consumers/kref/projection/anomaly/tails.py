"""How surprising a value is, in nats, given a sample of the same quantity.

Each side of the median is a bent half-Gaussian: a value x from the median is
z = log(1 + bend·x/scale) / bend standard deviations out. That is Tukey's g family, which is exact
for Gaussian and log-normal data, so that a long-tailed field does not drown a well-behaved one.
Where the sample shows that it cannot vouch for such a tail, the surprise is that of a Student's t.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import NormalDist
from typing import cast

import numpy as np
from msgspec.structs import replace

from kref.records.columns import Floats, Indices
from kref.schemas.baseline import Side, Tails

TINY = 1e-100
"""The least scale: any value divided by it is finite."""

_NORMAL = NormalDist()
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
_GAUSSIAN = 200
"""With more degrees of freedom than this, a t distribution is as good as Gaussian."""
_LARGEST_EXPONENT = 400
_CROSSINGS = 1 / 16
_FEWEST_STRAYS, _UNEXPECTED, _SCATTER = 4, 3.0, math.e
"""A heavy tail has this many values that are so many nats more surprising than a sample's largest
should be, and their quartiles differ by this factor."""


def fit_tails(values: Floats, resolution: float = 0.0, strays: int = 1) -> Tails:
    """Fit to values in stream order, ignoring NaN.

    Differences below `resolution` mean nothing, and nor does a side with no more than `strays`.
    """
    values = values[~np.isnan(values)]
    ordered = np.sort(values) if len(values) else np.zeros(1)
    median = float(ordered[len(ordered) // 2])
    least = max(resolution, abs(median) * 1e-14, TINY)
    offsets, clipped = ordered - median, _clipped(values, ordered)
    lower, upper = offsets[: offsets.searchsorted(-least)], offsets.searchsorted(least, "right")
    slack = _WANDER * _wander(clipped)
    below, above = (
        _fit_side(side, len(ordered), least, slack) if len(side) > strays else None
        for side in (-lower[::-1], offsets[upper:])
    )
    # A side with no values borrows the other's shape. If neither has any, every move is a jump.
    constant = Side(0.0, max(abs(median) * 1e-4 or 1e-4, TINY), 1.0)
    shape = below or above or (Side(0.0, least, float(_BENDS[0])) if resolution else constant)
    empty = Side(brief(math.log(len(ordered))), shape.scale, shape.bend)
    tails = Tails(median, below or empty, above or empty)
    freedom = min(_freedom_of_level(clipped), _freedom_of_strays(ordered, tails))
    return replace(tails, freedom=brief(max(freedom, 1.0))) if freedom < _GAUSSIAN else tails


class TailTable:
    """Many quantities' tails, ready for batches that have a row for each quantity."""

    def __init__(self, tails: Sequence[Tails]) -> None:
        self.median = np.array([each.median for each in tails])
        sides = [(s.rarity, s.scale, s.bend) for each in tails for s in (each.below, each.above)]
        self._rarity, self._scale, self._bend = np.array(sides).reshape(-1, 3).T.copy()
        # With this many, `_student` changes no digit.
        self._freedom = np.array([each.freedom or 2.0**400 for each in tails])

    def surprise(self, quantity: Indices, values: Floats) -> Floats:
        """The surprise of each value, as a value of the quantity beside it."""
        offset = values - self.median[quantity]
        side = 2 * quantity + (offset > 0)
        bend = self._bend[side]
        z = np.log1p(bend * np.abs(offset) / self._scale[side]) / bend
        # z(z + 1)/2 is close to −log of a half-Gaussian's tail. Rarity phases in, so that a
        # rounding error in a constant is no surprise.
        surprise: Floats = z * (z + 1) / 2 + self._rarity[side] * np.minimum(z * _PHASE, 1)
        return _student(surprise, self._freedom[quantity])

    def bounds(self, surprise: float) -> tuple[Floats, Floats]:
        """For each quantity, the values below and above which the surprise exceeds this."""
        gaussian = (self._freedom / 2 * np.expm1(2 * surprise / self._freedom)).repeat(2)
        slope = 1 + 2 * _PHASE * self._rarity
        phasing = (np.sqrt(slope**2 + 8 * gaussian) - slope) / 2
        phased = (np.sqrt(1 + 8 * np.maximum(gaussian - self._rarity, 0)) - 1) / 2
        bent = np.minimum(self._bend * np.maximum(phasing, phased), _LARGEST_EXPONENT)
        reach = self._scale * np.expm1(bent) / self._bend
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
    return _wander(_clipped(values, np.sort(values))) if len(values) else 0.0


def _clipped(values: Floats, ordered: Floats) -> Floats:
    """So that a short incident does not pass for wandering. They are measured from the least."""
    low, high = ordered[len(values) // 10], ordered[-1 - len(values) // 10]
    clipped: Floats = np.minimum(np.maximum(values, low), high) - low
    return clipped


def _wander(clipped: Floats) -> float:
    length = len(clipped) // _PERIODS
    if length < 10:
        return 0.0
    periods = _centred(clipped[-length * _PERIODS :])
    means = np.add.reduce(periods.reshape(_PERIODS, length), axis=1) / length
    between, overall = means @ means / _PERIODS, periods @ periods / len(periods)
    return math.sqrt(max(between - _CHANCE * overall / length, 0))


def _centred(values: Floats) -> Floats:
    return np.asarray(values - np.add.reduce(values) / len(values))


def _freedom_of_level(clipped: Floats) -> float:
    """About how many times a slow quantity has crossed its range, going by von Neumann's ratio.

    A level such as disk use has shown only a few independent values, however often it was read.
    """
    if (count := len(clipped)) < _GAUSSIAN:
        return math.inf
    steps, centred = clipped[1:] - clipped[:-1], _centred(clipped)
    moves, variance = float(steps @ steps) / (count - 1), float(centred @ centred) / count
    return max(_CROSSINGS * count * moves / variance, 2) if moves and variance else math.inf


def _freedom_of_strays(values: Floats, tails: Tails) -> float:
    """Strays of all sizes are a heavy tail, whereas those of one size are a fault that recurs.

    The values are sorted.
    """
    table, bar = TailTable([tails]), math.log(len(values) + 1) + _UNEXPECTED
    ends = np.concatenate([values[:_FEWEST_STRAYS], values[-_FEWEST_STRAYS:]])
    if np.count_nonzero(table.surprise(np.zeros(len(ends), np.intp), ends) > bar) < _FEWEST_STRAYS:
        return math.inf
    surprise = table.surprise(np.zeros(len(values), np.intp), values)
    strays = surprise > bar
    if strays.sum() < _FEWEST_STRAYS:
        return math.inf
    low, high = np.quantile(np.abs(values[strays] - tails.median), [0.25, 0.75])
    if high < _SCATTER * low:
        return math.inf
    # The middle stray should be as surprising as its rank says.
    freedoms = np.geomspace(1, _GAUSSIAN, 40)
    middle = _student(np.median(surprise[strays]), freedoms)
    return float(np.interp(math.log(2 * len(values) / strays.sum()), middle, freedoms))


def _student(surprise: Floats | np.floating, freedom: Floats) -> Floats:
    """What a Gaussian tail's surprise is under a t distribution's, roughly."""
    return freedom / 2 * np.log1p(2 * surprise / freedom)


def _fit_side(offsets: Floats, total: int, resolution: float, slack: float) -> Side:
    """Fit to ascending distances from the median."""
    # Start from a curve that strays cannot reach, then extend it until it meets a gap.
    kept = every = cast(Sequence[float], offsets.data)  # It gives plain floats, which are quicker.
    for outer_share in _CAUTIOUS, min(max(_OUTER, 8 / len(offsets)), 0.02):
        for _ in range(6):
            scale, bend = _curve(kept, outer_share)
            reach = (scale + slack) * math.expm1(bend * _STRAY) / bend
            count = bisect_right(every, reach)
            if count == len(kept):
                break
            kept = every[:count]
    rarity = max(math.log(total / 2 / len(kept)), 0.0)
    return Side(brief(rarity), brief(max(scale + slack, resolution)), brief(bend))


def _curve(offsets: Sequence[float], outer_share: float) -> tuple[float, float]:
    """The scale and bend of a curve through two quantiles."""
    inner, inner_z = _knot(offsets, _INNER)
    outer, outer_z = _knot(offsets, outer_share)
    bend = float(_BENDS[0])
    if outer > inner:
        ratios = np.expm1(_BENDS * outer_z) / np.expm1(_BENDS * inner_z)
        bend = float(np.interp(outer / inner, ratios, _BENDS))
    # A handful of values cannot show that a tail is short.
    bend = max(bend, 4 / (4 + len(offsets)))
    return outer * bend / math.expm1(bend * outer_z), bend


def _knot(offsets: Sequence[float], share: float) -> tuple[float, float]:
    """A quantile that is not the largest of several values, and its z, allowing for ties."""
    count = len(offsets)
    value = offsets[max(count - 1 - max(int(share * count), 1), 0)]
    rank = (bisect_left(offsets, value) + bisect_right(offsets, value)) / 2
    return value, _NORMAL.inv_cdf(0.5 + rank / count / 2)
