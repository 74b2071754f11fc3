"""The space in which whole records are compared: a partial ZCA whitening of their numbers.

Twenty fields that rise with the load are one piece of evidence, not twenty, and would drown the
one field that does something else. So the leading principal components shrink, in a way that
leaves each field in its place.
"""

import math

import numpy as np

from kref.projection.anomaly.tails import TINY, brief, wander
from kref.projection.anomaly.values import Values, asinh
from kref.records.columns import Floats
from kref.schemas.baseline import GRAIN, Whitening

_MOST_FACTORS = 8
_NOISE = 0.2
"""Added to each component's variance, so that none is magnified for being nearly constant."""
_SLIGHT = 0.85
"""A component that would keep more than this of its size is left alone."""
_GAUSSIAN_MEDIAN = 0.6745
"""The median distance of a Gaussian value from its mean, in standard deviations."""
_WANDER = 4.0
"""A field's unit grows by this much of its wandering."""
_GUESSES = 6
"""Rounds of guessing missing values from the others."""
_FEWEST_RECORDS = 50


class Whitener:
    """Takes numbers, a row for each field, to the space of a whitening."""

    def __init__(self, values: Values, whitening: Whitening) -> None:
        units = np.array(whitening.units)[:, None]
        self._medians = np.array([field.tails.median for field in values.numbers])[:, None]
        self._gains = 1 / np.where(units > 0, units.clip(TINY), np.inf)
        self._weights = np.array(whitening.factors, np.float64) / GRAIN

    def __call__(self, numbers: Floats) -> Floats:
        """A missing value becomes 0, and does not make the others look out of step."""
        warped = numbers - self._medians
        warped *= self._gains
        warped = asinh(warped)
        missing = np.isnan(warped)
        if gaps := missing.any():
            warped[missing] = 0
        if len(self._weights):
            for _ in range(_GUESSES if gaps else 0):
                np.copyto(warped, self._shared(warped), where=missing)
            warped -= self._shared(warped)
            if gaps:
                warped[missing] = 0
        return warped

    def _shared(self, warped: Floats) -> Floats:
        # Sums of multiples of a power of two are exact, and so the same in any batch.
        shared: Floats = self._weights.T @ (self._weights @ np.rint(warped * GRAIN) / GRAIN)
        return shared


def fit_whitening(values: Values, numbers: Floats) -> Whitening:
    """Learn from a sample in stream order."""
    units = [
        max(_unit(row[~np.isnan(row)], field.tails.median), field.step or 0)
        if field.spread
        else 0.0
        for field, row in zip(values.numbers, numbers, strict=True)
    ]
    moving = np.flatnonzero(units)
    if len(moving) < 2 or numbers.shape[1] < _FEWEST_RECORDS:
        return Whitening(units, [])
    warped = Whitener(values, Whitening(units, []))(numbers)
    variances, directions = np.linalg.eigh(np.cov(warped[moving]))
    variances, directions = variances[-_MOST_FACTORS - 1 :], directions[:, -_MOST_FACTORS - 1 :]
    kept = np.sqrt((variances[0] + _NOISE) / (variances + _NOISE))
    weights = np.zeros((len(kept), len(units)))
    weights[:, moving] = (directions * np.sqrt(1 - kept)).T
    return Whitening(units, np.rint(weights[kept < _SLIGHT] * GRAIN).astype(int).tolist())


def _unit(values: Floats, median: float) -> float:
    """The size of a typical move, which a long tail does not inflate, less if moves are rare."""
    moves = np.abs(values[values != median] - median)
    if not len(moves):
        return 0.0
    usual = np.median(moves) / _GAUSSIAN_MEDIAN * math.sqrt(len(moves) / len(values))
    return brief(usual + _WANDER * wander(values))
