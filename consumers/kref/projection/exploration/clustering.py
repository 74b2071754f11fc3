"""The two clustering algorithms that the HOV³ paper checks its views against."""

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2, vq

from kref.records.columns import Floats, Indices


def kmeans(points: Floats, k: int, *, seed: int = 0, starts: int = 10) -> Indices:
    """Each point's cluster in the tightest of several k-means runs. Needs k distinct points."""
    rng = np.random.default_rng(seed)
    best, least = np.zeros(len(points), np.intp), np.inf
    for _ in range(starts):
        try:
            centres, _ = kmeans2(
                points, k, iter=20, minit="++", missing="raise", check_finite=False, rng=rng
            )
        except ClusterError:  # This start lost a cluster.
            continue
        labels, distances = vq(points, centres, check_finite=False)
        if (inertia := float(distances @ distances)) < least:
            best, least = labels.astype(np.intp), inertia
    return by_size(best)


def pam(distances: Floats, k: int) -> Indices:
    """Each point's cluster by Partitioning Around Medoids. Needs k distinct points."""
    return by_size(distances[medoids(distances, k)].argmin(axis=0))


def medoids(distances: Floats, k: int) -> Indices:
    """Kaufman and Rousseeuw's BUILD and SWAP on a square distance matrix, for k of 2 or more."""
    chosen = [int(distances.sum(axis=1).argmin())]
    while len(chosen) < k:
        nearest = distances[chosen].min(axis=0)
        chosen.append(int(np.minimum(distances, nearest).sum(axis=1).argmin()))
    while True:
        order = distances[chosen].argsort(axis=0)[:2]
        nearest, second = np.take_along_axis(distances[chosen], order, axis=0)
        # A swap costs what the newcomer would with every medoid kept, plus what the members of
        # the medoid that leaves then lose. That prices all swaps in one pass over the matrix.
        kept = np.minimum(distances, nearest)
        lost = (np.minimum(distances, second) - kept) @ np.eye(k)[order[0]]
        costs = kept.sum(axis=1, keepdims=True) + lost
        newcomer, leaver = np.unravel_index(costs.argmin(), costs.shape)
        if costs[newcomer, leaver] >= nearest.sum() * (1 - 1e-12):
            return np.array(chosen, np.intp)
        chosen[leaver] = int(newcomer)


def by_size(labels: Indices) -> Indices:
    """Number clusters from 0, largest first, so that equal partitions get equal labels."""
    _, first, inverse, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.lexsort((first, -sizes)).argsort()[inverse]
