"""What sets each cluster apart, in the user's own units. Labels number the clusters from 0."""

import numpy as np

from kref.projection.traits import traits as compared
from kref.records.columns import Columns, Indices
from kref.schemas.incident import Trait

_TRAITS = 3
_FEW_VALUES = 30


def traits(columns: Columns, labels: Indices, cluster: int) -> list[Trait]:
    """The few fields whose median or category tells this cluster from the rest, the best first."""
    found = compared(columns.take(labels == cluster), columns.take(labels != cluster))
    found = [trait for trait in found if trait.inside != trait.outside]
    return [trait for trait in found[:_TRAITS] if trait.separation > found[0].separation / 2]


def deciding_fields(columns: Columns, labels: Indices) -> list[str]:
    """Fields of few values that all but fix the cluster by themselves, as a class column does."""
    names = []
    for name, values in zip(
        columns.numeric + columns.nominal, [*columns.numbers.T, *columns.codes.T], strict=True
    ):
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) <= min(_FEW_VALUES, len(labels) / 5):
            table = np.zeros((len(distinct), labels.max() + 1))
            np.add.at(table, (codes, labels), 1)
            if (table.max(axis=1).sum() - np.bincount(labels).max()) >= 0.98 * (labels > 0).sum():
                names.append(name)
    return names
