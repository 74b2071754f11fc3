"""The kRef paper's feature space: fields are the points, and correlated fields lie together."""

import numpy as np
from scipy.linalg import eigh

from kref.projection.fitted import mixed
from kref.projection.principal import oriented
from kref.projection.projector import Projector
from kref.records.columns import Columns, Floats

_DIMENSIONS = 64
"""Three coordinates cannot show more of the fields' geometry than this many can hold."""


def feature_space(projector: Projector, columns: Columns) -> dict[str, list[float]]:
    """Each feature's three kRef coordinates, under correlation distance.

    A feature that is constant in `columns` correlates with nothing, and is left out.
    """
    if len(columns) < 2:
        return {}
    features = projector.place(columns).features
    varying = np.flatnonzero(np.ptp(features, axis=0) > 1e-12)
    if not len(varying):
        return {}
    points = _embed(correlation_distances(features[:, varying]))
    placed = mixed(points)
    names = projector.frame.features
    return {names[at]: point for at, point in zip(varying, placed.tolist(), strict=True)}


def correlation_distances(features: Floats) -> Floats:
    """√(1 − |r|) between every two columns, none constant: 0 if one is a line in the other.

    The sign is dropped because a category's rate gives it none. The root makes it a metric.
    """
    correlations = np.atleast_2d(np.corrcoef(features, rowvar=False))
    return np.asarray(np.sqrt(np.maximum(1 - abs(correlations), 0)))


def _embed(apart: Floats) -> Floats:
    """Classical scaling: coordinates with these distances, among which references can be fitted."""
    gram = -0.5 * apart**2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    count = len(gram)
    values, vectors = eigh(gram, subset_by_index=(max(0, count - _DIMENSIONS), count - 1))
    return np.asarray(oriented(vectors) * np.sqrt(np.where(values > 1e-9, values, 0)))
