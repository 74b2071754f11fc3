"""Points as the rows of a table, for CSV and Parquet."""

import io
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import IO, Any

import msgspec
import numpy as np
from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema
from arro3.io import write_csv, write_parquet

from kref.records.points import Points
from kref.schemas.point import Reason

_ARROW = {str: DataType.string, float: DataType.float64, int: DataType.int64, bool: DataType.bool}
_ORDER = "id ts frame kref_ hov3_ score anomaly why missing keep. feature_ entity. cluster"
_FORMULA = re.compile(r"(?![-+][0-9]*\.?[0-9]*\Z)[\s\x00]*[-+=@]|[\t\r]")


class PointTable:
    """The columns that some point has a value for. They are known only after the last point, so
    the batches wait in `spool`, a private file."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool, self._batches = spool, 0
        self._types: dict[str, type] = {}

    def add(self, points: Points) -> None:
        columns = dict(_flat(points))
        for name, column in columns.items():
            if kinds := _types_in(name, column):
                kinds.add(self._types.get(name) or min(kinds, key=str))
                mixed = float if kinds == {int, float} else str
                self._types[name] = kinds.pop() if len(kinds) == 1 else mixed
        columns["id"] = " ".join(columns["id"])  # As a list they would cost as much as all else.
        pickle.dump(columns, self._spool, pickle.HIGHEST_PROTOCOL)
        self._batches += 1

    def write_csv(self, file: IO[bytes], separator: str) -> None:
        """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        for number, batch in enumerate(self._arrow(for_csv=True)):
            write_csv(batch, text := io.BytesIO(), header=not number, delimiter=separator)
            file.write(text.getbuffer())

    def write_parquet(self, file: IO[bytes]) -> None:
        schema = Schema([Field(name, _ARROW[kind]()) for name, kind in self._ordered().items()])
        write_parquet(
            RecordBatchReader.from_batches(schema, self._arrow(for_csv=False)),
            file,
            compression="snappy",
            max_row_group_size=65_536,
            dictionary_enabled=False,  # Ids and coordinates never repeat.
            column_dictionary_enabled={
                name: kind is str for name, kind in self._types.items() if name != "id"
            },
        )

    def _ordered(self) -> dict[str, type]:
        types = self._types.items()
        return {n: kind for start in _ORDER.split() for n, kind in types if n.startswith(start)}

    def _arrow(self, *, for_csv: bool) -> Iterator[RecordBatch]:
        self._spool.seek(0)
        for _ in range(self._batches):
            columns, arrays = pickle.load(self._spool), dict[str, Any]()
            columns["id"] = columns["id"].split(" ")
            for name, kind in self._ordered().items():
                if not len(column := columns.get(name, ())):
                    column = [None] * len(columns["id"])
                elif name.startswith("keep.") and (kind is str or for_csv):
                    column = [_spelt(value, for_csv and kind is str) for value in column]
                    kind = str
                elif for_csv and kind is str and name not in ("id", "frame"):
                    guarded = {text: _guarded(text) for text in set(column)}
                    column = list(map(guarded.get, column))
                plain = isinstance(column, list)
                arrays[name] = Array(column, _ARROW[kind]()) if plain else Array.from_numpy(column)
            yield RecordBatch.from_pydict(arrays)


def _flat(points: Points) -> Iterator[tuple[str, Any]]:
    column = points.columns.get
    for name in "id", "ts", "frame", "cluster":
        if (values := column(name)) and (values[0] or values.count(None) < len(values)):
            yield name, list(values)
    for name in "score", "anomaly":
        yield name, column(name)
    for name, prefix in ("kref", "kref"), ("hov3", "hov3"), ("features", "feature"):
        if (matrix := column(name)) is not None:
            suffixes = "xy" if name == "hov3" else range(1, matrix.shape[1] + 1)
            yield from zip((f"{prefix}_{each}" for each in suffixes), matrix.T.copy(), strict=True)
    yield "why", [why and "; ".join(map(_explained, why)) for why in column("why") or ()]
    yield "missing", [names and "; ".join(names) for names in column("missing") or ()]
    for name in "keep", "entity":
        objects = [each or {} for each in column(name) or ()]
        for key in _keys(objects):
            yield f"{name}.{key}", list(map(dict.get, objects, repeat(key)))


def _keys(objects: Sequence[dict[str, Any]]) -> Iterable[str]:
    return {key: None for keys in dict.fromkeys(map(tuple, objects)) for key in keys}


def _types_in(name: str, column: Any) -> set[type]:
    if isinstance(column, np.ndarray):
        return {bool if column.dtype == bool else float}
    if name in ("id", "frame", "why", "missing"):
        return {str}
    kinds = set(map(type, column)) - {type(None)}
    if int in kinds and any(abs(value) >= 2**63 for value in column if type(value) is int):
        return {str}
    return {kind if kind in _ARROW else str for kind in kinds}


def _spelt(value: Any, guarded: bool) -> str | None:
    if value is not None and not isinstance(value, str):
        value = msgspec.json.encode(value).decode()
    return _guarded(value) if guarded else value


def _guarded(text: str | None) -> str | None:
    return f"'{text}" if text and _FORMULA.match(text) else text


def _explained(reason: Reason) -> str:
    """As in `ms = 900 (usually 21 to 79)`."""

    def shown(value: float | str | None) -> str:
        return "missing" if value is None else value if isinstance(value, str) else f"{value:.12g}"

    joint = ", " if any(isinstance(value, str) for value in reason.usual) else " to "
    usual = f" (usually {joint.join(map(shown, reason.usual))})" if reason.usual else ""
    if usual and reason.given:
        usual = f"{usual[:-1]} given {', '.join(reason.given)})"
    return f"{reason.field} = {shown(reason.value)}{usual}"
