"""How true a view is, and how far a new frame moves it."""

import math

import numpy as np

from kref.projection.principal import principal_axes
from kref.projection.projector import Projector
from kref.projection.references import Ruler, median_move
from kref.records.columns import Columns, Floats, Mask
from kref.schemas.frame import Distance, Frame
from kref.schemas.report import ViewQuality

NEIGHBOURS = 10
_PROBES = 250
"""Trustworthiness is a mean over records, and so many give it to about 0.003."""


def pair_distances(points: Floats, distance: Distance = "euclidean") -> Floats:
    """The distance between every two rows, each pair once."""
    return Ruler(points, distance)(points)[_upper(len(points))]


def pearson(original: Floats, shown: Floats) -> float:
    """The kRef paper's quality: the correlation of pair distances. It is 0 if either is flat."""
    original, shown = original - original.mean(), shown - shown.mean()
    size = np.linalg.norm(original) * np.linalg.norm(shown)
    return float(np.clip(original @ shown / size, -1, 1)) if size else 0.0


def stress(original: Floats, shown: Floats) -> float:
    """Scale-normalised stress: the squared error in pair distances, as a share of their squares,
    at the magnification that suits the view best. It runs from 0, for a perfect view, to 1.
    """
    size = np.linalg.norm(original) * np.linalg.norm(shown)
    return max(0.0, 1 - float(original @ shown / size) ** 2) if size else 1.0


def trustworthiness(original: Floats, shown: Floats) -> float:
    """Venna and Kaski's measure, from pair distances: 1 if the view shows no false neighbours.

    Records that are equally far share the best rank, so duplicates are not held against a view.
    """
    count = math.isqrt(2 * len(original)) + 1
    neighbours = min(NEIGHBOURS, (count - 1) // 2)
    probes = np.arange(0, count, math.ceil(count / _PROBES))[:, None]
    low, high = np.minimum(probes, np.arange(count)), np.maximum(probes, np.arange(count))
    pair = low * (2 * count - low - 3) // 2 + high - 1
    apart, seen = (np.where(low == high, np.inf, each[pair]) for each in (original, shown))
    nearest = seen.argpartition(neighbours - 1, axis=1)[:, :neighbours]
    reached = np.take_along_axis(apart, nearest, axis=1) - 1e-7 * original.max()
    apart.sort(axis=1)
    ranks = 1 + np.array([row.searchsorted(to) for row, to in zip(apart, reached, strict=True)])
    worst = len(probes) * neighbours * (2 * count - 3 * neighbours - 1) / 2
    return float(1 - np.maximum(ranks - neighbours, 0).sum() / worst)


def view_quality(original: Floats, shown: Floats) -> ViewQuality:
    """All three measures, from pair distances."""
    return ViewQuality(
        pearson(original, shown), trustworthiness(original, shown), stress(original, shown)
    )


def measure_quality(projector: Projector, columns: Columns) -> dict[str, ViewQuality]:
    """Both views, and PCA fitted to the same records, on at most 1,000 of them.

    The answer is empty if the records are too few or too alike to tell.
    """
    if len(columns) < 3:
        return {}
    features, kref, hov3 = projector.place(_subsample(projector, columns, 1000))
    distance, shown = _distances(projector.frame)
    if not _varied(euclidean := pair_distances(features)):
        return {}
    original = euclidean if distance == "euclidean" else pair_distances(features, distance)
    components = features @ principal_axes(features, 3)
    return {
        "kref": view_quality(original, pair_distances(kref, shown)),
        "hov3": view_quality(euclidean, pair_distances(hov3)),
        "pca3": view_quality(original, pair_distances(components, shown)),
        "pca2": view_quality(euclidean, pair_distances(components[:, :2])),
    }


def pearson_quality(projector: Projector, columns: Columns) -> float | None:
    """The kRef view's Pearson quality alone, cheaply. None if the records are too few or alike."""
    if len(columns) < 3:
        return None
    features, kref, _ = projector.place(_subsample(projector, columns, 600))
    distance, shown = _distances(projector.frame)
    original = pair_distances(features, distance)
    return pearson(original, pair_distances(kref, shown)) if _varied(original) else None


def movement(old: Frame, new: Frame, columns: Columns) -> dict[str, float]:
    """By view, how far the median record moves from one frame to the next, in cloud radii."""
    before, after = Projector(old).place(columns), Projector(new).place(columns)
    return {
        "kref": median_move(before.kref, after.kref),
        "hov3": median_move(before.hov3, after.hov3),
    }


def _distances(frame: Frame) -> tuple[Distance, Distance]:
    """Between features, and on the kRef map."""
    return frame.distance, "euclidean" if frame.mix else frame.distance


def _subsample(projector: Projector, columns: Columns, most: int) -> Columns:
    # Pair distances cost records² × features, so wide records get a smaller sample.
    most = min(most, max(200, int(most * (100 / len(projector.frame.axes)) ** 0.5)))
    if len(columns) <= most:
        return columns
    return columns.take(np.random.default_rng(0).choice(len(columns), most, replace=False))


def _upper(count: int) -> Mask:
    return ~np.tri(count, dtype=np.bool_)


def _varied(pairs: Floats) -> bool:
    return bool(np.ptp(pairs) > 1e-6 * max(pairs.max(), 1e-3))
