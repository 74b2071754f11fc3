"""A batch's points as columns, which become JSON only for whoever wants that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, overload

import msgspec
import numpy as np

from kref.records.batch import pick
from kref.records.columns import Indices
from kref.records.tabular import joined
from kref.schemas.point import Point

_encoder = msgspec.json.Encoder()


@dataclass(frozen=True, eq=False)
class Points(Sequence[bytes]):
    """It reads as a line of JSON for each point."""

    columns: Mapping[str, Any] = field(default_factory=dict)
    """By `Point`'s field: a sequence or an array, with a row for each point; or None throughout."""

    def __len__(self) -> int:
        return len(self.columns.get("id", ()))

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._lines)

    @overload
    def __getitem__(self, at: int) -> bytes: ...
    @overload
    def __getitem__(self, at: slice) -> list[bytes]: ...
    def __getitem__(self, at: int | slice) -> bytes | list[bytes]:
        return self._lines[at]

    @classmethod
    def stacked(cls, parts: Sequence["Points"]) -> "Points":
        """Those of one frame, end to end."""
        if len(parts := [part for part in parts if part]) < 2:
            return parts[0] if parts else cls()
        return cls({name: _stacked(parts, name) for name in parts[0].columns})

    def leading_fields(self) -> list[str | None]:
        """By point: the field of its first reason."""
        return [why and why[0].field for why in self.columns.get("why") or [None] * len(self)]

    def take(self, rows: Indices) -> "Points":
        """Those at these ascending, distinct rows."""
        if len(rows) == len(self):
            return self
        return Points({name: _some(column, rows) for name, column in self.columns.items()})

    def json_lines(self) -> bytes:
        return _encoder.encode_lines(self._structs())

    def forget_lines(self) -> None:
        """Free their JSON, which is made again if it is wanted."""
        vars(self).pop("_lines", None)

    def structs(self) -> list[Point]:
        listed = {
            n: c.tolist() if isinstance(c, np.ndarray) else c for n, c in self.columns.items()
        }
        return list(Points(listed)._structs())

    @cached_property
    def _lines(self) -> list[bytes]:
        # Each point is built, encoded and freed in turn, and so stays in cache.
        return list(map(_encoder.encode, self._structs()))

    def _structs(self) -> Iterable[Point]:
        columns = list(map(self.columns.get, Point.__struct_fields__))
        while columns and columns[-1] is None:
            columns.pop()
        return map(Point, *map(_values, columns)) if self else ()


def _stacked(parts: Sequence[Points], name: str) -> Any:
    if isinstance(parts[0].columns[name], np.ndarray):
        return np.concatenate([part.columns[name] for part in parts])
    return joined(part.columns[name] or [None] * len(part) for part in parts)


def _some(column: Any, rows: Indices) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else column and pick(column, rows)


def _values(column: Any) -> Iterable[Any]:
    if not isinstance(column, np.ndarray):
        return column or repeat(None)
    flat = iter(column.ravel().data)
    return flat if column.ndim == 1 else zip(*[flat] * column.shape[1], strict=True)
