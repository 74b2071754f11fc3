"""Recall and cost of neighbour search through reference distances, against exact searches."""

import time

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.datasets import data_parser, load
from benchmarks.papers.page import markdown
from kref.projection import Neighbours
from kref.projection.chart import fit_fields
from kref.projection.features import Normaliser
from kref.schemas.settings.map import MapSettings

SETS = ("shuttle", "adult", "satimage-2", "smd-machine-2-1", "nsl-kdd")
QUERIES, COUNT = 1000, 10
SEARCHES = ((3, 100), (8, 30), (8, 100))
"""Reference points and candidates. The last is the default."""


def timed(action, *arguments):
    start = time.process_time()
    return action(*arguments), time.process_time() - start


def fastest(action, *arguments):
    return min((timed(action, *arguments) for _ in range(3)), key=lambda result: result[1])


def measure(data, name):
    columns = load(data, name).columns()
    features = Normaliser(fit_fields(columns, MapSettings()))(columns)
    features = np.random.default_rng(0).permutation(features)
    queries, points = features[:QUERIES], features[QUERIES:]
    _, brute = fastest(NearestNeighbors(algorithm="brute").fit(points).kneighbors, queries, COUNT)
    (true, _), tree = fastest(KDTree(points).query, queries, COUNT)
    cells = []
    for references, candidates in SEARCHES:
        index, building = timed(Neighbours, points, references)
        found, seconds = fastest(index.query, queries, COUNT, candidates)
        # By distance, so that one of two equally near records is as good as the other.
        recall = (found.distances <= true[:, -1:] + 1e-9).mean()
        cells.append(f"{recall:.3f}, {seconds / brute:.2f}")
    size = "{:,} × {}".format(*points.shape)
    return [name, size, f"{1e6 * brute / QUERIES:.0f} µs", *cells, f"{tree / brute:.2f}", building]


def main():
    data = data_parser(__doc__).parse_args().data
    with threadpool_limits(1):
        rows = [measure(data, name) for name in SETS]
    searches = [f"k = {k}, {candidates} candidates" for k, candidates in SEARCHES]
    print(f"Recall of the {COUNT} nearest, and CPU time as a share of brute force's.\n")
    header = ["Set", "Records × features", "Brute force", *searches, "Exact k-d tree", "Build, s"]
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
