"""Lines of a table as columns, by Arrow's reader, where it surely reads them as kref would."""

import codecs
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from arro3.core import DataType, Field, Schema
from arro3.io import read_csv
from numpy.typing import NDArray

from kref.formats.arrow import to_tree
from kref.formats.tables.column import Column
from kref.formats.trees import Tree
from kref.records.columns import EXACT, Indices, Mask
from kref.records.scalars import Coded
from kref.records.secrets import holds_secrets

Bytes = NDArray[np.uint8]

_QUOTE, _MINUS, _POINT, _ZERO, _NEWLINE = b'"-.0\n'
_STUDIED = 8


def read_regular(lines: list[str], columns: Sequence[Column], separator: str) -> Tree | None:
    """None unless each line has a cell for each column, and quotes hide no separator or quote.

    The lines must be encodable, and none may be blank.
    """
    data = "\n".join([*lines, ""]).encode()
    codes = np.frombuffer(data + b"\0\0", np.uint8)
    if data.startswith(codecs.BOM_UTF8) or not (cells := _cells(codes, separator, len(columns))):
        return None
    # A secret that is a number is only known as one while it is an integer.
    plain = [c.takes_plain_numbers and not holds_secrets(c.name, numbers=True) for c in columns]
    numeric = np.flatnonzero(plain)
    numeric = numeric[_start_as_numbers(codes, *(each.take(numeric, 1) for each in cells))].tolist()
    first = [line.split(separator) for line in lines[:_STUDIED]]
    whole = [at for at in numeric if not any("." in row[at] for row in first)]
    floats = dict.fromkeys(range(len(columns)), DataType.string())
    floats |= dict.fromkeys(numeric, DataType.float64())
    found = _parse(data, separator, floats | dict.fromkeys(whole, DataType.int64()), len(lines))
    found = found or (_parse(data, separator, floats, len(lines)) if whole else None)
    if not found or any(map(_may_be_rounded, found)):
        return None
    return {
        column.name: _read_texts(column, values) if isinstance(values, Coded) else values
        for column, values in zip(columns, found, strict=True)
    }


def _cells(codes: Bytes, separator: str, width: int) -> tuple[Indices, Indices] | None:
    """By row and column: where each cell starts and ends, inside its quotes."""
    breaks = codes == _NEWLINE
    ends = np.flatnonzero((codes == ord(separator)) | breaks)
    if len(ends) != width * np.count_nonzero(breaks) or not breaks[ends[width - 1 :: width]].all():
        return None
    starts = np.concatenate([[0], ends[:-1] + 1])
    if quotes := np.count_nonzero(codes == _QUOTE):
        quoted = (codes[starts] == _QUOTE) & (codes[ends - 1] == _QUOTE) & (ends > starts + 1)
        if quotes != 2 * np.count_nonzero(quoted):
            return None
        starts, ends = starts + quoted, ends - quoted
    return starts.reshape(-1, width), ends.reshape(-1, width)


def _start_as_numbers(codes: Bytes, starts: Indices, ends: Indices) -> Mask:
    """By column. Arrow would also take `007`, `-0` and `inf` for floats."""
    negative = codes.take(starts) == _MINUS
    digits = starts + negative
    first, second = codes.take(digits), codes[1:].take(digits)
    padded = (first == _ZERO) & ((second - _ZERO < 10) | (negative & (second != _POINT)))
    return np.asarray((((first - _ZERO < 10) & ~padded) | (starts == ends)).all(axis=0))


def _parse(data: bytes, separator: str, types: dict[int, DataType], rows: int) -> list[Any] | None:
    schema = Schema([Field(str(at), kind) for at, kind in types.items()])
    with suppress(Exception):  # The library raises nothing more specific.
        [batch] = read_csv(
            io.BytesIO(data), schema, has_header=False, batch_size=rows, delimiter=separator
        )
        return list((to_tree(batch, np.asarray) or {}).values())
    return None


def _may_be_rounded(values: Any) -> bool:
    return getattr(values, "dtype", None) == np.float64 and (np.abs(values) >= EXACT).any()


def _read_texts(column: Column, cells: Coded) -> Coded | list[Any]:
    """Each distinct cell is read once."""
    values = column.values(cells.texts) if cells.texts else []
    coded = Coded(cells.codes, values)
    return coded if {str, type(None)}.issuperset(map(type, values)) else coded.tolist()
