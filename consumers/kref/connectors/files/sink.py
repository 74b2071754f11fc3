"""Points and rejects on their way into files."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from kref.connectors.files.outputs import replacing
from kref.records.messages import Outlet
from kref.records.points import Points
from kref.schemas.point import Reject

Write = Callable[[Any], None]
"""Takes a batch's `Points`."""


class FileSink:
    """Hands points on, and writes a JSON line for each reject. Anomalies are among the points."""

    largest = sys.maxsize

    def __init__(self, points: Write, rejects: IO[bytes] | None) -> None:
        self._writers = {"points": points}
        if rejects:
            self._writers["rejects"] = partial(_write_lines, rejects)
        self.first_reject: Reject | None = None

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        if outlet == "rejects" and values and not self.first_reject:
            self.first_reject = msgspec.json.decode(values[0], type=Reject)
        if write := self._writers.get(outlet):
            write(values)

    def flush(self) -> None:
        """Nothing is ever in flight."""

    def throttle(self) -> None:
        """There are no quotas."""

    def close(self) -> None:
        """The files are their opener's to close."""


@contextmanager
def open_points(place: Path | str) -> Iterator[Write]:
    """Takes points, and leaves them at `place` in the format of its suffix."""
    suffix = Path(str(place).lower().removesuffix(".gz")).suffix
    with replacing(place) as file:
        if suffix not in (".csv", ".tsv", ".parquet"):
            yield partial(_write_lines, file)
            return
        from kref.connectors.files.point_table import PointTable

        # The spool lies beside the output because the system's temporary folder is often memory.
        beside = Path(place).parent if Path(place).is_file() or not Path(place).exists() else None
        with tempfile.TemporaryFile(dir=beside) as spool:
            yield (table := PointTable(spool)).add
            if suffix == ".parquet":
                table.write_parquet(file)
            else:
                table.write_csv(file, "\t" if suffix == ".tsv" else ",")


def _write_lines(file: IO[bytes], lines: Sequence[bytes]) -> None:
    """At once, so that whoever reads a pipe sees each point as it is made."""
    file.write(lines.json_lines() if isinstance(lines, Points) else b"\n".join([*lines, b""]))
    file.flush()
