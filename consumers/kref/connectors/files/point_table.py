"""Points as the rows of a table, for CSV and Parquet."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from kref.schemas.point import Point, Reason

Cell = str | float | int | bool | None

_decode = msgspec.json.Decoder(Point).decode
_FORMULA = re.compile(r"(?![-+][0-9]*\.?[0-9]*\Z)[\s\x00]*[-+=@]|[\t\r]")


def write_csv(points: IO[bytes], file: IO[bytes], separator: str) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = _Table(points)
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(table.types)
    worded = [at for at, kind in enumerate(table.types.values()) if kind in (str, bool)]
    for row in table.rows():
        for at in worded:
            cell = row[at]
            if isinstance(cell, bool):
                row[at] = "true" if cell else "false"
            elif isinstance(cell, str) and _FORMULA.match(cell):
                row[at] = f"'{cell}"
        writer.writerow(row)
    text.detach()


def write_parquet(points: IO[bytes], file: IO[bytes], spool: Path | None) -> None:
    """The same columns as CSV has, with types."""
    import arro3.io
    from arro3.core import DataType, Field, Schema

    table = _Table(points)
    arrow = {
        str: DataType.string,
        float: DataType.float64,
        int: DataType.int64,
        bool: DataType.bool,
    }
    schema = Schema([Field(name, arrow[kind]()) for name, kind in table.types.items()])
    with tempfile.TemporaryFile(dir=spool) as lines:
        for row in table.rows():
            lines.write(msgspec.json.encode(dict(zip(table.types, row, strict=True))) + b"\n")
        lines.seek(0)
        batches = arro3.io.read_json(lines, schema)
        arro3.io.write_parquet(batches, file, compression="snappy", max_row_group_size=65_536)


class _Table:
    """The columns that some point has a value for. It reads the JSON Lines in `points` twice."""

    def __init__(self, points: IO[bytes]) -> None:
        self._lines = points
        self._timed, self._distances, self._features = False, 0, 0
        self._kept: dict[str, type] = {}
        self._entities: dict[str, str] = {}
        for point in self._points():
            self._entities |= point.entity or {}
            self._timed |= point.ts is not None
            self._distances = max(self._distances, len(point.kref))
            self._features = max(self._features, len(point.features or ()))
            for name, value in (point.keep or {}).items():
                if value is not None:
                    self._kept[name] = _common_type(self._kept.get(name), value)
        self.types: dict[str, type] = {
            "id": str,
            **({"ts": int} if self._timed else {}),
            "frame": str,
            **{f"kref_{at + 1}": float for at in range(self._distances)},
            **dict.fromkeys(("hov3_x", "hov3_y", "score"), float),
            "anomaly": bool,
            "why": str,
            "missing": str,
            **{f"keep.{name}": kind for name, kind in self._kept.items()},
            **{f"feature_{at + 1}": float for at in range(self._features)},
            **{f"entity.{name}": str for name in self._entities},
        }

    def rows(self) -> Iterator[list[Cell]]:
        for point in self._points():
            kept = point.keep or {}
            yield [
                point.id,
                *([point.ts] if self._timed else []),
                point.frame,
                *_padded(point.kref, self._distances),
                *point.hov3,
                point.score,
                point.anomaly,
                "; ".join(map(_explained, point.why)) if point.why else None,
                "; ".join(point.missing) if point.missing else None,
                *(_cell(kept.get(name), kind) for name, kind in self._kept.items()),
                *_padded(point.features or [], self._features),
                *map((point.entity or {}).get, self._entities),
            ]

    def _points(self) -> Iterator[Point]:
        self._lines.seek(0)
        return map(_decode, self._lines)


def _common_type(so_far: type | None, value: object) -> type:
    huge = isinstance(value, int) and abs(value) >= 2**63
    kind = type(value) if isinstance(value, int | float) and not huge else str
    if so_far in (None, kind):
        return kind
    return float if {so_far, kind} == {int, float} else str


def _cell(value: Any, kind: type) -> Cell:
    plain = value is None or kind is not str or isinstance(value, str)
    cell: Cell = value if plain else msgspec.json.encode(value).decode()
    return cell


def _padded(numbers: list[float], length: int) -> list[Cell]:
    return [*numbers, *[None] * (length - len(numbers))]


def _explained(reason: Reason) -> str:
    """As in `ms = 900 (usually 21 to 79)`."""

    def shown(value: float | str | None) -> str:
        return "missing" if value is None else value if isinstance(value, str) else f"{value:.12g}"

    joint = ", " if any(isinstance(value, str) for value in reason.usual) else " to "
    usual = f" (usually {joint.join(map(shown, reason.usual))})" if reason.usual else ""
    if usual and reason.given:
        usual = f"{usual[:-1]} given {', '.join(reason.given)})"
    return f"{reason.field} = {shown(reason.value)}{usual}"
