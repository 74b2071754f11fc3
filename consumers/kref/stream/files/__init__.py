"""Files in and out: JSON Lines, JSON arrays, tables and Parquet."""

from kref.stream.files.outputs import refuse_overwrites, replacing
from kref.stream.files.reader import Reader, read_runs
from kref.stream.files.sink import FileSink, open_points

__all__ = ["FileSink", "Reader", "open_points", "read_runs", "refuse_overwrites", "replacing"]
