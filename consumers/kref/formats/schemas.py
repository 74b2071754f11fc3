"""Confluent's wire format: a header that names a schema, then a body written with it."""

import time
from collections.abc import Callable
from uuid import UUID

from kref.connectors.registry import NotRegistered, Registry, Schema
from kref.formats.json_text import Refused
from kref.formats.wire import schema_id
from kref.schemas.errors import Unavailable
from kref.schemas.settings.formats import FormatSettings

Reader = Callable[[bytes], bytes]
"""From a message's body to JSON. It raises `Refused`, or `ValueError` for a damaged body."""

MOST_REMEMBERED = 1024
REFUSAL_SECONDS = 30.0
"""How long an unknown id is taken to stay unknown."""


class Schemas:
    """A reader for each schema met. Schemas never change, so known ones outlast an outage."""

    def __init__(self, settings: FormatSettings, clock: Callable[[], float] = time.monotonic):
        self._registry = Registry(settings)
        self._most_values = settings.max_record_values
        self._clock = clock
        self._readers: dict[bytes, Reader] = {}
        self._refusals: dict[bytes, tuple[float, str]] = {}

    def read(self, header: bytes, body: bytes) -> bytes:
        """The body as JSON."""
        reader = self._readers.get(header) or self._look_up(header)
        try:
            return reader(body)
        except ValueError as error:
            raise Refused(
                f"expected a message written with schema {schema_id(header)}, got {error}; "
                "check that its producer uses the same registry"
            ) from None

    def close(self) -> None:
        self._registry.close()

    def _look_up(self, header: bytes) -> Reader:
        until, reason = self._refusals.get(header, (0.0, ""))
        if reason and self._clock() < until:
            raise Refused(reason)
        wanted = schema_id(header)
        try:
            reader = self._build(wanted)
        except NotRegistered as error:
            reason = (
                f"expected schema {wanted} in the Schema Registry, which has nothing at {error}; "
                "check that --registry is the one that the producer uses"
            )
        except ValueError as error:
            reason = f"cannot use schema {wanted}: {error}; have the producer use another schema"
        else:
            _make_room(self._readers)
            self._readers[header] = reader
            return reader
        _make_room(self._refusals)
        self._refusals[header] = (self._clock() + REFUSAL_SECONDS, reason)
        raise Refused(reason)

    def _build(self, wanted: int | UUID) -> Reader:
        if isinstance(wanted, int) and wanted >= 2**31:  # The registry's ids are Java's int.
            raise NotRegistered(f"schemas/ids/{wanted}")
        schema = self._registry.schema(wanted)
        if schema.type == "JSON":
            return bytes
        if schema.type == "AVRO":
            from kref.formats.avro import AvroReader

            imports = self._imports(schema, serialized=False)
            return AvroReader(schema.text, list(imports.values()), self._most_values).read
        if schema.type == "PROTOBUF":
            from kref.formats.protobuf import ProtobufReader

            schema = self._registry.schema(wanted, serialized=True)
            if ";" in schema.text or "{" in schema.text:
                raise Unavailable(
                    f"expected Protobuf schema {wanted} compiled, got its source from "
                    f"{self._registry.url}; upgrade to a registry that supports format=serialized"
                )
            imports = self._imports(schema, serialized=True)
            return ProtobufReader(schema.text, imports, self._most_values).read
        raise ValueError(f"expected Avro, Protobuf or JSON Schema, got {schema.type!r}")

    def _imports(self, schema: Schema, *, serialized: bool) -> dict[str, str]:
        """All that `schema` refers to, by name, each after what it refers to itself."""
        texts: dict[str, str] = {}
        visited: set[str] = set()

        def visit(referrer: Schema) -> None:
            for reference in referrer.references or ():
                if reference.name not in visited:
                    visited.add(reference.name)
                    referenced = self._registry.referenced(reference, serialized=serialized)
                    visit(referenced)
                    texts[reference.name] = referenced.text

        visit(schema)
        return texts


def _make_room(cache: dict[bytes, Reader] | dict[bytes, tuple[float, str]]) -> None:
    if len(cache) >= MOST_REMEMBERED:
        del cache[next(iter(cache))]
