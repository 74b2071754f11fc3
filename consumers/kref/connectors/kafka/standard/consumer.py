"""Reading through kafka-python."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.record import memory_records

from kref.connectors.kafka import options
from kref.connectors.kafka.client import Commit, Isolation, OutOfRange, Position
from kref.connectors.kafka.errors import fenced
from kref.connectors.kafka.parts import WithHeaders, make_part
from kref.connectors.kafka.standard.admin import as_offsets
from kref.connectors.kafka.standard.config import Config
from kref.connectors.kafka.timeouts import TimedCalls
from kref.records.messages import Partition, PartitionBatch, RebalanceListener


class _AnyText(bytearray):
    """Bytes whose slices decode whatever they hold."""

    def __getitem__(self, at: Any) -> Any:
        item = super().__getitem__(at)
        return _AnyText(item) if isinstance(at, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _RecordBatch(memory_records.DefaultRecordBatch):  # type: ignore[misc]
    """Brokers take a header's name that is not UTF-8, and the library would never get past it."""

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer: bytearray = _AnyText(self._buffer)
            return super()._read_msg()


memory_records.DefaultRecordBatch = _RecordBatch


class StandardConsumer:
    def __init__(
        self, config: Config, group: str | None, values: WithHeaders | None, isolation: Isolation
    ) -> None:
        self._config, self._group, self._values = config, group, values
        own = {
            "group.id": group,
            "isolation.level": isolation,
            "partition.assignment.strategy": [RoundRobinPartitionAssignor],
            "auto.offset.reset": "none",
            # Empty fetches are most of what an idle consumer costs.
            "fetch.max.wait.ms": 1000 if group else options.PEEK_WAIT_MS,
        }
        self._consumer = config.open(KafkaConsumer, {**options.CONSUMER, **own})
        self._reading: list[Partition] = []
        self._owner = False

    def subscribe(self, topics: Sequence[str], listener: RebalanceListener) -> None:
        member = self._consumer._coordinator
        join = member.ensure_active_group

        def rejoin(timeout_ms: float) -> bool:
            """The library's own listener runs on its network thread, where nothing may block.

            This runs on the polling thread, before the group hears that the partitions are free.
            """
            if self._owner:
                self._owner, self._reading = False, []
                (listener.on_lost if member._generation.is_lost() else listener.on_revoke)()
            if join(timeout_ms=timeout_ms):
                owned = [Partition(*where) for where in self._consumer.assignment()]
                self._owner = bool(owned)
                self.read_from({})
                listener.on_assign(owned)
            else:
                # A leader that rejoins for changed metadata forgets why if the poll ends half way,
                # and is left for good with no partitions and no heartbeats.
                member.request_rejoin()
            return False

        member.ensure_active_group = rejoin
        self._consumer.subscribe(list(topics))

    def read_from(self, positions: Mapping[Partition, Position]) -> None:
        if not self._group:
            self._consumer.assign([TopicPartition(*partition) for partition in positions])
        before, self._reading = self.positions() if self._group else {}, list(positions)
        for where in self._consumer.assignment():
            if where in positions and positions[where].offset == before.get(where):
                continue  # It keeps what was fetched ahead.
            # One that rests needs a position too, or the library would go looking for one.
            offset, epoch = positions.get(Partition(*where), (0, None))
            at = OffsetAndMetadata(offset, "", -1 if epoch is None else epoch)
            self._consumer._subscription.seek(where, at)
            (self._consumer.resume if where in positions else self._consumer.pause)(where)

    def fetch(self, limit: int, timeout: float) -> list[PartitionBatch]:
        try:
            fetched = self._consumer.poll(timeout * 1000, limit)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
            raise OutOfRange(
                "A partition no longer has the offset that kref was to read."
            ) from None
        except errors.KafkaError as error:
            raise self._config.failure("read", error) from None
        return [self._part(Partition(*where), records) for where, records in fetched.items()]

    def positions(self) -> dict[Partition, int]:
        # position() may block, and only this state knows of skipped transaction markers.
        states = self._consumer._subscription.assignment
        return {p: states[TopicPartition(*p)].position.offset for p in self._reading}

    def commit(self, commits: Mapping[Partition, Commit]) -> None:
        try:
            self._consumer.commit(as_offsets(commits), timeout_ms=self._config.timeout_ms)
        except (errors.CommitFailedError, errors.RebalanceInProgressError):
            raise fenced(self._group) from None
        except errors.KafkaError as error:
            raise self._config.failure("commit offsets", error) from None

    def membership(self) -> object:
        return self._consumer.group_metadata()

    def throttled_until(self) -> float:
        return self._config.throttled_until("FetchResponse")

    def close(self) -> None:
        TimedCalls().finish(lambda: self._consumer.close(autocommit=False, timeout_ms=1000))

    def _part(self, partition: Partition, records: list[Any]) -> PartitionBatch:
        def column(name: str) -> list[Any]:
            return list(map(attrgetter(name), records))

        values = column("value")
        return make_part(
            partition,
            offsets=column("offset"),
            values=self._values(values, column("headers")) if self._values else values,
            keys=column("key"),
            times=column("timestamp"),
            epoch=records[-1].leader_epoch,
        )
