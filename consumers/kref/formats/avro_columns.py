"""Avro bodies as columns, a batch at a time, by pyruhvro: some thirty times as fast as fastavro.

That library panics on some types, ignores bytes left over and does not check text. So it gets only
records of scalars, an end mark follows each body, and whatever looks wrong is left to fastavro.
"""

import json
import random
import struct
from collections.abc import Sequence
from itertools import count, repeat
from operator import add
from typing import Any

import numpy as np
from arro3.core import Array
from pyruhvro import avro_to_arrow_schema, deserialize_array  # type: ignore[import-untyped]

from kref.formats.arrow import to_tree
from kref.formats.logical import CONVERTER, Convert
from kref.formats.trees import DEEPEST, MOST_COLUMNS, Tree
from kref.records.tabular import Column, as_list

_SCALARS = {"int": "long"} | {t: t for t in ("long", "float", "double", "boolean", "string")}
_END = random.random()


class AvroColumns:
    """Takes a schema that fastavro has parsed, and raises `ValueError` if it does not suit."""

    def __init__(self, schema: Any, named: dict[str, Any]) -> None:
        self._named, self._numbers = named, count()
        self._converters: list[tuple[tuple[str, ...], Convert]] = []
        fields = {"body": self._plain(schema, ("body",)), "end": "double"}
        self._schema = json.dumps(_record("Marked", fields))
        avro_to_arrow_schema(self._schema)

    def read(self, bodies: Sequence[bytes]) -> Tree | None:
        """None unless every one is sound."""
        try:
            marked = list(map(add, bodies, repeat(struct.pack("<d", _END))))
            batch = deserialize_array(marked, self._schema)
            batch.validate(full=True)
        except ValueError:
            return None
        tree: Any = to_tree(batch, _widened)
        if not (tree["end"] == _END).all():
            return None
        for (*outer, key), convert in self._converters:
            fields = tree
            for name in outer:
                fields = fields[name]
            fields[key] = list(map(convert, as_list(fields[key])))
        return tree["body"] if isinstance(tree["body"], dict) else None

    def _plain(self, schema: Any, path: tuple[str, ...]) -> Any:
        """The same encoding, with no references and no logical types."""
        if (number := next(self._numbers)) > MOST_COLUMNS or len(path) > DEEPEST:
            raise ValueError("it is too large")
        if isinstance(schema, list):
            if len(schema) != 2 or "null" not in schema or len(path) == 1:
                raise ValueError("it has a union")
            return [each if each == "null" else self._plain(each, path) for each in schema]
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind, convert = schema["type"], schema.get(CONVERTER)
        if kind == "record" and schema["fields"] and not convert:
            own = {f["name"]: self._plain(f["type"], (*path, f["name"])) for f in schema["fields"]}
            if len(own) == len(schema["fields"]):
                return _record(f"R{number}", own)
        if kind == "enum":
            return {"type": kind, "name": f"E{number}", "symbols": schema["symbols"]}
        if not isinstance(kind, str) or kind not in _SCALARS:
            raise ValueError("it has more than records and scalars")
        if convert and _SCALARS[kind] == "long":
            self._converters.append((path, convert))
        return _SCALARS[kind]


def _record(name: str, types: dict[str, Any]) -> dict[str, Any]:
    fields = [{"name": key, "type": kind} for key, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def _widened(floats: Array) -> Column:
    with np.errstate(invalid="ignore"):
        return np.asarray(floats).astype(np.float64)
