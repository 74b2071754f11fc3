"""Points and rejects on their way into files."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from kref.connectors.files.outputs import replacing
from kref.connectors.files.point_table import write_csv, write_parquet
from kref.records.messages import Outlet
from kref.schemas.point import Reject


class FileSink:
    """Writes a JSON line for each point and each reject. Anomalies are among the points."""

    largest = sys.maxsize

    def __init__(self, points: IO[bytes], rejects: IO[bytes] | None) -> None:
        self._files = {"points": points, "rejects": rejects}
        self.first_reject: Reject | None = None

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        """Write at once, so that whoever reads a pipe sees each point as it is made."""
        if outlet == "rejects" and values and not self.first_reject:
            self.first_reject = msgspec.json.decode(values[0], type=Reject)
        if file := self._files.get(outlet):
            file.write(b"\n".join([*values, b""]))
            file.flush()

    def flush(self) -> None:
        """Nothing is ever in flight."""

    def throttle(self) -> None:
        """There are no quotas."""

    def close(self) -> None:
        """The files are their opener's to close."""


@contextmanager
def open_points(place: Path | str) -> Iterator[IO[bytes]]:
    """Takes points as JSON Lines, and leaves them at `place` in the format of its suffix."""
    suffix = Path(str(place).lower().removesuffix(".gz")).suffix
    with replacing(place) as file:
        if suffix not in (".csv", ".tsv", ".parquet"):
            yield file
            return
        # A table needs its columns first, and they are known only after the last point. The spool
        # lies beside the output because the system's temporary folder is often memory.
        beside = Path(place).parent if Path(place).is_file() or not Path(place).exists() else None
        with tempfile.TemporaryFile(dir=beside) as lines:
            yield lines
            if suffix == ".parquet":
                write_parquet(lines, file, beside)
            else:
                write_csv(lines, file, "\t" if suffix == ".tsv" else ",")
