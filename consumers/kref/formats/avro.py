"""Avro bodies as JSON. Each is read with its writer's schema, so schemas may evolve freely."""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import fastavro
import msgspec
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException, UnknownType

from kref.formats.json_text import too_deep, too_many_values
from kref.formats.logical import CONVERTER, converter
from kref.formats.trees import Tree

_READS_A_VALUE = 16
"""A map entry that holds a nullable string takes about seven reads, and a long up to ten."""

_READERS: Any = LOGICAL_READERS
for _type in ("int", "long", "bytes", "fixed", "record"):
    _READERS[f"{_type}-{CONVERTER}"] = lambda value, schema, _: schema[CONVERTER](value)


class AvroReader:
    """Raises `ValueError` for a schema that it cannot use."""

    def __init__(self, schema: str, imports: Sequence[str], most_values: int) -> None:
        named: dict[str, Any] = {}
        try:
            for text in (*imports, schema):
                self._schema = fastavro.parse_schema(_prepared(json.loads(text)), named)
                _check_arrays(self._schema, named)
        except (SchemaParseException, UnknownType, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"it is not valid Avro ({type(error).__name__}: {error})") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        self.read_many: Callable[[Sequence[bytes]], Tree | None] = lambda _: None
        """Bodies as columns, if the `fast` extra is there, the schema suits and all are sound."""
        with suppress(ImportError, ValueError):
            from kref.formats.avro_columns import AvroColumns

            self.read_many = AvroColumns(self._schema, named).read
        if not isinstance(self._schema, dict):
            # Only a dict can carry the named types. The field adds nothing to the encoding.
            fields = [{"name": "_", "type": self._schema}]
            self._schema = {
                "type": "record",
                "name": "_",
                "fields": fields,
                "logicalType": CONVERTER,
            }
            self._schema[CONVERTER] = lambda record: record["_"]
        self._schema = {**self._schema, "__fastavro_parsed": True, "__named_schemas": named}
        self._most_values = most_values

    def read(self, body: bytes) -> bytes:
        most = self._most_values
        stream = io.BytesIO(body) if len(body) < most * _READS_A_VALUE else _Metered(body, most)
        try:
            text = msgspec.json.encode(fastavro.schemaless_reader(stream, self._schema))
        except RecursionError:
            raise too_deep() from None
        except (ValueError, EOFError, LookupError, OverflowError, TypeError, MemoryError):
            raise ValueError("Avro that is damaged or breaks off") from None
        if stream.tell() < len(body):
            raise ValueError(f"{len(body) - stream.tell():,} bytes left over after its Avro")
        return text


class _Metered(io.BytesIO):
    """Stops a large body of tiny values before they fill the memory."""

    def __init__(self, body: bytes, most_values: int) -> None:
        super().__init__(body)
        self._most_values = most_values
        self._reads_left = most_values * _READS_A_VALUE

    def read(self, size: int | None = -1) -> bytes:
        self._reads_left -= 1
        if self._reads_left < 0:
            raise too_many_values(self._most_values)
        return super().read(size)


def _prepared(schema: Any) -> Any:
    """The schema with our converters, and without the defaults that only a reader schema needs."""
    if isinstance(schema, list):
        return list(map(_prepared, schema))
    if not isinstance(schema, dict):
        return schema
    prepared = {key: value for key, value in schema.items() if key not in ("default", CONVERTER)}
    for key in {"type", "items", "values", "fields"}.intersection(prepared):
        prepared[key] = _prepared(prepared[key])
    convert = converter(prepared.pop("logicalType", None), schema.get("scale", 0))
    name = schema.get("connect.name")
    if not convert and str(name).startswith("io.debezium."):
        convert = converter(name, 0)
    return {**prepared, "logicalType": CONVERTER, CONVERTER: convert} if convert else prepared


def _check_arrays(schema: Any, named: dict[str, Any]) -> None:
    if isinstance(schema, list):
        for each in schema:
            _check_arrays(each, named)
    elif isinstance(schema, dict):
        if "items" in schema and _takes_no_bytes(schema["items"], named):
            raise ValueError("it has an array whose items take no bytes, and so could be endless")
        for key in ("type", "items", "values", "fields"):
            _check_arrays(schema.get(key), named)


def _takes_no_bytes(schema: Any, named: dict[str, Any]) -> bool:
    if isinstance(schema, str):
        schema = named.get(schema, {"type": schema})
    if isinstance(schema, list):
        return False
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"], named) for field in schema["fields"])
    return bool(schema["type"] == "null" or schema.get("size") == 0)
