"""The input topics, read in a consumer group."""

import contextlib
import time
from collections.abc import Collection, Mapping
from functools import partial

from kref.connectors.kafka.client import Client, OutOfRange, Position
from kref.connectors.kafka.errors import throttle_notice
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.parts import values_for
from kref.connectors.kafka.peeking import Peeker
from kref.connectors.kafka.resuming import BY_TIME, Log, commit_of, resume
from kref.connectors.kafka.topics import find_inputs, kept_offsets, partitions_of
from kref.connectors.kafka.transactions import Transaction
from kref.records.messages import (
    Disconnected,
    Extent,
    Partition,
    PartitionBatch,
    RebalanceListener,
    Source,
    Start,
)
from kref.schemas.settings import Settings
from kref.schemas.stored.offsets import Offsets

MOST_MESSAGES = 10_000
MOST_BYTES = 8 << 20
PACE_SECONDS = 0.015
"""Polls that come back less than full are spaced by this much, so that messages come in batches."""
CHECK_SECONDS = 1.0
_ELECTION_SECONDS = 20
"""Longer than Kafka takes, by default, to replace a leader that has died."""


def open_source(
    settings: Settings, *, group: str, transaction: Transaction | None = None
) -> Source:
    return KafkaSource(choose_client(settings), settings, group, transaction)


class KafkaSource:
    """A member of the group. The client never chooses an offset: only `seek` does."""

    def __init__(
        self, client: Client, settings: Settings, group: str, transaction: Transaction | None
    ) -> None:
        self._settings, self._group, self._transaction = settings, group, transaction
        self._limit = 16
        self._due = self._checked = self._ends_read = 0.0
        self._forget()
        with contextlib.ExitStack() as opened:
            self._client, self._admin = client, client.admin()
            opened.callback(lambda: self._admin.close())
            self._topics = find_inputs(self._admin, settings)
            consumer = client.consumer(group, values_for(settings))
            self._consumer = opened.enter_context(contextlib.closing(consumer))
            self._opened = opened.pop_all()

    def subscribe(self, listener: RebalanceListener) -> None:
        self._listener = listener
        self._consumer.subscribe(self._settings.topic, self)

    def on_assign(self, partitions: Collection[Partition]) -> None:
        # Neither library's admin client finds its way back to a coordinator that has restarted.
        stale, self._admin = self._admin, self._client.admin()
        stale.close()
        self._owned: list[Partition] = list(partitions)
        # Once expelled, a client has no member id, and the brokers fence nobody who gives none.
        self._membership = self._consumer.membership()
        self._checked = 0.0
        self._listener.on_assign(partitions)

    def on_revoke(self) -> None:
        self._listener.on_revoke()
        self._forget()

    def on_lost(self) -> None:
        self._listener.on_lost()
        self._forget()

    def _forget(self) -> None:
        if self._transaction:
            self._transaction.abort()
        self._owned = []
        self._paused: set[Partition] = set()
        self._topic_ids: dict[Partition, str | None] = {}
        self._positions: dict[Partition, Position] = {}
        self._committed: dict[Partition, int] = {}
        self._ends: dict[Partition, int] = {}

    def seek(self, stored: Mapping[Partition, Offsets | None]) -> dict[Partition, Start]:
        admin, owned = self._admin, self._owned
        self._topic_ids = self._read_topic_ids()
        commits = admin.committed(self._group, owned, stable=True)
        firsts, ends = admin.offsets(owned, "earliest"), admin.offsets(owned, "latest")
        starts = {}
        with contextlib.closing(Peeker(self._client, self._settings)) as peeker:
            for p in owned:
                log = Log(
                    firsts[p].offset,
                    ends[p].offset,
                    ends[p].epoch,
                    self._topic_ids[p],
                    partial(self._id_by_time, p),
                    partial(peeker.first_after_epoch, p),
                )
                starts[p] = resume(log, self._group, commits.get(p), stored[p])
        self._ends = {partition: end.offset for partition, end in ends.items()}
        self._positions = {p: Position(o.position, o.epoch) for p, (o, _) in starts.items()}
        self._read_on()
        return starts

    def poll(self, timeout: float, most: int) -> list[PartitionBatch]:
        if (early := self._due - time.monotonic()) > 0:
            time.sleep(early)
        try:
            parts = self._consumer.fetch(limit := min(self._limit, most), timeout)
        except OutOfRange:
            self._check()
            return self._seek_again()
        self._adjust_to(parts, limit)
        # Clients retry in silence, so this check is also how an outage comes to light.
        due = time.monotonic() - self._checked > CHECK_SECONDS
        if (due or any(part.offsets[0] == 0 for part in parts)) and not self._check():
            return self._seek_again()
        epochs = {part.partition: part.epoch for part in parts}
        for partition, offset in self._consumer.positions().items():
            epoch = epochs.get(partition, self._positions[partition].epoch)
            self._positions[partition] = Position(offset, epoch)
        return parts

    def _adjust_to(self, parts: list[PartitionBatch], limit: int) -> None:
        """Set the next poll's time, and its size from the size of these messages."""
        count = sum(len(part.offsets) for part in parts)
        self._due = time.monotonic() + PACE_SECONDS if 0 < count < limit else 0.0
        if count:
            size = sum(part.size for part in parts)
            self._limit = max(1, min(MOST_MESSAGES, MOST_BYTES * count // (size + 1)))

    def _seek_again(self) -> list[PartitionBatch]:
        """The log has changed under the consumer, which is settled as after a rebalance."""
        owned = self._owned
        self._consumer.read_from({})
        self.on_revoke()
        self.on_assign(owned)
        return []

    def _check(self) -> bool:
        """Raise unless the brokers answer. False if a topic's id has to be compared anew."""
        ids, same = self._read_topic_ids(), True
        for partition, known in self._topic_ids.items():
            if (found := ids[partition]) and found != known:
                if known and known.startswith(BY_TIME) == found.startswith(BY_TIME):
                    raise Disconnected(f"Topic {partition.topic} was deleted and made again.")
                same = False
        self._read_ends()
        if not self._positions:
            self._committed = self._resume_points(self._owned)
        self._checked = time.monotonic()
        return same

    def _read_ends(self) -> None:
        """A change of one partition's leader is no reason to leave the group and stop them all."""
        try:
            ends = self._admin.offsets(self._owned, "latest")
        except Disconnected:
            if time.monotonic() - self._ends_read > _ELECTION_SECONDS:
                raise
            self._ends = {}
        else:
            self._ends = {partition: end.offset for partition, end in ends.items()}
            self._ends_read = time.monotonic()

    def _read_topic_ids(self) -> dict[Partition, str | None]:
        self._topics = find_inputs(self._admin, self._settings)
        ids = {partition: self._topics[partition.topic].id for partition in self._owned}
        return ids | self._ids_by_time([partition for partition, id in ids.items() if id is None])

    def _ids_by_time(self, partitions: list[Partition]) -> dict[Partition, str]:
        firsts = self._admin.offsets(partitions, 0).items()
        return {p: f"{BY_TIME}{first.time}" for p, first in firsts if first.offset == 0}

    def _id_by_time(self, partition: Partition) -> str | None:
        return self._ids_by_time([partition]).get(partition)

    def _resume_points(self, partitions: list[Partition]) -> dict[Partition, int]:
        """Where the group stands, as far as the brokers alone can tell."""
        commits = {p: c.offset for p, c in self._admin.committed(self._group, partitions).items()}
        return {
            p: commits[p] if kept.start <= commits.get(p, -1) <= kept.stop else kept.start
            for p, kept in kept_offsets(self._admin, partitions).items()
        }

    def commit(self, offsets: Mapping[Partition, Offsets]) -> None:
        commits = {partition: commit_of(its) for partition, its in offsets.items()}
        if self._transaction and self._transaction.is_open:
            self._transaction.commit(commits, self._membership)
        else:
            self._consumer.commit(commits)

    def pause(self, partitions: Collection[Partition]) -> None:
        if self._paused != set(partitions):
            self._paused = set(partitions)
            self._read_on()

    def _read_on(self) -> None:
        self._consumer.read_from(
            {p: at for p, at in self._positions.items() if p not in self._paused}
        )

    def extents(self) -> dict[Partition, Extent]:
        positions = self._committed | {p: at.offset for p, at in self._positions.items()}
        return {p: Extent(positions.get(p), self._ends.get(p)) for p in self._owned}

    def partitions(self) -> list[Partition]:
        return partitions_of(self._topics)

    def throttle(self) -> str | None:
        return throttle_notice(self._settings, "consumer", self._consumer.throttled_until())

    def close(self) -> None:
        self._opened.close()
