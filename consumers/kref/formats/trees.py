"""Nested columns as rows that need not pass through JSON, where they surely mean the same."""

from collections.abc import Callable, Container, Iterator
from typing import Any, TypeAlias

import numpy as np

from kref.formats.envelopes import may_be_envelope
from kref.formats.lines import may_have_fields
from kref.formats.wrappers import LINE_KEYS, is_type
from kref.records.columns import MISSING, Mask
from kref.records.scalars import Coded
from kref.records.tabular import Column, Rows, as_list

Tree: TypeAlias = dict[str, "Column | Tree"]
"""By key: a column of scalars, or the fields of a nested object."""

DEEPEST, MOST_COLUMNS = 8, 4096
"""A schema that is past these is no table."""


def to_rows(
    tree: Tree | None,
    sources: list[Any],
    read: Callable[[Any], bytes],
    numeric: Container[str] = (),
) -> Rows | None:
    """None unless every row is no more than it seems. `read` gives a source's JSON.

    The `numeric` columns are known to hold no text.
    """
    if not tree or may_be_envelope(tree):
        return None
    if not _is_plain({key: column for key, column in tree.items() if key not in numeric}, 0):
        return None
    leaves = list(_leaves(tree, ""))
    columns = {path: _finite(column) for path, column in leaves}
    return Rows(columns, sources, [read] * len(sources)) if len(columns) == len(leaves) else None


def with_gaps(values: Column | Tree, present: Mask) -> Column | Tree:
    """The values in the rows that are `present`, and null in the others."""
    if isinstance(values, dict):
        return {key: with_gaps(inner, present) for key, inner in values.items()}
    if isinstance(values, Coded):
        codes = np.full(len(present), MISSING)
        codes[present] = values.codes
        return Coded(codes, values.texts)
    if isinstance(values, np.ndarray) and values.dtype == np.float64:
        numbers = np.full(len(present), np.nan)
        numbers[present] = values
        return numbers
    cells = np.full(len(present), None, object)
    cells[present] = np.array(as_list(values), object)
    return list(cells.tolist())


def _is_plain(tree: Tree, depth: int) -> bool:
    for key, column in tree.items():
        if depth and is_type(key):
            return False
        if isinstance(column, dict):
            if depth >= DEEPEST or not _is_plain(column, depth + 1):
                return False
        elif texts := _texts(column):
            lines = not depth and key in LINE_KEYS and any(map(may_have_fields, set(texts)))
            if lines or key == "data" or "{" in "".join(texts):
                return False
    return True


def _texts(column: Column) -> list[str]:
    if not isinstance(column, list):
        return list(filter(None, column.texts)) if isinstance(column, Coded) else []
    kinds = set(map(type, column))
    if kinds == {str} or str not in kinds:
        return column if str in kinds else []
    return [value for value in column if type(value) is str]


def _leaves(tree: Tree, prefix: str) -> Iterator[tuple[str, Column]]:
    for key, column in tree.items():
        if isinstance(column, dict):
            yield from _leaves(column, f"{prefix}{key}.")
        else:
            yield prefix + key, column


def _finite(column: Column) -> Column:
    """JSON has no infinity."""
    if not isinstance(column, np.ndarray) or not np.isinf(column).any():
        return column
    return np.where(np.isinf(column), np.nan, column)
