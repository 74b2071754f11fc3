"""Each group's centre and spread: what its own records show, shrunk towards its kind's.

This is the one-way random-effects model, on a scale that is logarithmic for long-tailed numbers.
Matrices have a column for each number. A frame holds the figures and not the result, so that the
next frame can add to them; the formulas here are therefore part of the frame's format.
"""

from typing import NamedTuple, Self

import numpy as np

from kref.records.columns import Floats, Indices

FAR = 1e12
"""No scaled value is larger, and a spread this large says that nothing is known."""
_BORROWED = 20.0
"""A new group's spread is its kind's, which counts as this many records of its own."""
_FADES = 10.0
_ALARM = 3.9
"""About how many standard deviations out a value is flagged."""


class Moments(NamedTuple):
    """Of warped values, by group."""

    size: Floats
    mean: Floats
    squares: Floats
    """The sum of squared distances from the mean."""

    @classmethod
    def of_sums(cls, count: Floats, total: Floats, squares: Floats) -> Self:
        mean = total / np.maximum(count, 1e-9)
        return cls(count, mean, np.maximum(squares - total * mean, 0))

    def take(self, rows: Indices) -> "Moments":
        return Moments(*(part[rows] for part in self))

    def merged(self, other: "Moments") -> "Moments":
        """With more values, or with fewer if the other's count is negative (Chan's update)."""
        count, step = self.size + other.size, other.mean - self.mean
        share = np.where(count > 0, other.size, 0) / np.maximum(count, 1e-9)
        squares = self.squares + other.squares + step**2 * self.size * share
        return Moments(count, self.mean + step * share, np.maximum(squares, 0) * (count > 1))


class Priors(NamedTuple):
    """What is known of each kind's numbers."""

    knee: Floats
    """Values are warped to ±log(1 + |x| / knee), less `origin`."""
    origin: Floats
    between: Floats
    """The variance of the centres of the kind's groups."""
    within: Floats
    """The variance within them."""
    records: Floats
    step: Floats
    """The least change that the numbers are written to."""
    widest: Floats
    """The parent kind's spread, which a thin kind borrows."""
    stretch: Floats
    """How many times noisier than its history the kind has lately been."""
    swing: Floats
    """The variance to allow for a move of the whole kind."""
    least: Floats
    """0 if no value was negative."""

    def take(self, rows: Indices) -> "Priors":
        return Priors(*(part[rows] for part in self))


def warp(numbers: Floats, knee: Floats) -> Floats:
    warped: Floats = np.abs(numbers)
    warped /= knee
    warped += 1
    return np.copysign(np.log(warped, out=warped), numbers, out=warped)


def unwarp(warped: Floats, knee: Floats) -> Floats:
    numbers: Floats = np.copysign(knee * np.expm1(np.minimum(np.abs(warped), 400)), warped)
    return numbers


def predict(own: Moments, kind: Priors) -> tuple[Floats, Floats, Floats]:
    """The centre and spread of a group's next value, and the margin for having seen few."""
    count, freedom = own.size, np.maximum(own.size - 1, 0)
    borrowed = _BORROWED / (1 + freedom / _FADES)
    variance = (borrowed * kind.within + own.squares + 4 * kind.step**2) / (borrowed + freedom)
    # One host in thousands may be far from the rest, which a normal prior would never believe.
    between = np.maximum(kind.between, own.mean**2 - 4 * variance / np.maximum(count, 1e-9))
    doubt = between * variance / (count * between + variance)
    centre = own.mean * count * doubt / variance
    spread = np.sqrt(kind.stretch**2 * variance + doubt + kind.swing)
    margin = caution(np.minimum(borrowed + freedom, kind.records - 1))
    return centre, spread, np.minimum(margin, np.maximum(kind.widest / spread, 1))


def caution(freedom: Floats) -> Floats:
    """How much farther out Student's t is than a normal value that is as rare as an alarm."""
    known = np.maximum(freedom, 1)
    ratio = np.sqrt(known * np.expm1(_ALARM**2 / (known - 0.3))) / _ALARM
    return np.where(freedom < 1, FAR, ratio)
