"""kRef as the paper has it: a record's coordinates are its distances to reference points."""

import numpy as np

from kref.projection.features import blocks
from kref.records.columns import Floats, Indices
from kref.schemas.frame import Distance

_JITTER = 0.1


def lengths(differences: Floats, distance: Distance = "euclidean") -> Floats:
    """The length of each row."""
    if distance == "manhattan":
        return np.asarray(np.einsum("...j->...", abs(differences)))
    return np.asarray(np.sqrt(np.einsum("...j,...j->...", differences, differences)))


def rms_radius(points: Floats) -> float:
    """The root mean square distance of the rows from their centre."""
    return float(np.sqrt(points.var(axis=0).sum()))


def median_move(before: Floats, after: Floats) -> float:
    """The median distance between matching rows, in RMS radii of the earlier cloud.

    If that cloud is a single dot, the later one's radius is the unit. Only the dimensions that
    both have are compared.
    """
    if not len(before):
        return 0.0
    shared = min(before.shape[1], after.shape[1])
    before, after = before[:, :shared], after[:, :shared]
    unit = next((size for size in map(rms_radius, (before, after)) if size > 1e-12), 1.0)
    return float(np.median(lengths(after - before))) / unit


class Ruler:
    """Measures from each record to each reference point.

    Unless `exact`, it uses a matrix product, which is far quicker for many points but rounds at
    about 1e-8 of their spread, and differently from one batch size to the next.
    """

    def __init__(
        self, references: Floats, distance: Distance = "euclidean", *, exact: bool = False
    ) -> None:
        self._references, self._centre = references, references.mean(axis=0)
        self._distance: Distance = distance
        self._exact = exact or distance == "manhattan"
        centred = references - self._centre
        self._terms = np.vstack([-2 * centred.T, np.ones(len(centred)), lengths(centred) ** 2])

    def __call__(self, features: Floats) -> Floats:
        """Takes one record's features, or a row for each record."""
        if not self._exact:
            squares = self._squares(features)
            return np.sqrt(np.abs(squares, squares), squares)
        matrix = np.atleast_2d(features)
        result = np.empty((len(matrix), len(self._references)))
        for rows in blocks(len(matrix), self._references.size):
            differences = matrix[rows, None] - self._references
            result[rows] = lengths(differences, self._distance)
        return result.reshape(*features.shape[:-1], len(self._references))

    def nearest(self, points: Floats) -> tuple[Indices, Floats]:
        """Each point's nearest reference point, and how far that is, by Euclidean distance."""
        squares = self._squares(points)
        which = squares.argmin(axis=1)
        return which, np.sqrt(abs(squares[np.arange(len(points)), which]))

    def _squares(self, features: Floats) -> Floats:
        """Squared Euclidean distances. Rounding can make one a little negative."""
        terms = np.empty((*features.shape[:-1], len(self._terms)))
        centred = np.subtract(features, self._centre, out=terms[..., :-2])
        terms.T[-2], terms.T[-1] = np.vecdot(centred, centred), 1.0
        squares: Floats = terms.dot(self._terms)
        return squares


def distances(features: Floats, references: Floats, distance: Distance = "euclidean") -> Floats:
    """From each record to each reference point."""
    return Ruler(references, distance, exact=True)(features)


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
