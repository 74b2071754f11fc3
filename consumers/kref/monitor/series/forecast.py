"""What each series is expected to do, and how far off that usually is."""

from typing import NamedTuple

import numpy as np

from kref.monitor.series.arrays import DAY, HOUR, PerSeries, Reals, zeros
from kref.monitor.series.families import TINY, Family
from kref.monitor.series.seasons import LAST_TIME

_MEMORY = np.array([HOUR / 3, 6 * HOUR], np.float32)[:, None]
_FEWEST = np.array([6, 72], np.float32)[:, None]
"""The quick mean and the slow one each span this time, or this many observations if that is
more."""
_SPREAD_MEMORY, _SPREAD_FEWEST = DAY, 300
_HANDICAPS = np.array([1.5, 1, 1.05, 1.1], np.float32)[:, None]
"""On the errors of the quick mean, the slow mean, the day's profile and the week's. The quick mean
follows a slow fault, so it must be far better to be chosen."""
_CLIP = 4
"""No observation teaches more than one this many standard deviations off would."""
_WANDER = 3
"""The usual range takes in this many standard deviations of the part of the error that lasts."""
_RESOLUTION = 0.003
"""A level's noise is taken to be at least this share of it."""


class Expectation(NamedTuple):
    """For one window, by series."""

    candidates: Reals
    """Each forecast, and then the last time's."""
    expected: Reals
    nearest: Reals
    """Of the values that would be usual."""
    low: Reals
    high: Reals
    dispersion: Reals
    weight: Reals
    """What the window is worth as evidence."""


class Forecast(PerSeries):
    """Four forecasts compete for each series, and the one with the least error speaks."""

    def __init__(self, size: int) -> None:
        self.age = zeros(size)
        """Observations so far."""
        self.weights = zeros(2, size)
        self.means = zeros(2, size)
        self.profile_means = zeros(3, size)
        """Over the same windows as the slow mean."""
        self.errors = zeros(4, size)
        self.usual_weight = zeros(size)
        self.variance = zeros(size)
        self.covariance = zeros(size)
        """Of one standardised error with the next."""
        self.last_error = zeros(size)

    def expect(
        self, family: Family, weight: Reals, mean: Reals, profiles: Reals, steps: Reals
    ) -> Expectation:
        """`profiles` run smoothly through the hour, and `steps` change on the hour."""
        slow = self.means[1]
        seasonal = family.follow(profiles, slow, self.profile_means)
        candidates = np.concatenate([self.means, np.where(np.isnan(seasonal), slow, seasonal)])
        best, series = (self.errors * _HANDICAPS).argmin(axis=0), np.arange(len(slow))
        expected = candidates[best, series]
        slope = np.where(best >= 2, (steps - profiles)[best - 2, series], 0)
        usual = np.stack([expected, expected + slope, seasonal[LAST_TIME]])
        nearest = expected
        for other in usual[1:]:
            nearest = np.where(np.abs(other - mean) < np.abs(nearest - mean), other, nearest)

        # A crowded window is no surer than a usual one: most of its error is not from sampling.
        weight = np.maximum(np.minimum(weight, 2 * self.usual_weight), TINY)
        age = np.maximum(self.age, 1)
        least = family.least_dispersion or (_RESOLUTION * expected) ** 2 * self.usual_weight + TINY
        dispersion = np.maximum(self.variance * (1 + 5 / age), least)
        lasting = np.maximum(self.covariance - self.variance * 2 / np.sqrt(age), 0)
        margin = _WANDER * np.sqrt(lasting * family.variance(expected, weight))
        margin = np.maximum(margin, family.tolerance(expected, self.weights[1] + TINY))
        low, high = np.fmin.reduce(usual) - margin, np.fmax.reduce(usual) + margin
        return Expectation(candidates, expected, nearest, low, high, dispersion, weight)

    def learn(
        self,
        family: Family,
        weight: Reals,
        mean: Reals,
        profiles: Reals,
        told: Expectation,
        trust: Reals,
        elapsed: Reals,
        young: Reals,
    ) -> None:
        """`trust` is from 0, for a series that is to learn nothing from this window, to 1."""
        self.age += trust
        memory = np.minimum(elapsed / _SPREAD_MEMORY, 1 / _SPREAD_FEWEST)
        gain = trust * np.maximum(1 / np.maximum(self.age, 1), memory)
        self.usual_weight += gain * (weight - self.usual_weight)

        unit = np.sqrt(family.variance(told.expected, told.weight)) + TINY
        limit = _CLIP * np.sqrt(told.dispersion) / (1 - young + TINY)
        gain *= self.age > 1
        errors = np.minimum(np.abs(told.candidates[:4] - mean) / unit, limit)
        self.errors += gain * (errors * errors - self.errors)
        error = np.minimum(np.maximum((mean - told.nearest) / unit, -limit), limit)
        error *= gain > 0
        self.variance += gain * (error * error - self.variance)
        self.covariance += gain * (error * self.last_error - self.covariance)
        np.copyto(self.last_error, error, where=gain > 0)

        weight = weight * trust
        fading = np.minimum(elapsed / _MEMORY, 1 / _FEWEST)
        fading = np.minimum(fading, family.information(self.means[1], weight)) * trust
        self.weights += weight - fading * self.weights
        gains = weight / (self.weights + TINY)
        self.means += gains * (mean - self.means)
        profiles = np.where(np.isnan(profiles), mean, profiles)
        self.profile_means += gains[1] * (profiles - self.profile_means)
