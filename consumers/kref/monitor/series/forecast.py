"""What each series is expected to do, and how far off that usually is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kref.monitor.series.arrays import DAY, HOUR, PerSeries, Reals, zeros
from kref.monitor.series.families import TINY, Family
from kref.monitor.series.seasons import DAILY, LAST_WEEK, WEEKLY
from kref.records.columns import Indices, Mask

WARM_UP = 20
"""A series is judged once it has this many observations."""

DOUBT = np.float32(0.1)
"""What may be the start of a fault counts this much towards the baseline that will judge it."""

_MEMORY = np.array([HOUR / 3, 6 * HOUR], np.float32)[:, None]
_FEWEST = np.array([6, 72], np.float32)[:, None]
"""The quick mean and the slow one each span this time, or this many observations if that is
more."""
_SPREAD_MEMORY, _SPREAD_FEWEST = DAY, 300
_CLIP = 4
"""No observation teaches more than one this many standard deviations off would."""
_WILD = 5
"""Means are clipped too, at this many times that."""
_WANDER = 2.5
"""The usual range takes in this many standard deviations of the part of the error that lasts."""
_RESOLUTION = 0.003
"""A level's noise is taken to be at least this share of it."""


class Observation(NamedTuple):
    """One window, by series."""

    length: int
    seen: Mask
    weight: Reals
    mean: Reals
    profiles: Reals
    """The seasons' values, which run smoothly through the hour."""
    steps: Reals
    """The same for a series that changes on the hour."""
    days: Reals
    """How many days are behind them."""


class Expectation(NamedTuple):
    """For one window, by series."""

    candidates: Reals
    """Each forecast, and then last week's."""
    expected: Reals
    nearest: Reals
    """Of the values that would be usual."""
    edges: Reals
    """The top and the bottom of the usual range, shaped to go with the tests."""
    dispersion: Reals
    weight: Reals
    """What the window is worth as evidence."""


class Forecast(PerSeries):
    """Four forecasts compete for each series, and the one with the least error speaks."""

    def __init__(self, size: int) -> None:
        self.age = zeros(size)
        """Observations so far."""
        self.fresh = zeros(size)
        """The observations that its errors are averaged over."""
        self.days = zeros(size)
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
        self,
        family: Family,
        now: Observation,
        more: Callable[[Reals, Indices], Reals] | None = None,
    ) -> Expectation:
        """`more` gives other usual values, or NaN, from the forecasts and the best one's place."""
        weight, mean, profiles, steps = now.weight, now.mean, now.profiles, now.steps
        quick, slow = self.means
        flat = np.where(self.errors[0] < self.errors[1], quick, slow)
        seasonal = family.follow(profiles, slow, self.profile_means)
        candidates = np.concatenate([self.means, np.where(np.isnan(seasonal), flat, seasonal)])
        best, series = (self.errors * family.handicaps).argmin(axis=0), np.arange(len(slow))
        expected = candidates[best, series]
        # What a series does at this hour is usual, even before that has proved the best forecast.
        stepped = seasonal + (steps - profiles)
        # On its first day any slow change may be the day's own. On its second, yesterday may have
        # been the odd one.
        earlier = np.where(now.days < 2, np.where(now.days, slow, quick), seasonal[LAST_WEEK])
        this_hour = np.where(best == 3, stepped[WEEKLY], stepped[DAILY])
        usual = np.array([expected, this_hour, earlier, *(more(candidates, best) if more else ())])
        usual = np.where(np.isfinite(usual), usual, expected)
        nearest = usual[np.abs(usual - mean).argmin(axis=0), series]

        # A crowded window is no surer than a usual one: most of its error is not from sampling.
        if not family.least_dispersion:
            weight = np.minimum(weight, 2 * self.usual_weight)
        weight = np.maximum(weight, TINY)
        age = np.maximum(self.age, 1)
        least = family.least_dispersion or (_RESOLUTION * expected) ** 2 * self.usual_weight + TINY
        dispersion = np.maximum(self.variance * (1 + 5 / age), least)
        lasting = np.maximum(self.covariance - self.variance * 2 / np.sqrt(age), 0)
        margin = _WANDER * np.sqrt(lasting * family.variance(expected, weight))
        margin = np.maximum(margin, family.tolerance(expected, self.weights[1] + TINY))
        edges = np.array([np.maximum.reduce(usual) + margin, np.minimum.reduce(usual) - margin])
        return Expectation(candidates, expected, nearest, edges[:, None], dispersion, weight)

    def learn(
        self,
        family: Family,
        now: Observation,
        told: Expectation,
        trust: Reals,
        elapsed: Reals,
        usual: Mask,
    ) -> Reals:
        """`trust` is from 0, for a series that is to learn nothing from this window, to 1.

        An error that is not `usual` may be a slow fault, and teaches little about errors. Returns
        the share of each slow mean that the window makes up.
        """
        weight, mean, profiles = now.weight, now.mean, now.profiles
        self.age += trust
        memory = np.minimum(elapsed / _SPREAD_MEMORY, 1 / _SPREAD_FEWEST)
        # Errors that were made without knowing the day say little about those to come.
        self.fresh[:] = (
            np.where(now.days > self.days, np.minimum(self.fresh, WARM_UP), self.fresh) + trust
        )
        np.maximum(self.days, now.days, out=self.days)
        gain = trust * np.maximum(1 / np.maximum(self.fresh, 1), memory)
        self.usual_weight += gain * (weight - self.usual_weight)

        unit = np.sqrt(family.variance(told.expected, told.weight)) + TINY
        limit = _CLIP * np.sqrt(told.dispersion) / ((self.age > WARM_UP) + np.float32(TINY))
        gain *= (self.age > 1) * np.where(usual, 1, DOUBT)
        errors = np.minimum(np.abs(told.candidates[:4] - mean) / unit, limit)
        self.errors += gain * (errors * errors - self.errors)
        error = np.minimum(np.maximum((mean - told.nearest) / unit, -limit), limit)
        error *= gain > 0
        self.variance += gain * (error * error - self.variance)
        self.covariance += gain * (error * self.last_error - self.covariance)
        np.copyto(self.last_error, error, where=gain > 0)

        wild = np.where(self.age > WARM_UP, _WILD * limit * unit, np.inf)
        mean = np.minimum(np.maximum(mean, told.nearest - wild), told.nearest + wild)
        weight = weight * trust
        fading = np.minimum(elapsed / _MEMORY, 1 / _FEWEST)
        fading = np.minimum(fading, family.information(self.means[1], weight)) * trust
        self.weights += weight - fading * self.weights
        gains = weight / (self.weights + TINY)
        self.means += gains * (mean - self.means)
        profiles = np.where(np.isnan(profiles), mean, profiles)
        self.profile_means += gains[1] * (profiles - self.profile_means)
        return np.asarray(gains[1])

    def inherit(self, slots: Indices, parents: Indices, events: float) -> None:
        """Start new rates at others' baselines, held as firmly as this many events would be."""
        for array in vars(self).values():
            array[..., slots] = array[..., parents]
        slow = self.means[1, slots]
        self.weights[:, slots] = np.minimum(self.weights[:, slots], events / (slow + TINY))
        self.means[0, slots] = self.profile_means[:, slots] = slow
        self.variance[slots] = self.covariance[slots] = self.errors[:, slots] = 0

    def assume(self, slots: Indices, rate: float) -> None:
        """Start rates at a known baseline, held as firmly as two events would be."""
        self.age[slots] = self.fresh[slots] = 10 * WARM_UP
        self.weights[:, slots] = 2 / rate
        self.means[:, slots] = self.profile_means[:, slots] = rate
