"""Keeps a service from writing into the outputs of one with other state."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import get_args

from kref.connectors.kafka.client import Admin, Client, Isolation
from kref.connectors.kafka.errors import Denied, unavailable
from kref.connectors.kafka.parts import Headers, Values
from kref.connectors.kafka.peeking import Peeker
from kref.connectors.kafka.topics import kept_offsets, partitions_of
from kref.records.messages import Partition
from kref.schemas.errors import KrefError
from kref.schemas.settings.kafka import KafkaSettings

STORE_HEADER = "kref-store"

_LOCK_SECONDS = 30
"""Longer than a holder that has died stays in its group."""


def last_writer(
    client: Client, admin: Admin, settings: KafkaSettings, only: str | None = None
) -> tuple[str, str] | None:
    """The output with the newest message, and its store's id, or nothing if it is not kref's.

    Only where none is committed does one count that is not: it may be about to be.
    """
    partitions = partitions_of(admin.topics([only] if only else settings.outputs.values()))
    for isolation in get_args(Isolation):
        with closing(Peeker(client, settings, _writers, isolation)) as peeker:
            lasts = [
                ((part.times and part.times[-1]) or 0, partition.topic, part.values[-1] or b"")
                for partition, kept in kept_offsets(admin, partitions, isolation).items()
                for part in peeker.last(partition, kept, 1)
            ]
        if lasts:
            _, topic, store_id = max(lasts)
            return topic, store_id[:32].decode(errors="replace")
    return None


def check_owner(client: Client, admin: Admin, settings: KafkaSettings, own: str) -> bool:
    """The outputs belong to whoever wrote their newest message. False while that is nobody."""
    if settings.take_over:
        return True
    if (last := last_writer(client, admin, settings)) is None:
        return False
    topic, owner = last
    if owner != own:
        writer = (
            f"a kref with other state (store {owner!r}, where this one has {own!r})"
            if owner
            else "a program other than kref"
        )
        raise KrefError(
            f"{topic} was last written by {writer}, and its readers would get a mixture. "
            "Give this service outputs and a group of its own with --output-prefix NAME, "
            "or pass --take-over if it replaces that one."
        )
    return True


def lock_groups(settings: KafkaSettings) -> list[str]:
    """The groups that may serve as a lock on the outputs, best first."""
    return list(
        dict.fromkeys(f"{s}.lock" for s in (f"kref.{settings.prefix}", settings.group_stem))
    )


@contextmanager
def first_write(client: Client, settings: KafkaSettings, own: str) -> Iterator[None]:
    """While this is entered, no other service can find the outputs empty and write to them too.

    The lock is a partition in a consumer group: it moves only once its holder polls or leaves.
    """
    with closing(client.admin()) as admin:
        for group in lock_groups(settings):
            with closing(client.consumer(group)) as consumer:
                lock = _Lock(Partition(settings.outputs["points"], 0))
                consumer.subscribe([lock.partition.topic], lock)
                deadline = time.monotonic() + _LOCK_SECONDS
                while not check_owner(client, admin, settings, own) and not lock.held:
                    if time.monotonic() > deadline:
                        raise unavailable(settings, f"join group {group}", "it does not settle")
                    try:
                        consumer.fetch(1, 0.1)
                    except Denied:
                        break
                else:
                    yield
                    return
        # Without the right to any such group, a race is only noticed at the next connection.
        yield


class _Lock:
    def __init__(self, partition: Partition) -> None:
        self.partition, self.held = partition, False

    def on_assign(self, partitions: Collection[Partition]) -> None:
        self.held = self.partition in partitions

    def on_revoke(self) -> None:
        self.held = False

    on_lost = on_revoke


def _writers(_: Values, headers: Sequence[Headers]) -> Values:
    return [dict(its or ()).get(STORE_HEADER) for its in headers]
