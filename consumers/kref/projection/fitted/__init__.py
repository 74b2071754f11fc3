"""Views that are chosen to keep distances true, and to stay near the last frame's."""

from typing import NamedTuple

import numpy as np

from kref.projection.exploration.clustering import centres
from kref.projection.features import blocks
from kref.projection.fitted.sample import Pairs, Sample
from kref.projection.fitted.search import Search
from kref.projection.principal import principal_axes
from kref.projection.references import Ruler, corner_references, distances, lengths, rms_radius
from kref.records.columns import Floats
from kref.schemas.frame import Distance

_REFERENCES = {"euclidean": 40, "manhattan": 16}
"""Manhattan distance has no matrix product to speed it up."""
_SLACK, _HOMING, _TETHER = 0.2, 0.08, 0.6
"""A cloud may wander so far from the origin, or its radius from 1. Beyond that, a refit brings it
back by a median move of the second figure, and at least to within the third."""
_REACHES = (50, 8, 3, 1.5)
"""How far out, in radii, plain reference points may be. From the farthest the view is PCA's."""
_WORTH_MOVING = 0.03


class Earlier(NamedTuple):
    """A view as the last frame had it, on today's features."""

    placed: Floats
    """Where it puts today's records, a row for each."""
    weights: Floats | None
    """None if it is not to be kept, as when it was another kind of view."""
    reshaped: bool
    """Whether features have come or gone."""
    references: Floats | None = None


class Mixed(NamedTuple):
    """A mix, and where it puts the sample."""

    references: Floats
    weights: Floats
    """A row for each feature, then for the distance to each reference point, then the offset."""
    placed: Floats

    def place(self, features: Floats, distance: Distance) -> Floats:
        placed = np.empty((len(features), self.weights.shape[1]))
        for rows in blocks(len(features), len(self.weights)):
            placed[rows] = _inputs(features[rows], self.references, distance) @ self.weights
        return placed


def fitted_mix(
    sample: Sample,
    distance: Distance = "euclidean",
    earlier: Earlier | None = None,
    dimensions: int = 3,
) -> Mixed:
    """The sums of features and distances under which kRef keeps pair distances best."""
    width = len(sample.centre)
    if not sample.varied:
        return Mixed(corner_references(width), np.zeros((width + 4, 3)), np.zeros((1, 3)))
    target = _target(sample, earlier)
    if earlier and target is not None and (kept := _kept_mix(sample, distance, earlier, target)):
        return kept
    references = _references(sample, distance, None)
    search = _mix_search(sample, references, np.empty((width, 0)), distance)
    weights = _standardised(search.afresh(dimensions, target), search, 0)
    return Mixed(references, weights, search.inputs @ weights)


def mixed(features: Floats, distance: Distance = "euclidean") -> Floats:
    """The features' coordinates under a mix that is fitted to them."""
    return fitted_mix(Sample(features), distance).place(features, distance)


def fitted_axes(sample: Sample, earlier: Earlier | None = None) -> Floats:
    """The axes, a row for each feature, under which HOV³ keeps pair distances best."""
    if not sample.varied:
        return np.zeros((len(sample.centre), 2))
    target = _target(sample, earlier)
    # The view has no offset, so only a weight on the centre's own direction can hold it in place.
    search = Search(sample, sample.points, sample.centre, "euclidean")
    axes = None
    if earlier and earlier.weights is not None and target is not None:
        axes = search.stay(search.nearest(earlier.weights, target), target, earlier.reshaped)
    return search.afresh(2, target) if axes is None else axes


def fitted_references(
    sample: Sample, count: int, distance: Distance = "euclidean", earlier: Floats | None = None
) -> Floats:
    """Reference points for plain distances, out along the principal axes.

    The `earlier` ones stay while they are nearly as good, since to move one shifts every point.
    """
    if not sample.varied:
        return corner_references(len(sample.centre), count)
    directions = _fan(principal_axes(sample.points, count).T, count)
    if earlier is not None:
        left, _, right = np.linalg.svd((earlier - sample.centre) @ directions.T)
        directions = left @ right @ directions
    # A little different for each point, so that two in one direction do not coincide.
    directions *= sample.radius * (1 + np.arange(count)[:, None] / (50 * count))
    pairs = Pairs(sample.points, distance)

    def quality(references: Floats) -> float:
        return pairs.pearson(distances(sample.points, references, distance))

    best = max((sample.centre + reach * directions for reach in _REACHES), key=quality)
    stays = earlier is not None and quality(earlier) >= quality(best) - _WORTH_MOVING
    return earlier if earlier is not None and stays else best


def _kept_mix(sample: Sample, distance: Distance, earlier: Earlier, target: Floats) -> Mixed | None:
    """The earlier mix, mended, if it is worth keeping."""
    old, width = earlier.weights, len(sample.centre)
    if old is None or earlier.references is None:
        return None
    # A reference point that the stream has left gives way to one where it has gone.
    used = np.unique(Ruler(earlier.references).nearest(sample.points)[0])
    references = _references(sample, distance, earlier.references[used])
    search = _mix_search(sample, references, old[:width], distance)
    start = np.zeros((width + len(references) + 1, 3))
    start[: width + len(used)], start[-1] = old[np.r_[:width, width + used]], old[-1]
    start = search.nearest(start, target)
    start = search.within([start, _standardised(start, search, _SLACK)], target, _HOMING)
    weights = search.stay(_standardised(start, search, _TETHER), target, earlier.reshaped)
    return None if weights is None else Mixed(references, weights, search.inputs @ weights)


def _target(sample: Sample, earlier: Earlier | None) -> Floats | None:
    """Where the sample was, unless that is one dot and so has no shape to keep."""
    if earlier and rms_radius(placed := earlier.placed[sample.rows]) > 1e-9:
        return placed
    return None


def _references(sample: Sample, distance: Distance, kept: Floats | None) -> Floats:
    """The centres of k-means, or the kept ones and enough records to make up their number."""
    count = min(_REFERENCES[distance], max(3, len(sample) // 3))
    steps = 3 if kept is None else 0
    found = centres(sample.points[:1000], count, np.random.default_rng(0), steps, kept)
    return np.vstack([found, corner_references(found.shape[1])[len(found) :]])


def _mix_search(sample: Sample, references: Floats, also: Floats, distance: Distance) -> Search:
    inputs = _inputs(sample.points, references, distance)
    return Search(sample, inputs, also * sample.radius, distance)


def _inputs(features: Floats, references: Floats, distance: Distance) -> Floats:
    apart = Ruler(references, distance)(features)
    return np.column_stack([features, apart, np.ones(len(features))])


def _standardised(weights: Floats, search: Search, slack: float) -> Floats:
    """A mix's weights, with its cloud within `slack` of the origin and of a radius of 1."""
    placed = search.inputs @ weights
    centre, radius = placed.mean(axis=0), max(rms_radius(placed), 1e-12)
    scale = min(max(radius, 1 / (1 + slack)), 1 + slack) / radius
    weights = weights * scale
    weights[-1] -= centre * (scale - min(1, slack / max(float(np.linalg.norm(centre)), 1e-12)))
    return weights


def _fan(axes: Floats, count: int) -> Floats:
    """The axes, a row each, or an even fan over them if there are too few."""
    if len(axes) == count:
        return axes
    # Sampled sines and cosines are a tight frame: they stretch no direction more than another.
    order = np.arange(len(axes)) + 1 - len(axes) % 2
    phases = 2 * np.pi * np.outer(np.arange(count), (order + 1) // 2) / count
    fan = np.where(order == 0, np.sqrt(0.5), np.cos(phases - np.pi / 2 * (order % 2)))
    return np.asarray(fan / lengths(fan)[:, None] @ axes)
