"""Reading through kafka-python."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from kref.connectors.kafka import options
from kref.connectors.kafka.client import Commit, StartingOffsets
from kref.connectors.kafka.deadlines import Errands
from kref.connectors.kafka.parts import make_part
from kref.connectors.kafka.standard.admin import as_offsets
from kref.connectors.kafka.standard.config import Config
from kref.records.messages import Extent, Partition, PartitionBatch


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the library's network thread, where nothing may block, so it only takes note."""

    def __init__(self) -> None:
        self.revoked = False
        self.assigned = False

    def on_partitions_revoked(self, revoked: object) -> None:
        self.revoked, self.assigned = True, False

    def on_partitions_assigned(self, assigned: object) -> None:
        self.assigned = True


class StandardConsumer:
    def __init__(self, config: Config, group: str) -> None:
        self._config = config
        self._group = group
        self._consumer: Any = None
        self._listener = _Listener()
        self._find_starts: StartingOffsets = lambda _: {}
        self._positions: dict[Partition, int] = {}
        self._paused: set[Partition] = set()

    def _open(self, group: str | None) -> None:
        own = {
            "group.id": group,
            "partition.assignment.strategy": [RoundRobinPartitionAssignor],
            # Empty fetches are most of what an idle consumer costs.
            "fetch.max.wait.ms": 1000,
        }
        self._consumer = self._config.open(KafkaConsumer, {**options.CONSUMER, **own})

    def subscribe(self, topics: Sequence[str], starts: StartingOffsets) -> None:
        self._open(self._group)
        self._find_starts = starts
        self._consumer.subscribe(list(topics), listener=self._listener)

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self._open(None)
        self._consumer.assign([TopicPartition(*partition) for partition in starts])
        self._seek(starts)

    def _seek(self, starts: Mapping[Partition, int]) -> None:
        self._positions = dict(starts)
        for partition, offset in starts.items():
            self._consumer.seek(TopicPartition(*partition), offset)
        self.pause(self._paused)

    def fetch(self, limit: int, timeout: float, header: str | None = None) -> list[PartitionBatch]:
        try:
            fetched = self._consumer.poll(timeout * 1000, limit)
        except errors.KafkaError as error:
            raise self._config.failure("read", error) from None
        if (member := self._consumer._coordinator).rejoining:
            # A leader that rejoins for changed metadata forgets why if the poll ends half way, and
            # is left for good with no partitions and no heartbeats.
            member.request_rejoin()
        if self._listener.revoked:
            self._listener.revoked, self._positions = False, {}
        if self._listener.assigned:
            self._listener.assigned = False
            self._seek(self._find_starts([Partition(*p) for p in self._consumer.assignment()]))
            return []
        parts = [_part(Partition(*where), records, header) for where, records in fetched.items()]
        for where, records in fetched.items():
            self._positions[Partition(*where)] = records[-1].offset + 1
        return parts

    def pause(self, partitions: Collection[Partition]) -> None:
        self._paused = set(partitions)
        for partition in self._positions:
            switch = self._consumer.pause if partition in self._paused else self._consumer.resume
            switch(TopicPartition(*partition))

    def extents(self) -> dict[Partition, Extent]:
        # position() may block, and only this state knows of skipped transaction markers.
        states = self._consumer._subscription.assignment
        extents = {}
        for partition, position in self._positions.items():
            state = states[TopicPartition(*partition)]
            extents[partition] = Extent(
                state.position.offset if state.position else position, state.highwater
            )
        return extents

    def commit(self, commits: Mapping[Partition, Commit]) -> None:
        try:
            self._consumer.commit(as_offsets(commits), timeout_ms=self._config.timeout_ms)
        except (errors.CommitFailedError, errors.RebalanceInProgressError):
            return
        except errors.KafkaError as error:
            raise self._config.failure("commit offsets", error) from None

    def close(self) -> None:
        if self._consumer is not None:
            Errands().finish(lambda: self._consumer.close(autocommit=False, timeout_ms=1000))


def _part(partition: Partition, records: list[Any], header: str | None) -> PartitionBatch:
    def column(name: str) -> list[Any]:
        return list(map(attrgetter(name), records))

    return make_part(
        partition,
        offsets=column("offset"),
        values=column("value")
        if header is None
        else [dict(h).get(header) for h in column("headers")],
        keys=column("key"),
        times=column("timestamp"),
    )
