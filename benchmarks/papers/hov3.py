"""HOV³ section 4.3: Parkinson's and wine, with the class among the attributes and without."""

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from benchmarks.datasets import load
from benchmarks.papers.method import normalised, numbered
from benchmarks.papers.page import panels, scatter
from kref.projection.axes import measure_vector, star_axes, steer
from kref.projection.exploration.clustering import by_size, kmeans, pam
from kref.projection.exploration.search import COUNTS
from kref.projection.exploration.validity import dunn, silhouette, spreads, stand_apart

PRINTED_STD = (
    *(0.24096, 0.18676, 0.25056, 0.15401, 0.13764, 0.14296, 0.14786, 0.14293),
    *(0.17215, 0.16013, 0.19555, 0.16314, 0.12977, 0.19553, 0.12865, 0.17987),
    *(0.43188, 0.24253, 0.22046, 0.13688, 0.18776, 0.17029, 0.18665),
)
CASES = ("with the class", "without")


def parkinsons(page, data):
    cases, classes = both_ways(load(data, "parkinsons"))
    std = measure_vector("std", cases[0])
    wrong = np.flatnonzero(abs(std - PRINTED_STD) > 1e-5)
    page.claim(
        "The printed vector is the standard deviations",
        not len(wrong),
        f"{len(std) - len(wrong)} of {len(std)} match"
        + "".join(f"; number {n + 1} is {std[n]:.5f}, not {PRINTED_STD[n]}" for n in wrong),
    )
    curves = [index_curves(features) for features in cases]
    for case, features, curve in zip(CASES, cases, curves, strict=True):
        for measure in ("std^2", "mean^3"):
            claim_groups(page, f"`{measure}` shows two groups, {case}", features, measure, classes)
        best = {name: COUNTS[np.argmax(values)] for name, values in curve.items()}
        page.claim(
            f"Both indices pick 2 for both algorithms, {case}",
            set(best.values()) == {2},
            "; ".join(f"{name} {k}" for name, k in best.items()),
        )
    draw(page, cases, classes, (None, "std", "std^2", "mean^3"), curves)


def wine(page, data):
    cases, classes = both_ways(load(data, "wine"))
    curves, rows = [], []
    for case, features in zip(CASES, cases, strict=True):
        seen = claim_groups(page, f"`std^3` shows three groups, {case}", features, "std^3", classes)
        maps = {k: self_organised(features, k) for k in COUNTS}
        widths = [silhouette(cdist(features, features), labels) for labels in maps.values()]
        curves.append({"Silhouette, SOM": widths})
        best = COUNTS[np.argmax(widths)]
        page.claim(
            f"Silhouette picks 3 for a self-organising map, {case}",
            best == 3,
            f"{best}, at {max(widths):.3f}",
        )
        ours, theirs = spreads(features, seen), spreads(features, maps[3])
        totals = [sum(row.weighted_variance for row in side) for side in (ours, theirs)]
        page.claim(
            f"HOV³'s clusters have less weighted variance than the map's, {case}",
            totals[0] < totals[1],
            f"{totals[0]:.2f} against {totals[1]:.2f}",
        )
        rows = rows or [
            [number, *cells(one), *cells(other)]
            for number, (one, other) in enumerate(zip(ours, theirs, strict=True), 1)
        ]
    side = ["%", "radius", "variance", "weighted"]
    page.table(["Table 2, with the class", "HOV³ %", *side[1:], "SOM %", *side[1:]], rows)
    draw(page, cases, classes, (None, "std", "std^3"), curves)


def both_ways(dataset):
    """The features with the class column where the file has it, and without it; and the classes."""
    with dataset.path.open() as file:
        names = [name for name in file.readline().strip().split(",") if name != "name"]
    records = [
        {**record, dataset.label: label}
        for record, label in zip(dataset.records, dataset.labels, strict=True)
    ]
    features = normalised(records, dict.fromkeys(names, "numeric"))
    return (features, np.delete(features, names.index(dataset.label), 1)), numbered(dataset.labels)


def view(features, measure):
    weights = measure_vector(measure, features) if measure else 1.0
    return features @ steer(star_axes(features.shape[1]), weights)


def claim_groups(page, text, features, measure, classes):
    points = view(features, measure)
    labels = kmeans(points, classes.max() + 1)
    page.claim(
        text,
        stand_apart(points, labels),
        f"k-means splits the view {'/'.join(map(str, np.bincount(labels)))}; "
        f"adjusted Rand with the class {adjusted_rand_score(classes, labels):.2f}",
    )
    return labels


def index_curves(features):
    distances = cdist(features, features)
    partitions = {
        "k-means": [kmeans(features, k) for k in COUNTS],
        "PAM": [pam(distances, k) for k in COUNTS],
    }
    return {
        f"{index.__name__.title()}, {algorithm}": [index(distances, labels) for labels in found]
        for index in (silhouette, dunn)
        for algorithm, found in partitions.items()
    }


def self_organised(features, count):
    """Each record's unit on a map that is one line of `count` units."""
    som = MiniSom(1, count, features.shape[1], sigma=0.5, learning_rate=0.3, random_seed=0)
    som.random_weights_init(features)
    som.train(features, 5000, random_order=True)
    return by_size(np.array([som.winner(record)[1] for record in features]))


def cells(row):
    return row.percent, row.radius, row.variance, row.weighted_variance


def draw(page, cases, classes, measures, curves):
    figure, grid = panels(2, len(measures) + 1, 4.2)
    for row, case, features, curve in zip(grid, CASES, cases, curves, strict=True):
        for panel, measure in zip(row, measures, strict=False):
            scatter(panel, view(features, measure), classes, measure or "no measure", size=6)
        row[0].set_ylabel(case)
        for colour, (name, values) in enumerate(curve.items(), 3):
            row[-1].plot(COUNTS, values, ".-", color=f"C{colour}", label=name)
        row[-1].set(xticks=COUNTS[::2], xlabel="clusters")
    figure.legend(*row[-1].get_legend_handles_labels(), loc="outside lower right", ncols=4)
    page.save(figure)
