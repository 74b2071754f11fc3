"""Page's CUSUM for a small and a large change on either side, and the bars that they must pass."""

import math

import numpy as np

from kref.monitor.series.arrays import MINUTE, PerSeries, Reals, zeros
from kref.monitor.series.forecast import WARM_UP
from kref.records.columns import Mask

_BAR, _FEWEST = 10, 100
"""In nats. Each series, and each window in a minute, is one more chance of a false alarm, so the
bar rises by the logarithm of their number, which is taken to be at least this."""
_MEMORY = 200
"""Evidence fades over this many windows or minutes, whichever is longer."""
_HABIT_MARGIN, _HABIT_GROWTH, _HABIT_MEMORY = 1.3, 3, 5000
"""Surprises that a series has given twice raise its bar to this multiple of them, by at most this
factor at a time. The rise fades over this many observations."""


def bar_for(chances: float) -> float:
    """The evidence that a series with no habits needs."""
    return _BAR + math.log(chances + _FEWEST)


class Cusums(PerSeries):
    """Evidence is in nats: the log-likelihood ratio of a change to none."""

    def __init__(self, size: int) -> None:
        self.evidence = zeros(2, 2, size)
        self.peaks = zeros(2, 2, size)
        """The most evidence in the present surprise."""
        self.records = zeros(2, 2, size)
        """The most in any before it."""
        self.habits = zeros(2, 2, size)

    def observe(
        self, gained: Reals, seen: Mask, in_range: Mask, age: Reals, length: int, bar: float
    ) -> Reals:
        """Add a window's evidence. Returns each test's, as a share of its bar."""
        gained += self.evidence * (1 - min(length / MINUTE, 1) / _MEMORY)
        np.maximum(gained, 0, out=self.evidence, where=seen & (age >= WARM_UP / 2))
        # A young series has not yet shown all that it does.
        bars = np.maximum(self.habits, bar + bar * WARM_UP / np.maximum(age, WARM_UP))

        np.maximum(self.peaks, self.evidence, out=self.peaks)
        over = self.peaks * ((self.evidence + self.evidence < self.peaks) & in_range)
        self.peaks -= over
        fading = 1 - seen / np.float32(_HABIT_MEMORY)
        over = np.minimum(over, _HABIT_GROWTH * bars)
        again = _HABIT_MARGIN * np.minimum(over, self.records)
        np.maximum(self.habits * fading, again, out=self.habits)
        np.maximum(self.records * fading, over, out=self.records)
        return self.evidence / bars
