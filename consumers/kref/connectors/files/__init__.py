"""Files in and out: JSON Lines, JSON arrays, tables and Parquet."""

from kref.connectors.files.outputs import refuse_overwrites, replacing
from kref.connectors.files.reader import Reader, read_parts
from kref.connectors.files.sink import FileSink, open_points

__all__ = ["FileSink", "Reader", "open_points", "read_parts", "refuse_overwrites", "replacing"]
