"""The two families of series, and all that differs between them.

An observation is a weight and a mean: seconds and records a second, records and the share of them
that failed, or records and their mean.
"""

from typing import Protocol

import numpy as np

from kref.monitor.series.arrays import Reals

TINY = 1e-12


class Family(Protocol):
    """A distribution for a window's mean."""

    least_dispersion: float
    suspect: float
    """From this share of a bar on, a window may be the start of a fault."""
    handicaps: Reals
    """On the errors of the quick mean, the slow mean, the day's profile and the week's. The quick
    mean would follow a slow fault, so it must be far better to be chosen."""

    def variance(self, expected: Reals, weight: Reals) -> Reals:
        """Of the mean, at a dispersion of 1."""

    def information(self, mean: Reals, weight: Reals) -> Reals | float:
        """The most of a baseline that one such window may replace."""

    def follow(self, profile: Reals, mean: Reals, profile_mean: Reals) -> Reals:
        """A seasonal profile, moved by as much as the series has lately been off it."""

    def tolerance(self, expected: Reals, learnt_from: Reals) -> Reals:
        """How far off a mean may be for ever, and be no change."""

    def possible(self, expected: Reals, learnt_from: Reals) -> Reals:
        """A forecast under which any observation has some chance."""

    def alternatives(self, usual: Reals, dispersion: Reals, weight: Reals) -> Reals:
        """On either side: the means after a small change and after a large one."""

    def evidence(self, mean: Reals, weight: Reals, usual: Reals, other: Reals) -> Reals:
        """The log-likelihood ratio of `other` to `usual`, at a dispersion of 1."""


class Counts:
    """Poisson counts. A change is a factor."""

    least_dispersion, suspect = 1.0, 0.12
    handicaps = np.array([1.5, 1, 1.05, 1.1], np.float32)[:, None]
    _FACTORS = np.array([[2, 6], [1 / 2, 1 / 6]], np.float32)[..., None]
    _EVENTS = 60
    """A baseline rests on at least this many, however long they take."""

    def variance(self, expected: Reals, weight: Reals) -> Reals:
        return (expected + 0.5 / weight) / weight

    def information(self, mean: Reals, weight: Reals) -> Reals:
        return mean * weight / self._EVENTS

    def follow(self, profile: Reals, mean: Reals, profile_mean: Reals) -> Reals:
        return profile * (mean + TINY) / (np.maximum(profile_mean, mean / 4) + TINY)

    def tolerance(self, expected: Reals, learnt_from: Reals) -> Reals:
        """The baseline's own error: what was never seen is unlikely, and not impossible."""
        return np.sqrt(expected * learnt_from + 1) / learnt_from

    def possible(self, expected: Reals, learnt_from: Reals) -> Reals:
        return np.maximum(expected, 1 / (learnt_from + 1))

    def alternatives(self, usual: Reals, dispersion: Reals, weight: Reals) -> Reals:
        return usual * self._FACTORS

    def evidence(self, mean: Reals, weight: Reals, usual: Reals, other: Reals) -> Reals:
        ratio = np.maximum(other, TINY) / np.maximum(usual, TINY)
        return weight * (mean * np.log(ratio) - (other - usual))


class Levels:
    """Normal means of cube roots. A change is a number of standard deviations."""

    least_dispersion, suspect = 0.0, 0.5
    handicaps = np.array([5, 1, 1.05, 1.1], np.float32)[:, None]
    _SHIFTS = np.array([[3, 7], [-3, -7]], np.float32)[..., None]
    _TOLERANCE = 0.015
    """Of a cube root, so about 5% of the value."""

    def variance(self, expected: Reals, weight: Reals) -> Reals:
        return 1 / weight

    def information(self, mean: Reals, weight: Reals) -> float:
        return 1

    def follow(self, profile: Reals, mean: Reals, profile_mean: Reals) -> Reals:
        return profile + (mean - profile_mean)

    def tolerance(self, expected: Reals, learnt_from: Reals) -> Reals:
        return self._TOLERANCE * np.abs(expected)

    def possible(self, expected: Reals, learnt_from: Reals) -> Reals:
        return expected

    def alternatives(self, usual: Reals, dispersion: Reals, weight: Reals) -> Reals:
        return usual + self._SHIFTS * np.sqrt(dispersion / weight)

    def evidence(self, mean: Reals, weight: Reals, usual: Reals, other: Reals) -> Reals:
        return weight * (other - usual) * (mean - (usual + other) / 2)
