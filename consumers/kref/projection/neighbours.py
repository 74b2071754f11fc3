"""Approximate nearest neighbours through the distances to reference points."""

from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from kref.projection.features import blocks
from kref.projection.fitted import fitted_mix
from kref.projection.fitted.sample import Sample
from kref.projection.references import distances, lengths
from kref.records.columns import Floats, Indices
from kref.schemas.frame import Distance


class Found(NamedTuple):
    """A row for each query, nearest first."""

    rows: Indices
    distances: Floats
    """True distances, in all the features."""


class Neighbours:
    """Shortlists the points nearest in kRef space, then ranks those by their true distance.

    Parameters
    ----------
    points
        The normalised vectors to search, a row each.
    references
        How many coordinates to mix, or reference points of your own, such as a frame's.
    distance
        `euclidean` or `manhattan`.

    Examples
    --------
    >>> import numpy as np
    >>> from kref.projection import Neighbours
    >>> points = np.random.default_rng(0).random((2000, 6))
    >>> found = Neighbours(points).query(points[[42, 7]] + 0.001, count=3)
    >>> found.rows[:, 0]
    array([42,  7])
    """

    def __init__(
        self, points: ArrayLike, references: int | ArrayLike = 8, distance: Distance = "euclidean"
    ) -> None:
        if distance not in ("euclidean", "manhattan"):
            raise ValueError(f"distance: expected euclidean or manhattan, but got {distance!r}")
        self._points, self._distance = _matrix("points", points), distance
        if not self._points.size:
            raise ValueError("points: expected at least one row and column, but it is empty")
        if not isinstance(references, int | Integral):
            own = _matrix("references", references, self._points.shape[1])
            self._place = partial(distances, references=own, distance=distance)
        elif int(references) >= 3:
            mix = fitted_mix(Sample(self._points), distance, dimensions=int(references))
            self._place = partial(mix.place, distance=distance)
        else:
            raise ValueError(f"references: expected at least 3, but got {references}")
        self._tree = KDTree(self._place(self._points), leafsize=32, balanced_tree=False)

    def query(self, queries: ArrayLike, count: int = 10, candidates: int | None = None) -> Found:
        """The `count` nearest among a shortlist of `candidates`, by default ten times as many.

        A longer shortlist misses fewer; one as long as `points` is exact.
        """
        queries = _matrix("queries", queries, self._points.shape[1])
        total, width = self._points.shape
        if not 1 <= count <= total:
            raise ValueError(f"count: expected 1 to {total}, the points held, but got {count}")
        listed = min(total, max(count, 10 * count if candidates is None else candidates))
        placed = self._place(queries)
        found = Found(np.empty((len(queries), count), np.intp), np.empty((len(queries), count)))
        for block in blocks(len(queries), listed * width):
            # The far end of a shortlist seldom matters, and `eps` halves the cost by guessing it.
            rows = np.reshape(self._tree.query(placed[block], listed, eps=1)[1], (-1, listed))
            differences = self._points[rows] - queries[block, None]
            true = lengths(differences.reshape(-1, width), self._distance).reshape(rows.shape)
            nearest = true.argsort(axis=1, kind="stable")[:, :count]
            found.rows[block] = np.take_along_axis(rows, nearest, axis=1)
            found.distances[block] = np.take_along_axis(true, nearest, axis=1)
        return found


def _matrix(name: str, values: ArrayLike, width: int | None = None) -> Floats:
    matrix = np.array(values, np.float64, order="C")
    if matrix.ndim != 2 or width not in (None, matrix.shape[1]):
        raise ValueError(f"{name}: expected shape (n, {width or 'd'}), but got {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name}: expected finite numbers, but got NaN or infinity; impute them")
    return matrix
