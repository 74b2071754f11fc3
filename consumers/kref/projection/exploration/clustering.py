"""The two clustering algorithms that the HOV³ paper checks its views against."""

import numpy as np

from kref.projection.references import Ruler, lengths
from kref.records.columns import Floats, Indices


def kmeans(points: Floats, k: int, *, seed: int = 0, starts: int = 10) -> Indices:
    """Each point's cluster in the tightest of several k-means runs. Needs k distinct points."""
    random = np.random.default_rng(seed)
    runs = (Ruler(centres(points, k, random, 20)).nearest(points) for _ in range(starts))
    return by_size(min(runs, key=lambda run: (k - len(np.unique(run[0])), run[1] @ run[1]))[0])


def centres(
    points: Floats, k: int, random: np.random.Generator, steps: int, given: Floats | None = None
) -> Floats:
    """k-means++ seeds, after any that are given, moved by up to so many of Lloyd's steps.

    There are fewer than k if the points are.
    """
    found = [points[random.integers(len(points))]] if given is None else list(given)
    away = Ruler(np.array(found)).nearest(points)[1]
    least = 1e-6 * lengths(points - points[0]).max()
    while len(found) < k and away.max() > least:
        chances = np.cumsum(away**2)
        found.append(points[chances.searchsorted(random.random() * chances[-1])])
        np.minimum(away, lengths(points - found[-1]), out=away)
    middles = np.array(found)
    for _ in range(steps):
        members = np.eye(len(middles))[Ruler(middles).nearest(points)[0]]
        sizes, last = members.sum(axis=0)[:, None], middles
        middles = np.where(sizes, members.T @ points / np.maximum(sizes, 1), middles)
        if np.array_equal(middles, last):
            break
    return middles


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
