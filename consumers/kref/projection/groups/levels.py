"""Follows what moves all of a kind's groups at once, such as the time of day.

A host's history spans days, so its spread is mostly the season's. Measured from where its whole
kind stands now, a value can be judged on a much finer scale.
"""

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
_ALLOWANCE = 0.2
"""The share of a level's long-run variance by which it may move before the next frame."""


def recent_levels(kind: Indices, scaled: Floats, kinds: int) -> tuple[Floats, Floats, Floats]:
    """Each kind's shift and stretch, and the values as if the kind had always stood still.

    `scaled` is in stream order, and in units of each group's long-run spread.
    """
    order = np.argsort(kind, kind="stable")
    ends, back = np.cumsum(np.bincount(kind, minlength=kinds)), np.empty(len(kind), np.intp)
    back[order] = (ends[kind[order]] - 1 - np.arange(len(kind))) // _BLOCK
    back = np.minimum(back, np.maximum(np.diff(ends, prepend=0) // _BLOCK - 1, 0)[kind])
    block, tame = combine(kind, back), without_strays(kind, scaled, kinds)
    local = moments_by(block, tame, 0)
    # What is ordinary for a kind over a day may be wild for its hour.
    tame = np.where(np.isnan(without_strays(kind, tame - local.mean[block], kinds)), np.nan, tame)
    local, whole = moments_by(block, tame, 0), moments_by(kind, tame, kinds)
    of = np.zeros(len(local.size), np.intp)
    of[block] = kind
    within = sums_by(of, local.squares, kinds)
    steps = np.maximum(sums_by(of, local.size > 0, kinds) - 1, 1)
    noise = within / np.maximum(whole.size - steps - 1, 1)
    between = (whole.squares - within) / steps
    chance = np.exp(_CHANCE * np.sqrt(2 / steps))
    telling = (whole.size >= _BLOCK) & (whole.squares > 4e-4 * whole.size)
    wanders = telling & (between > noise * np.maximum(chance, 1 + _WANDERS * _BLOCK))

    error = 1 / np.sqrt(np.maximum(whole.size, 1))
    deviation = np.sqrt(np.where(wanders, noise, whole.squares * error**2)).clip(0.02)
    shift = np.where(telling, _beyond_chance(whole.mean, deviation * error), 0)
    deviation = np.where(telling, np.exp(_beyond_chance(np.log(deviation), error)), 1)
    level = np.where(wanders[kind] & (local.size[block] > 0), local.mean[block], shift[kind])
    shift[kind[back == 0]] = level[back == 0]
    stretch = np.sqrt(deviation**2 + _ALLOWANCE * np.maximum(1 - deviation**2, 0))
    return shift, stretch, (scaled - level) / deviation[kind]


def _beyond_chance(estimate: Floats, error: Floats) -> Floats:
    """Breiman's garrote: 0 within chance, and nearly the estimate well beyond it."""
    return estimate * np.maximum(1 - (_CHANCE * error) ** 2 / np.maximum(estimate**2, 1e-24), 0)
