"""The papers' own way of preparing and judging data, from kref's parts."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.random_projection import SparseRandomProjection
from sklearn.tree import DecisionTreeClassifier

from kref.projection.chart import fit_fields
from kref.projection.features import Normaliser
from kref.projection.fitted import fitted_references, mixed
from kref.projection.fitted.sample import Sample
from kref.projection.principal import principal_axes
from kref.projection.references import corner_references, distances
from kref.records.columns import Columns
from kref.schemas.settings.map import MapSettings


def normalised(records, kinds, labels=None, encoding="rate"):
    """Min-max scaled numbers and encoded categories, in the order of `kinds`."""
    columns = Columns.of(records, kinds)
    settings = MapSettings(scaling="minmax", nominal_encoding=encoding)
    return Normaliser(fit_fields(columns, settings, order=list(kinds), labels=labels))(columns)


def numbered(labels):
    return np.unique(labels, return_inverse=True)[1]


def corners(features, count=3, distance="euclidean", seed=0):
    return distances(features, corner_references(features.shape[1], count, seed), distance)


def fitted(features, count=None, distance="euclidean"):
    """The default mix or, with a count, plain distances to that many fitted points."""
    if count is None:
        return mixed(features, distance)
    return distances(features, fitted_references(Sample(features), count, distance), distance)


def pca(features, count=3):
    return features @ principal_axes(features, count)


def achlioptas(features, seed=0):
    """Entries are +1, 0 and -1 with chances 1/6, 2/3 and 1/6."""
    projection = SparseRandomProjection(3, density=1 / 3, random_state=seed, dense_output=True)
    return projection.fit_transform(features)


def tree_auc(points, labels):
    """Ten-fold ROC AUC of an entropy tree, which stands in for Weka's J48."""
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=10, random_state=0)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    # The tree works in single precision, which far reference points would use up.
    centred = points - points.mean(axis=0)
    return float(cross_val_score(tree, centred, labels, cv=folds, scoring="roc_auc").mean())
