"""Columns from Arrow, whichever reader gave it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from arro3 import compute
from arro3.core import Array, DataType, RecordBatch, dictionary_dictionary, dictionary_indices

from kref.formats.trees import Tree, with_gaps
from kref.records.columns import Mask
from kref.records.scalars import Coded
from kref.records.tabular import Column


def to_tree(batch: Any, spell: Callable[[Array], Column]) -> Tree | None:
    """None if there is a list or a map in it. `spell` reads the types that JSON lacks."""
    try:
        return _fields(batch, spell)
    except _Repeated:
        return None


class _Repeated(Exception):
    pass


def _fields(struct: Any, spell: Callable[[Array], Column]) -> Tree:
    table = RecordBatch.from_arrow(struct)
    columns = zip(table.schema.names, table.columns, strict=True)
    return {name: _column(array, spell) for name, array in columns}


def _column(array: Array, spell: Callable[[Array], Column]) -> Column | Tree:
    kind = array.type
    if array.null_count:
        present = compute.is_not_null(array)
        mask: Mask = np.asarray(present)
        return with_gaps(_column(compute.filter(array, present), spell), mask)
    if DataType.is_struct(kind):
        return _fields(array, spell) if kind.fields else {}
    if DataType.is_nested(kind):
        raise _Repeated
    if DataType.is_float64(kind) or DataType.is_integer(kind):
        return np.asarray(array)
    if DataType.is_boolean(kind):
        return list(np.asarray(array).tolist())
    if DataType.is_dictionary(kind) and kind.value_type:
        return _column(array.cast(kind.value_type), spell)
    if DataType.is_string(kind) or DataType.is_large_string(kind):
        coded = compute.dictionary_encode(array)
        codes = np.asarray(dictionary_indices(coded)).astype(np.intp)
        return Coded(codes, dictionary_dictionary(coded).to_pylist())
    return spell(array)
