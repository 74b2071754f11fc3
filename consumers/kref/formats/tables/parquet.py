"""Records from Parquet."""

import io
from collections.abc import Iterator
from functools import cache
from itertools import repeat
from typing import IO, Any, cast

import msgspec
import numpy as np
from arro3.core import Array, DataType, RecordBatch
from arro3.io import read_parquet, write_ndjson

from kref.formats.arrow import to_tree
from kref.formats.text import Entries
from kref.formats.trees import to_rows
from kref.records.tabular import Column
from kref.schemas.errors import KrefError

BATCH_ROWS = 4000
_SPELT = 8
"""Rows become JSON so many at a time."""
_NARROW = 50
"""A batch of a table with more columns than this has a quarter of the rows."""


def read_batches(name: str, file: IO[bytes]) -> Iterator[Entries]:
    """A record for each row. Structs, lists and maps nest, and times become ISO 8601."""
    file.seek(-4, io.SEEK_END)
    if file.read() != b"PAR1":
        raise _unreadable(name, "its end is missing")
    try:
        kinds = read_parquet(file).schema.types
        narrow = len(kinds) <= _NARROW and not any(map(DataType.is_nested, kinds))
        for batch in read_parquet(file, batch_size=BATCH_ROWS if narrow else BATCH_ROWS // 4):
            yield Entries(_values(batch), {})
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in the library's Rust is not an Exception.
        raise _unreadable(name, str(error)) from None


def _values(batch: RecordBatch) -> list[bytes]:
    @cache
    def some_lines(start: int) -> list[bytes]:
        return _lines(batch.slice(start, min(_SPELT, batch.num_rows - start)))

    def line(row: int) -> bytes:
        return some_lines(row - row % _SPELT)[row % _SPELT]

    rows = to_rows(to_tree(batch, _spelt), list(range(batch.num_rows)), line)
    return cast(list[bytes], rows or _lines(batch))


def _spelt(array: Array) -> Column:
    """Times, decimals and the like, as Arrow's JSON writer has them."""
    if DataType.is_float32(array.type):  # By its shortest digits, so that 0.1 stays 0.1.
        return np.asarray(array.cast(DataType.string()).cast(DataType.float64()))
    lines = _lines(RecordBatch.from_pydict({"": array}))
    records: list[Any] = msgspec.json.decode(b"[%b]" % b",".join(lines))
    return list(map(dict.get, records, repeat("")))


def _lines(batch: RecordBatch) -> list[bytes]:
    lines = io.BytesIO()
    write_ndjson(batch, lines)
    return lines.getvalue().splitlines()


def _unreadable(name: str, cause: str) -> KrefError:
    return KrefError(f"{name} starts as Parquet but cannot be read: {cause}. Export it again.")
