"""Records from Parquet."""

import io
from collections.abc import Iterator
from typing import IO

from arro3.io import read_parquet, write_ndjson

from kref.formats.text import Entries
from kref.schemas.errors import KrefError

BATCH_ROWS = 1024


def read_batches(name: str, file: IO[bytes]) -> Iterator[Entries]:
    """A record for each row. Structs, lists and maps nest, and times become ISO 8601."""
    file.seek(-4, io.SEEK_END)
    if file.read() != b"PAR1":
        raise _unreadable(name, "its end is missing")
    try:
        for batch in read_parquet(file, batch_size=BATCH_ROWS):
            lines = io.BytesIO()
            write_ndjson(batch, lines)
            yield Entries(lines.getvalue().splitlines(), {})
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in the library's Rust is not an Exception.
        raise _unreadable(name, str(error)) from None


def _unreadable(name: str, cause: str) -> KrefError:
    return KrefError(f"{name} starts as Parquet but cannot be read: {cause}. Export it again.")
