"""Reads each message with the schema that its header names."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise, repeat
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from kref.connectors.registry.client import Declined, NotRegistered, Registry, Schema
from kref.connectors.registry.protoc import compile_schema
from kref.formats.avro import AvroReader
from kref.formats.json_text import Refused
from kref.formats.protobuf import ProtobufReader
from kref.formats.trees import DEEPEST, Tree, to_rows
from kref.formats.wire import header_of, schema_id
from kref.records.messages import PartitionBatch
from kref.records.tabular import Rows, joined
from kref.schemas.settings import Settings

T = TypeVar("T")
SchemaKey = tuple[str, bytes]
"""A subject and a header. One id names different schemas in different contexts."""

MOST_REMEMBERED = 1024
REFUSAL_SECONDS = 30.0
"""How long a schema that could not be had is not asked for again."""
REPLICATION_SECONDS = 1.0
"""The time that a new schema is given to reach the registry's other nodes."""
DECLINED_SECONDS = 60.0
"""How long the stream waits for one schema while the registry serves others."""
_BETWEEN_PAUSES = 10
"""Junk names new ids without end, so at most one part in so many of the time goes on waiting."""
_MOST_GROWTH = 8
"""How many characters of JSON a byte may come to, besides the names."""
_FEWEST_ROWS = 16
"""Fewer messages are quicker one by one than as columns."""


class Reader(NamedTuple):
    one: Callable[[bytes], bytes]
    """From a message's body to JSON. It raises `Refused`, or `ValueError` for a damaged body."""
    many: Callable[[Sequence[bytes]], Tree | None] = lambda _: None
    """From bodies to columns, if it can."""


class Deserialiser:
    """A reader for each schema met. Schemas never change, so known ones outlast an outage."""

    def __init__(self, settings: Settings) -> None:
        self._registry, self._settings = Registry(settings), settings
        self._readers: dict[SchemaKey, Reader] = {}
        self._refusals: dict[SchemaKey, tuple[float, str]] = {}
        self._declined_since: dict[SchemaKey, float] = {}
        self._next_pause = 0.0

    def read(self, parts: Sequence[PartitionBatch]) -> list[PartitionBatch]:
        """The same messages as JSON or rows. `Unavailable` if a schema cannot be had just now."""
        subjects, faulty = set(map(_subject, parts)), any(part.faults for part in parts)
        values = joined(part.values for part in parts) if len(subjects) == 1 and not faulty else []
        if values and (rows := self._rows(subjects.pop(), values)):
            ends = pairwise(accumulate((len(part.values) for part in parts), initial=0))
            return [
                replace(part, values=rows[start:end], originals=_originals(part))
                for part, (start, end) in zip(parts, ends, strict=True)
            ]
        if len(parts) > 1:  # Each may still be of one schema.
            return joined(self.read([part]) for part in parts)
        return list(map(self._one_by_one, parts))

    def _one_by_one(self, part: PartitionBatch) -> PartitionBatch:
        largest, subject = self._settings.max_message_bytes, _subject(part)
        headers = [header_of(v) if v and len(v) <= largest else b"" for v in part.values]
        if not any(headers):
            return part
        found = self._look_up([(subject, header) for header in set(headers) - {b""}])
        values, faults = list(part.values), dict(part.faults)
        for position, (header, value) in enumerate(zip(headers, part.values, strict=True)):
            if not (header and value):
                continue
            try:
                if isinstance(reader := found[subject, header], str):
                    raise Refused(reader)
                values[position] = reader.one(value[len(header) :])
            except Refused as refusal:
                faults[position] = str(refusal)
            except ValueError as error:
                faults[position] = (
                    f"expected a message written with schema {schema_id(header)}, got {error}; "
                    "check that its producer uses the same registry"
                )
        return replace(part, values=values, faults=faults, originals=_originals(part))

    def close(self) -> None:
        self._registry.close()

    def _rows(self, subject: str, values: Sequence[Any]) -> Rows | None:
        """Messages of one schema as columns, if they are well within the limits."""
        if len(values) < _FEWEST_ROWS or not all(values) or not (header := header_of(values[0])):
            return None
        room = self._settings.max_message_bytes - _MOST_GROWTH * max(map(len, values))
        if room < 0 or not all(map(bytes.startswith, values, repeat(header))):
            return None
        if isinstance(reader := self._look_up([(subject, header)])[subject, header], str):
            return None
        bodies = list(map(itemgetter(slice(len(header), None)), values))
        rows = to_rows(reader.many(bodies), bodies, reader.one)
        if rows and DEEPEST * len(rows.columns) <= self._settings.max_record_values:
            return rows if 2 * len(rows[0]) <= room else None
        return None

    def _look_up(self, keys: Collection[SchemaKey]) -> dict[SchemaKey, Reader | str]:
        """For each key a reader, or the reason why its messages are rejected."""
        found: dict[SchemaKey, Reader | str] = {}
        failures: dict[SchemaKey, Exception] = {}
        for key in keys:
            until, reason = self._refusals.get(key, (0.0, ""))
            try:
                found[key] = reason if time.monotonic() < until else self._reader(key)
            except (NotRegistered, Declined, ValueError) as failure:
                failures[key] = failure
        unknown = [key for key, failure in failures.items() if isinstance(failure, NotRegistered)]
        if unknown and time.monotonic() >= self._next_pause:
            time.sleep(REPLICATION_SECONDS)
            self._next_pause = time.monotonic() + _BETWEEN_PAUSES * REPLICATION_SECONDS
            return self._look_up(keys)
        for key, error in failures.items():
            found[key] = reason = self._refusal(key, error)
            _remember(self._refusals, key, (time.monotonic() + REFUSAL_SECONDS, reason))
        return found

    def _refusal(self, key: SchemaKey, failure: Exception) -> str:
        wanted = schema_id(key[1])
        if isinstance(failure, NotRegistered):
            return (
                f"expected schema {wanted} in the Schema Registry, which has nothing at {failure}; "
                "check that --registry is the one that the producer uses"
            )
        if isinstance(failure, Declined):
            since = self._declined_since.get(key, time.monotonic())
            _remember(self._declined_since, key, since)
            if time.monotonic() - since < DECLINED_SECONDS or not self._readers:
                raise failure
            subject, header = next(reversed(self._readers))
            self._registry.schema(schema_id(header), subject)  # It raises in an outage.
            return f"cannot get schema {wanted}, though others are served: {failure}"
        return f"cannot use schema {wanted}: {failure}; have the producer use another schema"

    def _reader(self, key: SchemaKey) -> Reader:
        if key not in self._readers:
            subject, header = key
            schema = self._registry.schema(schema_id(header), subject)
            _remember(self._readers, key, self._build(schema))
        return self._readers[key]

    def _build(self, schema: Schema) -> Reader:
        most_values = self._settings.max_record_values
        if schema.type == "JSON":
            return Reader(bytes)
        if schema.type == "AVRO":
            imports = list(self._registry.imports(schema).values())
            avro = AvroReader(schema.text, imports, most_values)
            return Reader(avro.read, avro.read_many)
        if schema.type == "PROTOBUF":
            files = compile_schema(schema.text, self._registry.imports(schema))
            protobuf = ProtobufReader(files, most_values)
            return Reader(protobuf.read, protobuf.read_many)
        raise ValueError(f"expected Avro, Protobuf or JSON Schema, got {schema.type!r}")


def _subject(part: PartitionBatch) -> str:
    return f"{part.partition.topic}-value" if part.partition else ""


def _originals(part: PartitionBatch) -> dict[int, bytes | None]:
    return dict(zip(part.offsets, part.values, strict=True))


def _remember(cache: dict[SchemaKey, T], key: SchemaKey, value: T) -> None:
    cache[key] = value
    if len(cache) > MOST_REMEMBERED:
        del cache[next(iter(cache))]
