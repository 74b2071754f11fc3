"""What each series did at this hour on earlier days and in earlier weeks."""

import numpy as np

from kref.monitor.series.arrays import PerSeries, Reals, zeros

DAILY, WEEKLY, LAST_WEEK = range(3)
_WEEKLY_SERIES = 10_000
"""A week's hours take more memory than all else, so only the first and broadest series have
them."""
_CALM = 0.25
"""An hour is remembered without its incidents, unless they leave less than this share of it."""


class Seasons(PerSeries):
    """Medians of three: one odd day changes nothing, and what comes twice is expected again."""

    def __init__(self, size: int) -> None:
        self.days = zeros(3, 24, size) + np.nan
        self.weeks = zeros(2, 168, min(size, _WEEKLY_SERIES)) + np.nan
        self.hour = zeros(2, 2, size)
        """The weight and the total so far: of all this hour's windows, and of its calm ones."""
        self.usual = zeros(3, 3, size) + np.nan
        """For the last hour, this one and the next: DAILY, WEEKLY and LAST_WEEK."""
        self.known = zeros(size)
        """On how many of the last three days this hour was seen."""

    def add(self, weight: Reals, total: Reals, calm: Reals) -> None:
        self.hour[0, 0] += weight
        self.hour[0, 1] += total
        self.hour[1, 0] += calm * weight
        self.hour[1, 1] += calm * total

    def turn(self, ended: int, begun: int, mean: Reals) -> None:
        """Remember one hour since 1970, and look another up. `mean` stands in for a third day."""
        everything, calm = self.hour
        weight, total = np.where(calm[0] >= _CALM * everything[0], calm, everything)
        value, seen, weekly = total / weight, weight > 0, self.weeks.shape[-1]
        np.copyto(self.days[ended // 24 % 3, ended % 24], value, where=seen)
        np.copyto(self.weeks[ended // 168 % 2, ended % 168], value[:weekly], where=seen[:weekly])
        self.hour[:] = 0
        for usual, hour in zip(self.usual, range(begun - 1, begun + 2), strict=True):
            days = self.days[:, hour % 24]
            unknown = np.isnan(days)
            known = 3 - unknown.sum(axis=0)
            daily = _median(*np.where(unknown, mean, days))
            usual[:LAST_WEEK] = np.where(known >= 2, daily, np.fmax.reduce(days))
            weeks = self.weeks[:, hour % 168]
            median = _median(weeks[0], weeks[1], usual[DAILY, :weekly])
            np.copyto(usual[WEEKLY, :weekly], median, where=~np.isnan(median))
            usual[LAST_WEEK, :weekly] = weeks[(hour // 168 - 1) % 2]
            if hour == begun:
                self.known[:] = known
        np.copyto(self.usual, self.usual[1], where=np.isnan(self.usual))

    def at(self, phase: float) -> Reals:
        """The three profiles at this share of the hour, on a line between the hours' middles."""
        this, other = self.usual[1], self.usual[2 if phase > 0.5 else 0]
        return np.asarray(this + abs(phase - 0.5) * (other - this))


def _median(a: Reals, b: Reals, c: Reals) -> Reals:
    """NaN if any is."""
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
