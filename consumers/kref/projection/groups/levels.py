"""Follows what moves all of a kind's groups at once, such as the time of day.

Each frame moves a kind's groups together to where the kind stands now. Their own spreads are then
free of the season, and a host with an hour's history is as well placed as one with a week's.
"""

from typing import NamedTuple

import numpy as np

from kref.projection.groups.keys import combine
from kref.projection.groups.presence import sums_by
from kref.projection.groups.priors import moments_by, without_strays
from kref.records.columns import Floats, Indices

_BLOCK = 20
"""A kind's level at some time is the mean of this many of its sampled records."""
_CHANCE = 3.0
"""A difference counts only beyond this many standard errors."""
_WANDERS = 0.1
"""A kind's level must vary by this share of its noise's variance to be followed."""
_ALLOWANCE, _LATELY = 0.3, 10
"""Before the next frame, a level may move by this share of its variance over so many blocks."""


class Levels(NamedTuple):
    """In warped units, with a column for each number."""

    then: Floats
    """By record: its kind's level at the time."""
    now: Floats
    """By kind."""
    swing: Floats
    """By kind: the variance to allow for the level's next move."""


def find_levels(kind: Indices, offsets: Floats, spread: Floats, kinds: int) -> Levels:
    """From how far records in stream order are from their groups' centres, by least squares."""
    order, sizes = np.argsort(kind, kind="stable"), np.bincount(kind, minlength=kinds)
    age = np.empty(len(kind), np.intp)
    age[order] = (np.cumsum(sizes)[kind[order]] - 1 - np.arange(len(kind))) // _BLOCK
    age = np.minimum(age, np.maximum(sizes // _BLOCK - 1, 0)[kind])
    block = combine(kind, age)

    def means(labels: Indices, kept: Floats, groups: int = 0) -> tuple[Floats, Floats]:
        weights = np.where(np.isnan(kept), 0, spread**-2)
        total = sums_by(labels, weights, groups).clip(1e-100)
        return sums_by(labels, np.nan_to_num(offsets) * weights, groups) / total, total

    # What is ordinary for a kind over a day may be wild for its hour, so strays go twice.
    kept = without_strays(kind, offsets / spread, kinds)
    kept = without_strays(kind, kept - means(block, kept)[0][block] / spread, kinds)
    (local, weight), (mean, total) = means(block, kept), means(kind, kept, kinds)
    count, _, noise = moments_by(kind, (offsets - local[block]) / spread + 0 * kept, kinds)
    of = np.zeros(len(local), np.intp)
    of[block] = kind
    heard = weight > 1e-100
    steps = np.maximum(sums_by(of, heard, kinds) - 1, 1)
    noise /= np.maximum(count - steps - 1, 1)
    between = sums_by(of, weight * (local - mean[of]) ** 2, kinds)
    chance = np.maximum(np.exp(_CHANCE * np.sqrt(2 / steps)), 1 + _WANDERS * _BLOCK)
    wanders = (count >= _BLOCK) & (between / steps > chance * noise.clip(0.01))

    now = np.where(count >= _BLOCK / 2, beyond_chance(mean, np.sqrt(noise.clip(1) / total)), 0)
    then = np.where(wanders[kind] & heard[block], local[block], now[kind])
    now[kind[age == 0]] = then[age == 0]
    lately = moments_by(kind[age < _LATELY], then[age < _LATELY], kinds)
    # The level is itself a guess, from a few records that may have strayed together.
    doubt = np.where(wanders, noise * count / total, 0)
    return Levels(then, now, _ALLOWANCE * (doubt + lately.squares / np.maximum(lately.size, 1)))


def deviations(kind: Indices, scaled: Floats, kinds: int) -> Floats:
    """By kind: the standard deviation of scaled values, or 1 if it is that within chance."""
    count, mean, squares = moments_by(kind, without_strays(kind, scaled, kinds), kinds)
    found = np.sqrt(squares / np.maximum(count, 1) + mean**2)
    sure = np.exp(beyond_chance(np.log(found.clip(0.02)), 1 / np.sqrt(np.maximum(count, 1))))
    return np.where((count >= _BLOCK) & (found > 0.05), sure, 1)


def beyond_chance(estimate: Floats, error: Floats) -> Floats:
    """Breiman's garrote: 0 within chance, and nearly the estimate well beyond it."""
    return estimate * np.maximum(1 - (_CHANCE * error) ** 2 / np.maximum(estimate**2, 1e-100), 0)
