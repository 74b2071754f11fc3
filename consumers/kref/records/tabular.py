"""Records that a reader already has as columns, in the place of a batch's messages."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import call, iadd
from typing import Any, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from kref.records.columns import MISSING
from kref.records.scalars import Coded, to_cells

T = TypeVar("T")
Column = list[Any] | Coded | NDArray[Any]
"""JSON's scalars; texts; or an array of integers or of finite floats, with NaN for null."""


@dataclass(frozen=True, eq=False)
class Rows(Sequence[bytes]):
    """The columns go straight into cells. A row becomes JSON only for whoever asks for its bytes.

    Both ways must give the same record.
    """

    columns: Mapping[str, Column]
    """By path."""
    sources: list[Any]
    readers: list[Callable[[Any], bytes]]
    """By row: what turns its source into JSON."""

    def __len__(self) -> int:
        return len(self.sources)

    def column(self, path: str) -> Column:
        return self.columns[path] if path in self.columns else np.full(len(self), np.nan)

    def __iter__(self) -> Iterator[bytes]:
        return map(call, self.readers, self.sources)

    @overload
    def __getitem__(self, at: int) -> bytes: ...
    @overload
    def __getitem__(self, at: slice) -> "Rows": ...
    def __getitem__(self, at: int | slice) -> "bytes | Rows":
        if not isinstance(at, slice):
            return self.readers[at](self.sources[at])
        columns = {path: column[at] for path, column in self.columns.items()}
        return Rows(columns, self.sources[at], self.readers[at])


def as_list(column: Column) -> list[Any]:
    if isinstance(column, list):
        return column
    if isinstance(column, np.ndarray) and np.count_nonzero(np.isnan(column)):
        return to_cells(column)
    return cast(list[Any], column.tolist())


def joined(parts: Iterable[Iterable[T]]) -> list[T]:
    """End to end."""
    return reduce(iadd, parts, [])


def joined_values(parts: Sequence[Sequence[bytes | None]]) -> Sequence[bytes | None]:
    """Messages end to end. Rows stay rows."""
    if len(parts) == 1:
        return parts[0]
    tables = [part for part in parts if isinstance(part, Rows)]
    if len(tables) < len(parts) or not tables:
        return joined(parts)
    paths = dict.fromkeys(joined(table.columns for table in tables))
    return Rows(
        {path: _stacked([table.column(path) for table in tables]) for path in paths},
        joined(table.sources for table in tables),
        joined(table.readers for table in tables),
    )


def _stacked(parts: list[Column]) -> Column:
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    if len(coded := [part for part in parts if isinstance(part, Coded)]) == len(parts):
        if all(part.texts is coded[0].texts for part in coded):
            return Coded(np.concatenate([part.codes for part in coded]), coded[0].texts)
        firsts = accumulate((len(part.texts) for part in coded), initial=0)
        codes = (p.codes + n * (p.codes != MISSING) for p, n in zip(coded, firsts, strict=False))
        return Coded(np.concatenate(list(codes)), joined(part.texts for part in coded))
    return joined(map(as_list, parts))
