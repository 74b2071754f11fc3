"""Seeded samples with some structure to map, and short ways to fit and place them."""

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from kref.projection.fit import fit_frame
from kref.projection.projector import Projector
from kref.records.columns import Columns
from kref.schemas.settings import Settings


def mixed(count, seed=0, numbers=7):
    """Numbers that share four causes, with a category between them and another at the end."""
    random = np.random.default_rng(seed)
    causes = random.normal(size=(count, 4)) * [1.5, 1.2, 1, 0.8]
    causes[:, 0] += 4 * (random.random(count) < 0.3)
    values = causes @ np.random.default_rng(99).normal(size=(4, numbers))
    values += random.normal(size=values.shape)
    zones = random.choice(list("abc"), count, p=[0.6, 0.3, 0.1]).tolist()
    return [
        {"n0": row[0], "zone": zone}
        | {f"n{at}": row[at] for at in range(1, numbers)}
        | {"tier": "gold" if row[1] > 2 else "free"}
        for row, zone in zip(values.tolist(), zones, strict=True)
    ]


def table(matrix):
    return [{f"n{at}": value for at, value in enumerate(row)} for row in matrix.tolist()]


def kinds_of(records):
    kinds = {}
    for record in records:
        for name, value in record.items():
            kinds.setdefault(name, "nominal" if isinstance(value, str) else "numeric")
    return kinds


def columns_of(records):
    return Columns.of(records, kinds_of(records))


def fit(records, previous=None, labels=None, **settings):
    return fit_frame(
        columns_of(records),
        Settings(**settings),
        order=list(kinds_of(records)),
        previous=previous,
        labels=labels,
    )


def place(frame, records):
    return Projector(frame).place(Columns.of(records, frame.kinds))


def agreement(first, second, metric="euclidean"):
    """The correlation of two clouds' pair distances."""
    return np.corrcoef(pdist(first, metric), pdist(second, metric))[0, 1]


def pca(features, count=3, fitted_to=None):
    model = PCA(count, svd_solver="full").fit(features if fitted_to is None else fitted_to)
    return model.transform(features)


def radius(cloud):
    return np.sqrt(cloud.var(axis=0).sum())
