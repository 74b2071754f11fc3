"""kRef figures 10 and 12: the two sets whose attributes are all nominal."""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.datasets import load
from benchmarks.papers.method import corners, fitted, normalised, numbered, pca, tree_auc
from benchmarks.papers.page import panels, scatter
from kref.projection.exploration.clustering import kmeans
from kref.projection.exploration.validity import silhouette, stand_apart
from kref.projection.feature_space import feature_space
from kref.projection.fit import fit_frame
from kref.projection.projector import Projector
from kref.projection.references import distances
from kref.schemas.settings import Settings


def mushroom(page, data):
    dataset = load(data, "mushroom")
    overlap, rate, vdm = (
        normalised(dataset.records, dataset.kinds, dataset.labels, encoding)
        for encoding in ("overlap", "rate", "vdm")
    )
    views = {
        "0/1 overlap": distances(overlap, far_records(overlap)),
        "rate, corners": corners(rate),
        "rate, fitted": fitted(rate),
        "class-conditional VDM, fitted": fitted(vdm),
    }
    spots = {name: len(np.unique(view.round(9), axis=0)) for name, view in views.items()}
    auc = {name: tree_auc(view, dataset.labels) for name, view in views.items()}
    page.claim(
        "0/1 overlap piles records up, and occurrence rates spread them",
        spots["0/1 overlap"] < len(rate) / 2 < spots["rate, corners"],
        f"{len(rate):,} records on {spots['0/1 overlap']:,} and {spots['rate, corners']:,} spots",
    )
    page.claim(
        "With rates the two classes do not overlap (tree AUC 0.99)",
        auc["rate, corners"] >= 0.99,
        "; ".join(f"{name} {value:.3f}" for name, value in auc.items()),
    )
    figure, row = panels(1, 4, 2.5)
    order = np.random.default_rng(0).permutation(len(rate))
    for panel, (name, view) in zip(row, views.items(), strict=True):
        scatter(panel, pca(view, 2)[order], numbered(dataset.labels)[order], name, size=2)
    page.save(figure)


def far_records(features):
    """Under 0/1 overlap a reference point needs a category for each attribute, as a record has."""
    chosen = features[:1]
    for _ in range(3):
        chosen = np.vstack([chosen, features[distances(features, chosen).min(axis=1).argmax()]])
    return chosen[1:]


def audiology(page, data):
    dataset = load(data, "audiology")
    columns = dataset.columns()
    projector = Projector(fit_frame(columns, Settings(scaling="minmax")))
    space = feature_space(projector, columns)
    points = np.array(list(space.values()))
    labels = kmeans(points, 2)
    at = [projector.frame.features.index(name) for name in space]
    strengths = abs(np.corrcoef(projector.place(columns).features[:, at], rowvar=False))
    np.fill_diagonal(strengths, np.nan)
    inside = [np.nanmean(strengths[labels == n][:, labels == n]) for n in (0, 1)]
    sizes = np.bincount(labels)
    page.claim(
        "The attributes form two obvious clusters",
        stand_apart(points, labels),
        f"the best split is {sizes[0]} and {sizes[1]}, with Silhouette "
        f"{silhouette(cdist(points, points), labels):.2f}",
    )
    page.claim(
        "Each is a set of correlated attributes (mean absolute r of 0.3)",
        min(inside) >= 0.3,
        f"{inside[0]:.2f} and {inside[1]:.2f}; {np.nanmean(strengths):.2f} over all pairs",
    )
    figure, panel = panels(1, 1, 3.4)
    flat = pca(points, 2)
    for pair in np.argwhere(np.triu(strengths >= 0.5)):
        panel.plot(*flat[pair].T, color="0.7", linewidth=1, zorder=0)
    scatter(panel, flat, labels, "Audiology's attributes; a line joins two with |r| ≥ 0.5", 20)
    page.save(figure)
