"""kRef section 3.2: the 64 synthetic grids, and figures 3 and 4."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from benchmarks.papers.method import corners, fitted
from benchmarks.papers.page import panels
from kref.projection.quality import pair_distances, pearson

DIMENSIONS, COUNTS, VALUES = (2, 3, 4, 5), (3, 4, 5, 6), (3, 4, 5, 6)
JUDGED = 1500
"""Quality is measured on at most this many points of a grid; uniqueness on all."""


def run(page, _data):
    quality, unique = measure(corners, "euclidean")
    manhattan, _ = measure(corners, "manhattan")
    ours, ours_unique = measure(fitted, "euclidean")
    by_dimension, by_count = quality.mean(axis=(1, 2)), quality.mean(axis=(0, 2))
    page.claim(
        "Every point of every grid has its own distances",
        unique.all(),
        f"{unique.sum()} of 64 grids; {ours_unique.sum()} with fitted placement",
    )
    page.claim(
        "Quality falls as dimension rises",
        (np.diff(by_dimension) < 0).all(),
        f"2D to 5D: {listed(by_dimension)}",
    )
    page.claim(
        "3 reference points do worse than more",
        by_count.argmin() == 0,
        f"k = 3 to 6: {listed(by_count)}",
    )
    gain = quality[-1, -1].mean() - quality[-1, 1].mean()
    page.claim(
        "4, 5 and 6 points do alike in any dimension (within 0.05)",
        np.ptp(quality.mean(axis=2)[:, 1:], axis=1).max() <= 0.05,
        f"in 5D, 6 points lead 4 by {gain:.2f}",
    )
    page.claim(
        "Euclidean always beats Manhattan",
        (quality > manhattan).all(),
        f"{(quality > manhattan).sum()} of 64; means {quality.mean():.2f} and "
        f"{manhattan.mean():.2f}",
    )
    draw(page, {"corners": quality, "corners, Manhattan": manhattan, "fitted": ours})


def measure(place, distance):
    """Quality and uniqueness, indexed by dimension, reference count and values per attribute."""
    quality, unique = np.empty((4, 4, 4)), np.empty((4, 4, 4), bool)
    for (d, dimension), (v, values) in product(enumerate(DIMENSIONS), enumerate(VALUES)):
        grid = np.array(list(product(np.linspace(0, 1, values), repeat=dimension)))
        judged = np.random.default_rng(0).permutation(len(grid))[:JUDGED]
        original = pair_distances(grid[judged], distance)
        for k, count in enumerate(COUNTS):
            placed = place(grid, count, distance)
            quality[d, k, v] = pearson(original, pair_distances(placed[judged], distance))
            unique[d, k, v] = KDTree(placed).query(placed, 2)[0][:, 1].min() > 1e-9
    return quality, unique


def draw(page, results):
    figure, row = panels(1, 4, 2.8, sharey=True)
    for d, panel in enumerate(row):
        for colour, (name, quality) in enumerate(results.items()):
            for k, count in enumerate(COUNTS):
                places = count + np.linspace(-0.3, 0.3, 4)
                panel.plot(places, quality[d, k], ".-", c=f"C{colour}", label=None if k else name)
        panel.set(title=f"{DIMENSIONS[d]}D", xlabel="reference points", xticks=COUNTS)
    row[0].set_ylabel("Pearson quality")
    row[0].legend(loc="lower left")
    page.save(figure)


def listed(values):
    return ", ".join(f"{value:.2f}" for value in values)
