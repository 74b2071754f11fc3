"""The headers by which a message names its schema."""

from uuid import UUID

from kref.formats.json_text import Refused

_LENGTHS = {b"\0": 5, b"\1": 17}
"""In Confluent's wire format, by first byte: a 4-byte id follows, or a 16-byte GUID."""
_APICURIO, _APICURIO_LENGTH = bytes(5), 9
"""An 8-byte id looks like Confluent's id 0, which no schema has."""
_GLUE, _GLUE_LENGTH = (b"\3\0", b"\3\5"), 18
"""A version, then whether the body is compressed, then the schema's UUID."""


def header_of(value: bytes) -> bytes:
    """The header of a message in Confluent's wire format, and nothing for any other."""
    length = _LENGTHS.get(value[:1], 0)
    return value[:length] if len(value) >= length and not value.startswith(_APICURIO) else b""


def schema_id(header: bytes) -> int | UUID:
    return UUID(bytes=header[1:]) if header[0] else int.from_bytes(header[1:])


def unframed(value: bytes) -> bytes:
    """A message without a registry's header. Only a body of JSON can be read without its schema."""
    if header := header_of(value):
        length, got = len(header), f"Confluent's wire format with schema {schema_id(header)}"
        remedy = "set --registry to the URL of your Schema Registry"
    elif value.startswith(_APICURIO) and len(value) >= _APICURIO_LENGTH:
        length = _APICURIO_LENGTH
        got = f"Apicurio's own format with the 8-byte id {int.from_bytes(value[:length])}"
        remedy = (
            "have the producer set apicurio.registry.as-confluent=true and "
            "apicurio.registry.headers.enabled=false, and set --registry to the ccompat API"
        )
    elif value.startswith(_GLUE) and len(value) >= _GLUE_LENGTH:
        length = _GLUE_LENGTH
        got = f"AWS Glue's format with schema {UUID(bytes=value[2:length])}"
        remedy = "kref cannot ask Glue for schemas, so send JSON or Confluent's wire format"
    else:
        return value
    body = value[length:].strip()
    if body[:1] + body[-1:] not in (b"{}", b"[]"):
        raise Refused(f"expected JSON, got a message in {got}; {remedy}")
    return body
