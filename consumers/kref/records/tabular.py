"""Records that a reader already has as columns, in the place of a batch's messages."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import msgspec


class Rows(Sequence[bytes]):
    """The columns hold JSON's scalars, and go straight into cells.

    A row becomes JSON only for whoever asks for its bytes, as a reject does.
    """

    def __init__(self, columns: Mapping[str, list[Any]]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @overload
    def __getitem__(self, at: int) -> bytes: ...
    @overload
    def __getitem__(self, at: slice) -> "Rows": ...
    def __getitem__(self, at: int | slice) -> "bytes | Rows":
        picked: dict[str, Any] = {name: column[at] for name, column in self.columns.items()}
        return Rows(picked) if isinstance(at, slice) else msgspec.json.encode(picked)

    def row_after_row(self) -> list[Any]:
        width = len(self.columns)
        values = [None] * (width * len(self))
        for position, column in enumerate(self.columns.values()):
            values[position::width] = column
        return values
