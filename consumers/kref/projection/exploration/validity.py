"""How good a partition is. Labels number the clusters from 0, and none is empty."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kref.records.columns import Floats, Indices

VALLEY_DEPTH = 0.5
"""Between two groups, the density falls below this share of the density in the sparser one."""
VALLEY_SIGMAS = 3.0
"""That fall is at least this many times what chance would explain."""


@dataclass(frozen=True)
class Spread:
    """One cluster's row in table 2 of the HOV³ paper."""

    size: int
    percent: float
    radius: float
    """The farthest that a member lies from the centre."""
    variance: float
    """The members' mean squared distance from the centre."""

    @property
    def weighted_variance(self) -> float:
        return self.percent * self.variance


def silhouette(distances: Floats, labels: Indices) -> float:
    """Rousseeuw's mean silhouette width, from -1 to 1. A point alone in its cluster counts 0."""
    sizes = np.bincount(labels)
    totals = distances @ np.eye(len(sizes))[labels]
    own = np.arange(len(labels)), labels
    inside = totals[own] / np.maximum(sizes[labels] - 1, 1)
    totals[own] = np.inf
    outside = (totals / sizes).min(axis=1)
    larger = np.maximum(inside, outside)
    counted = (sizes[labels] > 1) & (larger > 0)
    return float(((outside - inside)[counted] / larger[counted]).sum() / len(labels))


def dunn(distances: Floats, labels: Indices) -> float:
    """The narrowest gap between clusters over the widest cluster; infinite if each is one spot."""
    together = labels[:, None] == labels
    widest = float(distances.max(where=together, initial=0))
    gap = float(distances.min(where=~together, initial=np.inf))
    return gap / widest if widest else np.inf


def stand_apart(points: Floats, labels: Indices, sigmas: float = VALLEY_SIGMAS) -> bool:
    """Whether a thinly filled valley lies between every two clusters.

    An index cannot say so: cutting one skewed cloud in two gives a Silhouette above 0.7.
    """
    clusters = [points[labels == label] for label in range(labels.max() + 1)]
    valleys = (valley_between(a, b) for a, b in combinations(clusters, 2))
    return len(clusters) > 1 and all(
        share < VALLEY_DEPTH and evidence >= sigmas for share, evidence in valleys
    )


def spreads(points: Floats, labels: Indices) -> list[Spread]:
    """Each cluster's share of the points, radius and variance."""
    rows = []
    for label in range(labels.max() + 1):
        members = points[labels == label]
        squares = np.square(members - members.mean(axis=0)).sum(axis=1)
        percent = 100 * len(members) / len(points)
        rows.append(
            Spread(len(members), percent, float(np.sqrt(squares.max())), float(squares.mean()))
        )
    return rows


def valley_between(one: Floats, other: Floats) -> tuple[float, float]:
    """The least density on the line from one cluster to the other, as a share of that at its
    sparser end; and that fall in standard errors.
    """
    direction = other.mean(axis=0) - one.mean(axis=0)
    along_one, along_other = one @ direction, other @ direction
    start, end = np.median(along_one), np.median(along_other)
    if end <= start:
        return 1, 0
    along = (np.concatenate([along_one, along_other]) - start) / (end - start)
    windows = np.array([0, 1, 0.3, 0.4, 0.5, 0.6, 0.7])
    counts = (np.abs(along - windows[:, None]) <= 0.15).sum(axis=1)
    peak, valley = counts[:2].min(), counts[2:].min()
    return (valley / peak, (peak - valley) / np.sqrt(peak + valley)) if peak else (1, 0)
