"""Records from Parquet."""

import io
from collections.abc import Iterator
from itertools import repeat
from typing import IO, Any, cast

import msgspec
import numpy as np
from arro3.core import DataType, RecordBatch
from arro3.io import read_parquet, write_ndjson

from kref.formats.screen import are_plain
from kref.formats.text import Entries
from kref.records.scalars import to_cells
from kref.records.tabular import Rows
from kref.schemas.errors import KrefError

BATCH_ROWS = 1024


def read_batches(name: str, file: IO[bytes]) -> Iterator[Entries]:
    """A record for each row. Structs, lists and maps nest, and times become ISO 8601.

    Flat rows are given as columns, and never become JSON.
    """
    file.seek(-4, io.SEEK_END)
    if file.read() != b"PAR1":
        raise _unreadable(name, "its end is missing")
    try:
        for batch in read_parquet(file, batch_size=BATCH_ROWS):
            nested = any(map(DataType.is_nested, batch.schema.types))
            plain = not nested and (columns := _columns(batch)) and are_plain(columns)
            yield Entries(cast(list[bytes], Rows(columns)) if plain else _lines(batch), {})
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in the library's Rust is not an Exception.
        raise _unreadable(name, str(error)) from None


def _columns(batch: RecordBatch) -> dict[str, list[Any]]:
    """Times, decimals and the like are spelt as in a nested file: by Arrow's JSON writer."""
    columns: dict[str, list[Any]] = {}
    for position, (name, array) in enumerate(zip(batch.column_names, batch.columns, strict=True)):
        kind = array.type
        if DataType.is_string(kind) or DataType.is_large_string(kind) or DataType.is_boolean(kind):
            columns[name] = list(array.to_pylist())
        elif DataType.is_integer(kind):
            columns[name] = array.to_pylist() if array.null_count else np.asarray(array).tolist()
        elif DataType.is_float64(kind) and not array.null_count:
            numbers = np.asarray(array)
            finite = np.isfinite(numbers)
            columns[name] = (
                numbers.tolist() if finite.all() else to_cells(np.where(finite, numbers, np.nan))
            )
        else:
            spelt = map(msgspec.json.decode, _lines(batch.select([position])))
            columns[name] = list(map(dict.get, spelt, repeat(name)))
    return columns


def _lines(batch: RecordBatch) -> list[bytes]:
    lines = io.BytesIO()
    write_ndjson(batch, lines)
    return lines.getvalue().splitlines()


def _unreadable(name: str, cause: str) -> KrefError:
    return KrefError(f"{name} starts as Parquet but cannot be read: {cause}. Export it again.")
