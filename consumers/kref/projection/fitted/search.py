"""Searches for a view: freely the first time, and from then on moving no more than pays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kref.projection.columns import Floats, Mask
from kref.projection.fitted.sample import Sample
from kref.projection.fitted.views import EuclideanView, ManhattanView, StarView, View, coordinates
from kref.projection.references import lengths
from kref.schemas.frame import Distance

RIDGE = 0.3
ITER = 60

_FEWEST = 12
"""With fewer records than this there is nothing to learn beyond the principal axes."""

_STIFFNESS = (2.0, 0.2, 0.02)
"""What a mean squared move of one radius costs in quality, from the first resort to the last."""

_UNNOTICED = 0.03
"""A median move, in radii, that a viewer does not notice."""

_WORTH_MOVING = 0.02
_WORTH_MOVING_BELOW_PCA = 0.002
"""The gain in quality, on records not fitted to, for which the map may visibly move."""


class Earlier(NamedTuple):
    """A view as the last frame had it."""

    solution: Floats
    """A row for each of its dimensions, a column for each of today's features."""
    placed: Floats
    """Where it puts today's records, a row for each."""


class Cloud:
    """The sample that both views are fitted to: shuffled, centred and of radius 1."""

    def __init__(self, features: Floats, keys: np.ndarray) -> None:
        self.varying: Mask = np.ptp(features, axis=0) > 0
        self.rows = keys.argsort()[: max(2000, 2_000_000 // max(1, int(self.varying.sum())))]
        self.first_half: Mask = keys[self.rows] % 2 == 0
        points = _mask_isolated(features[self.rows][:, self.varying])
        self.centre = points.mean(axis=0)
        self.radius = float(np.sqrt(points.var(axis=0).sum()))
        self.points = np.ascontiguousarray((points - self.centre) / self.radius)


def _mask_isolated(features: Floats) -> Floats:
    """Draw in each feature's few values that are far out of bounds, which would steer the fit."""
    few = min(len(features) // 2, 1 + len(features) // 500)
    ordered = np.partition(features, [few, -1 - few] if few < len(features) - few else 0, axis=0)
    return np.clip(features, np.minimum(ordered[few], 0), np.maximum(ordered[-1 - few], 1))


def fitted_references(
    features: Floats,
    count: int = 3,
    distance: Distance = "euclidean",
    *,
    earlier: Earlier | None = None,
    keys: np.ndarray | None = None,
) -> Floats:
    from kref.projection.references import corner_references
    from kref.projection.shuffle import row_keys

    if not np.ptp(features, axis=0).any():
        return corner_references(features.shape[1], count)
    cloud = Cloud(features, row_keys(features) if keys is None else keys)
    view = EuclideanView(count) if distance == "euclidean" else ManhattanView(count)
    if earlier:
        start = (earlier.solution[:, cloud.varying] - cloud.centre) / cloud.radius
        earlier = Earlier(np.nan_to_num(start), earlier.placed)
    found = _search(view, cloud, distance, earlier)
    references = np.tile(features[0], (count, 1))
    references[:, cloud.varying] = found * cloud.radius + cloud.centre
    return references


def fitted_axes(
    features: Floats, *, earlier: Earlier | None = None, keys: np.ndarray | None = None
) -> Floats:
    from kref.projection.shuffle import row_keys

    axes = np.zeros((features.shape[1], 2))
    if not np.ptp(features, axis=0).any():
        return axes
    cloud = Cloud(features, row_keys(features) if keys is None else keys)
    if earlier:
        earlier = Earlier(np.nan_to_num(earlier.solution[:, cloud.varying]), earlier.placed)
    view = StarView(cloud.centre / cloud.radius)
    axes[cloud.varying] = _search(view, cloud, "euclidean", earlier).T
    return axes


def _search(view: View, cloud: Cloud, distance: Distance, earlier: Earlier | None) -> Floats:
    sample = Sample(cloud.points, distance)
    if earlier is None:
        return _fit_freely(view, sample)
    target = np.ascontiguousarray(earlier.placed[cloud.rows].T) / cloud.radius
    if target.var(axis=1).sum() < 1e-12:
        return _fit_freely(view, sample)
    if min(cloud.first_half.sum(), (~cloud.first_half).sum()) < _FEWEST:
        return view.line_up(_fit_freely(view, sample), sample, target)
    return _refit(view, sample, cloud.first_half, earlier.solution, target)


def _fit_freely(view: View, sample: Sample) -> Floats:
    starts = view.starts(sample)
    if len(sample.points) < _FEWEST:
        return starts[0]
    found = [starts[0], *(_optimise(view, sample, start) for start in starts)]
    qualities = [sample.pearson(coordinates(view, solution, sample)) for solution in found]
    # A later start has to be clearly better, or noise would pick between two different maps.
    return found[int(np.argmax(qualities - 0.002 * np.arange(len(found))))]


def _refit(view: View, sample: Sample, half: Mask, start: Floats, target: Floats) -> Floats:
    """Try ever looser ties to the old map until the quality is near enough a free fit's."""
    trial = Sample(sample.points[half], sample.distance)
    judge = Sample(sample.points[~half], sample.distance)

    def quality(solution: Floats) -> float:
        return judge.pearson(coordinates(view, solution, judge))

    free, flat = quality(_fit_freely(view, trial)), quality(view.starts(trial)[0])
    enough = min(free - _WORTH_MOVING_BELOW_PCA, max(flat, free - _WORTH_MOVING))
    solution = start
    for stiffness in _STIFFNESS:
        solution = _optimise(view, sample, solution, _movement(target, stiffness))
        if quality(solution) >= enough:
            return solution
    return view.line_up(_fit_freely(view, sample), sample, target)


Penalty = Callable[[Floats], tuple[float, Floats]]


def _movement(target: Floats, stiffness: float) -> Penalty:
    """Quadratic in small moves and linear in large ones, so that a few outliers cannot lead."""
    knee = 0.1
    radius = np.sqrt(target.var(axis=1).sum())

    def penalty(placed: Floats) -> tuple[float, Floats]:
        moves = (placed - target) / radius
        sizes = np.hypot(lengths(moves.T), knee)
        weight = 2 * knee * stiffness / len(sizes)
        return weight * float((sizes - knee).sum()), moves * (weight / radius / sizes)

    return penalty


def _optimise(view: View, sample: Sample, start: Floats, penalty: Penalty | None = None) -> Floats:
    anchored = penalty is not None
    initial = view.parameters(start, anchored)
    width = sample.points.shape[1]
    ridge = RIDGE / len(sample.points)

    def loss(flat: Floats) -> tuple[float, Floats]:
        parameters = flat.reshape(initial.shape)
        placed, pullback = view.place(parameters, sample, anchored)
        pearson, slope = sample.pearson_and_slope(placed)
        cost, push = penalty(placed) if penalty else (0.0, np.zeros_like(slope))
        strayed = parameters - initial
        strayed[:, width:] = 0
        cost += ridge * float(np.vdot(strayed, strayed))
        return cost - pearson, (pullback(push - slope) + 2 * ridge * strayed).ravel()

    options = {"maxiter": ITER, "maxfun": 2 * ITER, "ftol": 1e-6, "gtol": 1e-5}
    found = minimize(loss, initial.ravel(), jac=True, method="L-BFGS-B", options=options).x
    return view.solution(found.reshape(initial.shape), anchored)
