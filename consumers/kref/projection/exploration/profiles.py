"""What sets each cluster apart, in the user's own units. Labels number the clusters from 0."""

from typing import NamedTuple

import numpy as np

from kref.records.columns import MISSING, Columns, Floats, Indices

_TRAITS = 3
_FEW_VALUES = 30


class Trait(NamedTuple):
    """One field, inside a cluster and among all other records."""

    field: str
    category: str | None
    """With a category, the figures are its shares; without, they are medians."""
    inside: float
    outside: float
    strength: float
    """The share of the field's variance that the cluster explains."""


def traits(columns: Columns, labels: Indices, cluster: int) -> list[Trait]:
    """The fields that best tell this cluster from the rest, strongest first."""
    member = labels == cluster
    found = []
    for name, values in zip(columns.numeric, columns.numbers.T, strict=True):
        known = ~np.isnan(values)
        inside, outside = values[member & known], values[~member & known]
        if len(inside) and len(outside):
            # Ranks, so that one wild value can neither make nor hide a difference.
            ranks = np.sort(values[known]).searchsorted(values[known]).astype(float)
            medians = float(np.median(inside)), float(np.median(outside))
            if medians[0] != medians[1]:
                found.append(Trait(name, None, *medians, _explained(ranks, member[known] * 1.0)))
    for name, codes, names in zip(
        columns.nominal, columns.codes.T, columns.categories, strict=True
    ):
        if len(present := codes[member & (codes != MISSING)]):
            code = int(np.bincount(present).argmax())
            has = (codes == code) * 1.0
            shares = float(has[member].mean()), float(has[~member].mean())
            found.append(Trait(name, names[code], *shares, _explained(has, member * 1.0)))
    found.sort(key=lambda trait: -trait.strength)
    return [trait for trait in found[:_TRAITS] if trait.strength > found[0].strength / 4]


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


def _explained(values: Floats, member: Floats) -> float:
    return float(np.corrcoef(values, member)[0, 1] ** 2) if np.ptp(values) else 0.0
