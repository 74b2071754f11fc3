"""How far each level has ever gone. This assumes nothing about its tails."""

import numpy as np

from kref.monitor.series.arrays import PerSeries, Reals, zeros
from kref.records.columns import Mask

VALUE = 2
_GAINS = np.array([1, 0.08, 0.08], np.float32)[:, None]
"""Three things are watched: the error, its average over about 24 observations, and that of the
VALUE itself, which shows a climb that the forecast has followed."""
_SIDES = np.array([1, -1], np.float32)[:, None, None]
_MARGIN, _SETTLED, _TAIL = 1.1, 500, 2.5
"""A lone series with this many observations must widen its range by this factor. More series, and
younger ones, set more records by chance: the factor grows as a tail of this power asks."""
_OVER = 0.1
"""An excursion is over once it has fallen back by this share of the range."""
_FOLLOW = 0.03
"""Until then the range follows it at this pace, so that a steady trend is no news."""
_MEMORY = 20_000
"""In observations."""


class Extremes(PerSeries):
    """In the field's own unit. The second side's are negated, so that both are maxima."""

    def __init__(self, size: int) -> None:
        self.age = zeros(size)
        self.averages = zeros(3, size)
        self.extremes = zeros(2, 3, size)
        self.peaks = zeros(2, 3, size)

    def observe(
        self, error: Reals, value: Reals, least: Reals, seen: Mask, settled: Mask, chances: float
    ) -> Reals:
        """By side and average: 0 within the range, and 1 when too far beyond it to be chance.

        An excursion joins the range when it is over, or at once if it is `settled`.
        """
        extremes, peaks, news = self.extremes, self.peaks, seen.astype(np.float32)
        self.age += news
        age = np.maximum(self.age, 1)
        gains = np.maximum(_GAINS, 1 / age) * news
        self.averages += gains * (np.array([error, error, value]) - self.averages)
        averages = _SIDES * self.averages
        if len(young := (age == 1).nonzero()[0]):
            extremes[..., young] = peaks[..., young] = averages[..., young]
        reach = (extremes[0] + extremes[1]) / 2
        needed = _MARGIN * (chances * np.maximum(_SETTLED / age, 1)) ** (1 / _TAIL) - 1
        # Errors are measured from 0, as their sides may differ, and the value from its middle.
        scale, beyond = np.maximum(extremes, least), np.maximum(averages - extremes, 0)
        excess = np.maximum(averages - scale, 0)
        scale[:, VALUE] = np.maximum(reach[VALUE], least)
        # A trend that has crossed the range at a steady pace stays ahead of it, and has its noise.
        lead = 2 * reach[VALUE] / (age * _FOLLOW) + least / 4
        excess[:, VALUE] = np.maximum(beyond[:, VALUE] - lead, 0)

        np.maximum(peaks, averages, out=peaks)
        extremes += (beyond * _FOLLOW - reach / _MEMORY) * news
        over = (peaks - averages >= 2 * _OVER * reach) | settled
        extremes += np.maximum(peaks - extremes, 0) * over
        peaks -= (peaks - averages) * over
        return excess / (scale * needed)

    def middle(self) -> Reals:
        """Of the range of each value."""
        return np.asarray((self.extremes[0, VALUE] - self.extremes[1, VALUE]) / 2)
