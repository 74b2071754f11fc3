"""The header of Confluent's wire format."""

from uuid import UUID

HEADER_LENGTHS = {0: 5, 1: 17}
"""By first byte: a schema's 4-byte id follows, or its 16-byte GUID."""


def schema_id(header: bytes) -> int | UUID:
    return UUID(bytes=header[1:]) if header[0] else int.from_bytes(header[1:])
