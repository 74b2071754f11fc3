"""kRef as the paper has it: a record's coordinates are its distances to reference points."""

import numpy as np

from kref.projection.features import blocks
from kref.records.columns import Floats
from kref.schemas.frame import Distance

_JITTER = 0.1


def lengths(differences: Floats, distance: Distance = "euclidean") -> Floats:
    """The length of each row."""
    if distance == "manhattan":
        return np.asarray(np.einsum("ij->i", abs(differences)))
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", differences, differences)))


def rms_radius(points: Floats) -> float:
    """The root mean square distance of the rows from their centre."""
    return float(np.sqrt(points.var(axis=0).sum()))


def distances(features: Floats, references: Floats, distance: Distance = "euclidean") -> Floats:
    """From each record to each reference point.

    It subtracts before it squares. A matrix product would be no faster for a few points, and
    would round differently from one batch size to the next.
    """
    result = np.empty((len(features), len(references)))
    for rows in blocks(*features.shape):
        for column, reference in enumerate(references):
            result[rows, column] = lengths(features[rows] - reference, distance)
    return result


def corner_references(width: int, count: int = 3, seed: int = 0) -> Floats:
    """The paper's placement: far-apart corners of the unit cube, each jittered inwards.

    Point j is near 1 in every `count`th feature from the jth, and near 0 in the rest. With more
    points than features, each further one is the corner or midpoint farthest from the others.
    """
    random = np.random.default_rng(seed)
    corners = (np.arange(width) % count == np.arange(min(count, width))[:, None]).astype(float)
    if count > width:
        candidates = np.vstack([random.integers(0, n, (256, width)) / (n - 1) for n in (2, 3)])
        while len(corners) < count:
            farthest = distances(candidates, corners).min(axis=1).argmax()
            corners = np.vstack([corners, candidates[farthest]])
    return np.asarray(abs(corners - random.uniform(0, _JITTER, corners.shape)))
