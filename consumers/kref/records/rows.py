"""Finds the distinct rows of a table of whole numbers, without sorting the rows themselves."""

from collections.abc import Iterable

import numpy as np

from kref.records.columns import Indices


def distinct_rows(columns: Iterable[Indices]) -> tuple[Indices, Indices]:
    """A row for each distinct combination, in ascending order, and each row's combination."""
    keys, size = np.zeros(1, np.intp), 1
    for column in columns:
        low = int(column.min())
        span = int(column.max()) - low + 1
        if size * span >= 2**63:
            distinct, keys = np.unique(keys, return_inverse=True)
            size = len(distinct)
        keys, size = keys * span + (column - low), size * span
    distinct, combinations = np.unique(keys, return_inverse=True)
    rows = np.empty(len(distinct), np.intp)
    rows[combinations] = np.arange(len(keys))
    return rows, combinations
