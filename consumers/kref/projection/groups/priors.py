"""Estimates each kind's warp, and how its groups differ, for all kinds and numbers at once."""

import numpy as np

from kref.projection.groups.presence import sums_by
from kref.projection.groups.scales import FAR, Moments, Priors, caution, warp
from kref.records.columns import Floats, Indices, Mask

_KNEES = {1 / 64: 0.5, 1 / 4: 0.0, 1.0: 1.0, 100.0: 2.0}
"""Knees as shares of a typical value, each with the evidence that it needs: with few records a
long tail is the safer guess."""
_KEPT = 5.0
"""The evidence that it takes to change a kind's knee."""
_STRAY = 4.0
_WHOLE = 0.2
"""What a record weighs in its kind as a whole, beside up to 1 in its group."""
_RESOLUTION = 1e-5
"""A relative change that means nothing."""


def moments_by(labels: Indices, values: Floats, groups: int) -> Moments:
    """NaN is left out."""
    present = ~np.isnan(values)
    count = sums_by(labels, present, groups)
    mean = sums_by(labels, np.where(present, values, 0), groups) / np.maximum(count, 1)
    squares = sums_by(labels, np.where(present, values - mean.take(labels, axis=0), 0) ** 2, groups)
    return Moments(count, mean, squares)


def without_strays(labels: Indices, values: Floats, groups: int) -> Floats:
    """NaN for values that are far from the rest of their group. At most a sixteenth can be."""
    for _ in range(3):
        count, mean, squares = moments_by(labels, values, groups).take(labels)
        offsets = (values - mean) ** 2 * count / np.maximum(count - 1, 1)
        # Measured against the others, or in a small group no value could ever be far.
        rest = np.maximum(squares - offsets, 0) / np.maximum(count - 2, 1)
        far = (offsets > (_STRAY * caution(count - 2)) ** 2 * rest) & (count > 4) & (offsets > 0)
        if not far.any():
            break
        values = np.where(far, np.nan, values)
    return values


def spiked(numbers: Floats) -> Mask:
    """The columns that mostly hold one value, such as a count of errors. No scale describes them.

    A lone column is not judged: it may hold many metrics, most of them 0.
    """
    ordered = np.sort(numbers, axis=0)
    present = (~np.isnan(numbers)).sum(axis=0)
    middle = np.take_along_axis(ordered, (present // 2)[None].clip(max=len(numbers) - 1), axis=0)
    mostly: Mask = (2 * (numbers == middle).sum(axis=0) > present) & (numbers.shape[1] > 1)
    return mostly


def fit_knees(numbers: Floats, kind: Indices, group: Indices, before: Floats) -> Floats:
    """The warp under which each kind's values are likeliest to be normal within their groups.

    `before` has the knees of the last frame, or NaN.
    """
    kinds, groups = len(before), group.max() + 1
    logs = np.log(np.where(numbers == 0, np.nan, np.abs(numbers)).clip(1e-100))
    typical = np.exp(moments_by(kind, logs, kinds).mean)
    strays = np.isnan(without_strays(kind, warp(numbers, typical[kind] / 4), kinds))
    numbers = np.where(strays, np.nan, numbers)
    # A sharp knee would set zero far from all other values, and win by how narrow that peak is.
    sharpest = np.where(sums_by(kind, numbers <= 0, kinds) > 0, typical / 2, 0)
    present = ~np.isnan(numbers)
    numbers = np.where(present, numbers, 0)
    by_group, by_kind = sums_by(group, present, groups), sums_by(kind, present, kinds)
    # Groups with one record each say nothing, so the kind as a whole counts a little too.
    repeated = present * (1 - 1 / np.maximum(by_group, 1))[group]
    views = [(group, by_group, sums_by(kind, repeated, kinds)), (kind, by_kind, _WHOLE * by_kind)]
    weights = repeated + _WHOLE * present
    options = [(typical * share, np.full(typical.shape, cost)) for share, cost in _KNEES.items()]
    options.append(
        (np.where(np.isnan(before), typical, before), np.where(np.isnan(before), FAR, -_KEPT))
    )
    costs = []
    for knee, cost in options:
        warped, slopes = warp(numbers, knee[kind]), np.log(np.abs(numbers) + knee[kind])
        cost = cost + sums_by(kind, slopes * weights, kinds)
        for labels, counts, total in views:
            means = sums_by(labels, warped, len(counts)) / np.maximum(counts, 1)
            squares = sums_by(kind, ((warped - means.take(labels, axis=0)) * present) ** 2, kinds)
            cost = cost + total / 2 * np.log(np.maximum(squares, 1e-24))
        costs.append(np.where(knee < sharpest, np.inf, cost))
    knees: Floats = np.choose(np.argmin(costs, axis=0), [knee for knee, _ in options])
    return knees


def fit_priors(numbers: Floats, kind: Indices, knee: Floats, own: Moments, of: Indices) -> Priors:
    """From the sample's `numbers`, and the moments of groups that are each `of` a kind."""
    kinds, heard = len(knee), own.size > 0
    origin = moments_by(of, np.where(heard, own.mean, np.nan), kinds)
    records, groups = sums_by(of, own.size, kinds), origin.size
    spread = origin.squares / np.maximum(groups - 1, 1)
    # Until groups repeat, there is no telling their differences from their noise.
    repeats = np.maximum(records - groups, 0)
    within = (sums_by(of, own.squares, kinds) + spread / (1 + repeats) ** 2) / np.maximum(
        repeats, 1
    )
    noise = within * sums_by(of, heard / np.maximum(own.size, 1), kinds) / np.maximum(groups, 1)
    between = np.maximum(spread - noise, 0) + within / np.maximum(groups, 1)
    whole = sums_by(kind, np.abs(numbers - np.rint(numbers)) > 0, kinds) == 0
    size = np.expm1(np.abs(origin.mean)) * knee
    return Priors(
        knee=knee,
        origin=origin.mean,
        between=between * np.minimum(caution(groups - 1), 4) ** 2,
        within=within,
        records=records,
        step=np.maximum(np.maximum(whole, _RESOLUTION * size) / (size + knee), 1e-9),
        widest=np.full(knee.shape, FAR),
        stretch=np.ones(knee.shape),
        swing=np.zeros(knee.shape),
        least=np.where(sums_by(kind, numbers < 0, kinds) > 0, -1e100, 0),
    )
