"""Reference points and axes chosen to keep distances true, and to stay near the last frame's."""

from typing import NamedTuple

import numpy as np

from kref.projection.fitted.sample import Cloud, Sample
from kref.projection.fitted.search import fit_freely, follow, redraw, refit
from kref.projection.fitted.views import FAR, EuclideanView, ManhattanView, StarView, View
from kref.projection.references import corner_references, rms_radius
from kref.projection.shuffle import Keys, row_keys
from kref.records.columns import Floats
from kref.schemas.frame import Distance

_PROVISIONAL = 50
"""A view fitted to fewer records than this is a guess. It is redrawn once, when the sample
reaches this size, because that is when a new shape costs viewers least."""

_PROVISIONAL_REACH = 8.0
"""How many radii away a guess puts its reference points. To move them in or out later would
shift every coordinate, and from here a view can still be curved or all but flat."""


class Earlier(NamedTuple):
    """A view as the last frame had it."""

    solution: Floats
    """Its reference points, or its axes transposed: a column for each of today's features."""
    placed: Floats
    """Where it puts today's records, a row for each."""
    records: int
    """How many records it was fitted to."""


def fitted_references(
    features: Floats,
    count: int = 3,
    distance: Distance = "euclidean",
    *,
    earlier: Earlier | None = None,
    keys: Keys | None = None,
    for_frame: bool = False,
) -> Floats:
    """The reference points, a row each, under which kRef keeps pair distances best.

    `keys` shuffle the records; by default they are hashes of the features. With `for_frame`, later
    fits to more records will have to line up with this one.
    """
    cloud = Cloud.of(features, row_keys(features) if keys is None else keys, distance)
    if cloud is None:
        return corner_references(features.shape[1], count)
    if earlier:
        start = (earlier.solution[:, cloud.varying] - cloud.centre) / cloud.radius
        earlier = earlier._replace(solution=start)
    farthest = _PROVISIONAL_REACH if for_frame and len(features) < _PROVISIONAL else FAR
    view = EuclideanView(count, farthest) if distance == "euclidean" else ManhattanView(count)
    references = np.tile(np.median(features, axis=0), (count, 1))
    found = _search(view, cloud, distance, earlier)
    references[:, cloud.varying] = found * cloud.radius + cloud.centre
    return references


def fitted_axes(features: Floats, *, earlier: Earlier | None, keys: Keys) -> Floats:
    """The axes, a row for each feature, under which HOV³ keeps pair distances best."""
    axes = np.zeros((features.shape[1], 2))
    cloud = Cloud.of(features, keys, "euclidean")
    if cloud is None:
        return axes
    if earlier:
        earlier = earlier._replace(solution=earlier.solution[:, cloud.varying])
    view = StarView(cloud.centre / cloud.radius)
    axes[cloud.varying] = _search(view, cloud, "euclidean", earlier).T
    return axes


def _search(view: View, cloud: Cloud, distance: Distance, earlier: Earlier | None) -> Floats:
    sample = Sample(cloud.points, distance)
    if earlier is None:
        return fit_freely(view, sample)
    target = np.ascontiguousarray(earlier.placed[cloud.rows].T) / cloud.radius
    if rms_radius(target.T) < 1e-6:
        # The last frame draws these records as one dot, so there is a place to keep but no shape.
        return redraw(view, sample, target)
    if earlier.records < _PROVISIONAL <= len(sample):
        return redraw(view, sample, target)
    if earlier.records < len(sample) < _PROVISIONAL:
        return follow(view, sample, earlier.solution, target)
    return refit(view, sample, earlier.solution, target)
