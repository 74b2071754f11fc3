"""Records from Parquet."""

import io
from collections.abc import Iterator
from typing import IO

from arro3.io import read_parquet, write_ndjson

from kref.schemas.errors import KrefError
from kref.stream.files.text import Entries

BATCH_ROWS = 1024


def read_batches(name: str, file: IO[bytes]) -> Iterator[Entries]:
    """A record for each row. Structs, lists and maps nest, and times become ISO 8601."""
    try:
        for batch in read_parquet(file, batch_size=BATCH_ROWS):
            lines = io.BytesIO()
            write_ndjson(batch, lines)
            yield Entries(lines.getvalue().splitlines(), {})
    except Exception as error:  # The library raises no narrower class.
        raise KrefError(
            f"{name} starts as Parquet but cannot be read: {error}. "
            "If it was cut short, copy or export it again."
        ) from None
