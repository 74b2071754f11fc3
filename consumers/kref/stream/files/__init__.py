"""Files in and out: JSON Lines, JSON arrays, tables and Parquet."""

from kref.stream.files.reader import Reader, read_runs

__all__ = ["Reader", "read_runs"]
