"""The input topics, read in a consumer group."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Collection, Mapping

from kref.connectors.kafka import identity
from kref.connectors.kafka.client import Client, Commit, choose_client
from kref.connectors.kafka.topics import find_inputs, partitions_of
from kref.records.messages import Extent, Partition, PartitionBatch, Source
from kref.schemas.errors import Unavailable
from kref.schemas.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

MOST_MESSAGES = 3000
MOST_BYTES = 8 << 20
PACE_SECONDS = 0.015
"""Polls that come back less than full are spaced by this much, so that messages come in batches."""
BUSY_CHECK_SECONDS = 1.0
IDLE_CHECK_SECONDS = 3.0


def open_source(settings: KafkaSettings, *, group: str) -> Source:
    return KafkaSource(choose_client(settings), settings, group)


class KafkaSource:
    def __init__(self, client: Client, settings: KafkaSettings, group: str) -> None:
        self._settings = settings
        self._group = group
        self._marks: dict[Partition, str | None] = {}
        self._respelt: set[tuple[Partition, str | None]] = set()
        self._given: dict[Partition, str | None] = {}
        self._next: dict[Partition, int] = {}
        self._limit = 16
        self._due = 0.0
        self._checked = time.monotonic()
        with contextlib.ExitStack() as opened:
            self._client, self._admin = client, client.admin()
            opened.callback(lambda: self._admin.close())
            find_inputs(self._admin, settings)
            self._consumer = opened.enter_context(contextlib.closing(client.consumer(group)))
            self._consumer.subscribe(settings.topic, self._on_assignment)
            self._opened = opened.pop_all()

    def poll(self, timeout: float) -> list[PartitionBatch]:
        if (early := self._due - time.monotonic()) > 0:
            time.sleep(early)
        parts = self._consumer.fetch(self._limit, timeout)
        self._adjust_to(parts)
        # Clients retry in silence, so this check is also how an outage comes to light.
        interval = BUSY_CHECK_SECONDS if parts else IDLE_CHECK_SECONDS
        if time.monotonic() - self._checked > interval or any(map(self._starts_afresh, parts)):
            self._check(list(self._next))
        marked = []
        for part in parts:
            assert part.partition is not None
            self._next[part.partition] = part.offsets[-1] + 1
            mark = self._given[part.partition] = self._marks[part.partition]
            same = (part.partition, mark) in self._respelt
            marked.append(dataclasses.replace(part, topic_id=mark, same_topic=same))
        return marked

    def _adjust_to(self, parts: list[PartitionBatch]) -> None:
        """Set the next poll's time, and its size from the size of these messages."""
        count = sum(len(part.offsets) for part in parts)
        self._due = time.monotonic() + PACE_SECONDS if 0 < count < self._limit else 0.0
        if count:
            size = sum(sum(map(len, filter(None, part.values))) for part in parts)
            self._limit = max(1, min(MOST_MESSAGES, MOST_BYTES * count // (size + 1)))

    def _starts_afresh(self, part: PartitionBatch) -> bool:
        assert part.partition is not None
        return part.offsets[0] == 0 or part.offsets[0] < self._next[part.partition]

    def _check(self, partitions: list[Partition]) -> None:
        """Raise unless the brokers answer, and these partitions are the ones read so far."""
        marks = identity.read_marks(
            self._admin, find_inputs(self._admin, self._settings), partitions
        )
        for partition, mark in marks.items():
            known = self._marks.get(partition)
            position = self._next.get(partition, 0)
            if partition in self._marks and identity.started_over(known, mark, position):
                raise Unavailable(
                    f"Topic {partition.topic} was deleted and made again. "
                    "kref will read the new one from its start."
                )
            self._follow(partition, known, mark, position)
        self._checked = time.monotonic()

    def _follow(
        self, partition: Partition, known: str | None, mark: str | None, position: int
    ) -> None:
        self._marks[partition] = mark or known
        if identity.respelt(known, mark, position):
            self._respelt.add((partition, mark))

    def _on_assignment(self, partitions: list[Partition]) -> dict[Partition, int]:
        # Neither library's admin client finds its way back to a coordinator that has restarted.
        stale, self._admin = self._admin, self._client.admin()
        stale.close()
        self._check(partitions)
        firsts = self._admin.offsets(partitions, "earliest")
        starts = {partition: first.offset for partition, first in firsts.items()}
        for partition, commit in self._admin.committed(self._group, partitions).items():
            if self._is_stale(partition, commit, self._marks[partition]):
                continue
            known, position = identity.as_read(commit)
            self._follow(partition, known, self._marks[partition], position)
            if commit.offset < starts[partition]:
                log.warning(
                    "Offsets %d to %d of %s:%d were deleted before kref read them. "
                    "Keep messages for longer, or add workers.",
                    *(commit.offset, starts[partition] - 1, *partition),
                )
            starts[partition] = max(starts[partition], commit.offset)
        self._next = dict(starts)
        return starts

    def _is_stale(self, partition: Partition, commit: Commit, mark: str | None) -> bool:
        mark = identity.mark_to_compare(self._admin, partition, commit, mark)
        return identity.is_stale(commit, mark)

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        owned = offsets.keys() & self._consumer.extents()
        if owned:
            # A newer mark has yet to reach the journal, and the next owner must find it new too.
            marks = self._marks | self._given
            self._consumer.commit({p: identity.marked(offsets[p], marks[p]) for p in owned})

    def pause(self, partitions: Collection[Partition]) -> None:
        self._consumer.pause(partitions)

    def extents(self) -> dict[Partition, Extent]:
        return self._consumer.extents()

    def backlogged(self) -> set[Partition]:
        topics = find_inputs(self._admin, self._settings)
        partitions = partitions_of(topics)
        marks = identity.read_marks(self._admin, topics, partitions)
        read = {p: first.offset for p, first in self._admin.offsets(partitions, "earliest").items()}
        for partition, commit in self._admin.committed(self._group, partitions).items():
            if not self._is_stale(partition, commit, marks[partition]):
                read[partition] = max(read[partition], commit.offset)
        ends = self._admin.offsets(partitions, "latest")
        return {partition for partition, end in ends.items() if end.offset > read[partition]}

    def close(self) -> None:
        self._opened.close()
