"""Keeps a service from writing into the outputs of one with other state."""

from collections.abc import Sequence
from contextlib import closing

from kref.connectors.kafka.client import Admin, Client
from kref.connectors.kafka.parts import Headers, Values
from kref.connectors.kafka.peeking import Peeker
from kref.connectors.kafka.topics import kept_offsets, partitions_of
from kref.schemas.errors import KrefError
from kref.schemas.settings.kafka import KafkaSettings

STORE_HEADER = "kref-store"


def check_owner(client: Client, admin: Admin, settings: KafkaSettings, own: str) -> bool:
    """The outputs belong to whoever wrote their newest message. False while that is nobody."""
    if settings.take_over:
        return True
    outputs = admin.topics(settings.outputs.values())
    with closing(Peeker(client, settings, _writers)) as peeker:
        lasts = [
            ((part.times and part.times[-1]) or 0, partition.topic, part.values[-1] or b"")
            for partition, kept in kept_offsets(admin, partitions_of(outputs)).items()
            for part in peeker.last(partition, kept, 1)
        ]
    if not lasts:
        return False
    _, topic, owner = max(lasts)
    if owner != own.encode():
        writer = (
            f"a kref with other state (store {owner[:32].decode(errors='replace')!r}, where this "
            f"one has {own!r})"
            if owner
            else "a program other than kref"
        )
        raise KrefError(
            f"{topic} was last written by {writer}, and its readers would get a mixture. "
            "Give this service outputs and a group of its own with --output-prefix NAME, "
            "or pass --take-over if it replaces that one."
        )
    return True


def _writers(_: Values, headers: Sequence[Headers]) -> Values:
    return [dict(its or ()).get(STORE_HEADER) for its in headers]
