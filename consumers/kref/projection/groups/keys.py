"""Which group each record of a batch is in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kref.records.columns import Columns, Indices
from kref.schemas.groups import Key


class Keys(NamedTuple):
    """The groups of one batch. Their order means nothing, and each of them occurs."""

    rows: Indices
    """By record: a position in `keys`."""
    keys: list[Key]


def group_keys(columns: Columns, names: Sequence[str]) -> Keys:
    """Group records by these nominal fields. With no fields, all are in the one group `()`."""
    chosen = columns.select((), tuple(names))
    rows = combine(np.zeros(len(columns), np.intp), *chosen.codes.T)
    first = np.zeros(rows.max(initial=-1) + 1, np.intp)
    first[rows] = np.arange(len(rows))
    values = [
        map([*categories, None].__getitem__, codes[first].tolist())
        for codes, categories in zip(chosen.codes.T, chosen.categories, strict=True)
    ]
    return Keys(rows, list(zip(*values, strict=True)) if values else [()] * len(first))


def combine(labels: Indices, *others: Indices) -> Indices:
    """Number the combinations that occur from 0, in sorted order. Labels may be −1 or more."""
    combined = _renumber(labels + 1)
    for other in others:
        combined = _renumber(combined * (other.max(initial=0) + 2) + other + 1)
    return combined


def _renumber(labels: Indices) -> Indices:
    if labels.max(initial=0) > 8 * len(labels):
        return np.unique(labels, return_inverse=True)[1]
    ranks: Indices = np.cumsum(np.bincount(labels) > 0) - 1
    return ranks[labels]
