"""How much of the numbers' spread a grouping explains."""

import numpy as np

from kref.projection.groups.presence import sums_by
from kref.records.columns import Floats, Indices

FEWEST_REPEATS = 30
_FEWEST_LEVELS = 12
"""A number with fewer different values is a code or a rating, which has no scale to speak of."""


def comparable(numbers: Floats) -> Floats:
    """Numbers on a roughly logarithmic scale, without their strays. Codes become NaN."""
    warped = np.full(numbers.shape, np.nan)
    for at, column in enumerate(numbers.T):
        ordered = np.sort(column[~np.isnan(column)])
        if len(np.unique(ordered)) >= _FEWEST_LEVELS:
            edge, sizes = len(ordered) // 200, np.abs(ordered[ordered != 0])
            column = column.clip(ordered[edge], ordered[-1 - edge])
            warped[:, at] = np.arcsinh(column / max(np.quantile(sizes, 0.05), 1e-100))
    return warped


def residuals(numbers: Floats, labels: Indices) -> Floats:
    """Each number in standard deviations from its group's mean, so that all groups count alike."""
    counts = sums_by(labels, ~np.isnan(numbers))
    offsets = numbers - (sums_by(labels, np.nan_to_num(numbers)) / np.maximum(counts, 1))[labels]
    spreads = np.sqrt(sums_by(labels, np.nan_to_num(offsets) ** 2) / np.maximum(counts, 1))
    scaled: Floats = offsets / np.where((counts > 2) & (spreads > 1e-9), spreads, np.nan)[labels]
    return scaled


def explained(within: Floats, labels: Indices) -> Floats:
    """The share of each number's `residuals` that finer groups explain, beyond chance."""
    present = ~np.isnan(within)
    counts, filled = sums_by(labels, present), np.nan_to_num(within)
    squares = sums_by(labels, filled**2) - sums_by(labels, filled) ** 2 / np.maximum(counts, 1)
    repeats = np.maximum(counts - 1, 0).sum(axis=0)
    left = squares.sum(axis=0) / np.maximum(repeats, 1)
    chance = np.exp(3 * np.sqrt(2 / np.maximum(repeats, 1)))
    return np.where(repeats >= FEWEST_REPEATS, np.maximum(1 - left * chance, 0), 0)
