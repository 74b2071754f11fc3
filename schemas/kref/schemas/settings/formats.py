"""How messages are decoded."""

from kref.schemas.settings.group import Group


class FormatSettings(Group):
    """Message formats and their limits."""

    registry: str | None = None
    """The URL of a Schema Registry, for Avro, Protobuf and JSON Schema."""
