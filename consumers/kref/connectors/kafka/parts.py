"""Turns the columns that a client read from one partition into a partition batch."""

from collections.abc import Callable, Sequence

from kref.records.messages import Partition, PartitionBatch
from kref.schemas.settings import Settings

Values = Sequence[bytes | None]
Headers = Sequence[tuple[str, bytes | None]] | None

WithHeaders = Callable[[Values, Sequence[Headers]], Values]
"""Gives the values to use, from the messages' own and their headers."""

_SCHEMA_ID_HEADERS = {"__value_schema_id": b"", "apicurio.value.globalId": b"\0"}
"""With the magic byte that each lacks."""


def make_part(
    partition: Partition,
    *,
    offsets: Sequence[int],
    values: Values,
    keys: Values,
    times: Sequence[int],
    epoch: int | None,
) -> PartitionBatch:
    return PartitionBatch(
        partition,
        offsets,
        values,
        keys=None if keys[0] is None and keys.count(None) == len(keys) else keys,
        times=times if min(times) >= 0 else [time if time >= 0 else None for time in times],
        epoch=known(epoch),
    )


def known(number: int | None) -> int | None:
    """Kafka spells "unknown" as a negative number."""
    return None if number is None or number < 0 else number


def values_for(settings: Settings) -> WithHeaders | None:
    """Without a registry, no input's headers are looked at."""
    return _with_schema_ids if settings.registry else None


def _with_schema_ids(values: Values, headers: Sequence[Headers]) -> Values:
    """A schema's id that came in a header is put in front of the value, where it usually is."""
    if not any(headers):
        return values
    return [
        value if value is None or not its else _schema_id(its) + value
        for value, its in zip(values, headers, strict=True)
    ]


def _schema_id(headers: Headers) -> bytes:
    for name, id in reversed(headers or ()):
        if id and name in _SCHEMA_ID_HEADERS:
            return _SCHEMA_ID_HEADERS[name] + id
    return b""
