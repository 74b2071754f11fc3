"""How far each level has ever been from its forecast. This assumes nothing about its tails."""

import numpy as np

from kref.monitor.series.arrays import PerSeries, Reals, zeros
from kref.records.columns import Mask

_GAINS = 2 / (np.array([1, 4, 16], np.float32)[:, None] + 1)
"""Errors are averaged over about 1, 4 and 16 observations."""
_SIDES = np.array([1, -1], np.float32)[:, None, None]
_MARGIN, _SETTLED, _TAIL = 1.1, 500, 2.5
"""A lone series with this many observations must pass its extreme by this factor. More series, and
younger ones, set more records by chance: the factor grows as a tail of this power asks."""
_OVER = 0.9
"""An excursion is over once it has fallen to this share of its peak."""
_MEMORY = 20_000
"""In observations."""


class Extremes(PerSeries):
    """By side and by length of average, in the field's own unit."""

    def __init__(self, size: int) -> None:
        self.errors = zeros(3, size)
        self.extremes = zeros(2, 3, size)
        self.peaks = zeros(2, 3, size)

    def observe(
        self, error: Reals, least: Reals, age: Reals, seen: Mask, settled: Mask, chances: float
    ) -> Reals:
        """By side: 0 within the extremes, and 1 when too far beyond them for it to be chance.

        An excursion becomes the extreme when it is over, or at once if it is `settled`.
        """
        self.errors += _GAINS * seen * (error - self.errors)
        errors = _SIDES * self.errors
        ratio = np.maximum.reduce(errors / np.maximum(self.extremes, least), axis=1)
        np.maximum(self.peaks, errors, out=self.peaks)
        over = self.peaks * ((errors <= self.peaks * _OVER) | settled)
        self.peaks -= over
        np.maximum(self.extremes * (1 - seen / np.float32(_MEMORY)), over, out=self.extremes)
        needed = _MARGIN * (chances * np.maximum(_SETTLED / (age + 1), 1)) ** (1 / _TAIL)
        return np.asarray(np.maximum(ratio - 1, 0) / (needed - 1))
