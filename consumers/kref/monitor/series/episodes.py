"""The series that are out of range, and the evidence that they are back in it."""

import numpy as np

from kref.monitor.series.arrays import PerSeries, Reals, zeros
from kref.monitor.series.families import TINY, Family
from kref.monitor.series.forecast import Expectation
from kref.records.columns import Indices, Mask

SPAN, WEIGHT, OBSERVED, EXPECTED, PLAIN = range(5)
"""The totals of a run of windows. PLAIN is a level's own values, where the others are roots."""

_RECOVERY, _OBSERVATIONS = 8, 3
"""An episode is over on this evidence in nats, from at least this many observations."""


class Episodes(PerSeries):
    """An episode is judged against the time before it: its series learns nothing meanwhile."""

    def __init__(self, size: int) -> None:
        self.side = zeros(size)
        """1 above the range, -1 below it, and otherwise 0."""
        self.dispersion = zeros(size)
        self.totals = zeros(5, size)
        self.tail = zeros(5, size)
        """The totals since it last looked to be out of range."""
        self.recovery = zeros(2, size)
        """The tail's evidence, and its observations."""

    def open(self, slots: Indices, sides: Reals, totals: Reals, dispersion: Reals) -> None:
        self.side[slots], self.totals[:, slots], self.dispersion[slots] = sides, totals, dispersion
        self.tail[:, slots] = self.recovery[:, slots] = 0

    def follow(
        self, family: Family, slots: Indices, totals: Reals, told: Expectation, others: Reals
    ) -> Mask:
        """Add a window to open episodes, with a CUSUM back to the range. Returns which are over."""
        episode, totals = self.totals[:, slots], totals[:, slots]
        rose, seen = self.side[slots] > 0, totals[WEIGHT] > 0
        observed, expected = episode[OBSERVED:PLAIN] / episode[WEIGHT]
        fault = told.expected[slots] + observed - expected
        # A fault that shrinks is not over, so one that is huge counts as merely large.
        sought = np.where(rose, others[0][:, slots], others[1][::-1, slots])
        fault = np.minimum(np.maximum(fault, sought[0]), sought[1])
        edge = np.where(rose, told.edges[0, 0, slots], told.edges[1, 0, slots])
        mean = totals[OBSERVED] / (totals[WEIGHT] + TINY)
        gained = family.evidence(mean, told.weight[slots], fault, edge) / self.dispersion[slots]
        evidence, observations = self.recovery[:, slots]
        evidence = np.minimum(np.maximum(evidence + gained * seen, 0), 2 * _RECOVERY)
        better, tail = evidence > 0, self.tail[:, slots] + totals
        observations = (observations + seen) * better
        self.totals[:, slots], self.tail[:, slots] = episode + tail * ~better, tail * better
        self.recovery[:, slots] = evidence, observations
        return np.asarray((evidence >= _RECOVERY) & (observations >= _OBSERVATIONS))
