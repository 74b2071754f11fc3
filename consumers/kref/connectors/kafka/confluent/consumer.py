"""Reading through confluent-kafka. No Python runs for each message."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from kref.connectors.kafka import options
from kref.connectors.kafka.client import Commit, StartingOffsets
from kref.connectors.kafka.confluent.config import Config
from kref.connectors.kafka.deadlines import Errands
from kref.connectors.kafka.parts import make_part
from kref.records.messages import Extent, Partition, PartitionBatch

_GROUP_MOVED_ON = {
    KafkaError._ASSIGNMENT_LOST,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.UNKNOWN_MEMBER_ID,
}
_RECOVERS = {KafkaError._MAX_POLL_EXCEEDED, KafkaError._TRANSPORT}

_TUNING = {
    "partition.assignment.strategy": "roundrobin",
    "enable.auto.offset.store": False,
    "topic.metadata.refresh.interval.ms": options.CONSUMER["metadata.max.age.ms"],
    "queued.max.messages.kbytes": 16 << 10,
    "queued.min.messages": 50_000,
    # By default a full queue stops fetching for a whole second.
    "fetch.queue.backoff.ms": 10,
}


class ConfluentConsumer:
    def __init__(self, config: Config, group: str) -> None:
        self._config = config
        self._consumer = config.open(Consumer, {**options.CONSUMER, **_TUNING, "group.id": group})
        self._errands = Errands()
        self._starts: dict[Partition, int] = {}
        self._paused: set[Partition] = set()
        self._in_group = False
        self._stuck = False

    def subscribe(self, topics: Sequence[str], starts: StartingOffsets) -> None:
        def on_assign(_: Consumer, owned: list[TopicPartition]) -> None:
            self.assign(starts([Partition(p.topic, p.partition) for p in owned]))

        def on_revoke(*_: object) -> None:
            self._starts = {}

        self._in_group = True
        self._consumer.subscribe(list(topics), on_assign=on_assign, on_revoke=on_revoke)

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self._starts = dict(starts)
        self._consumer.assign([TopicPartition(*p, offset) for p, offset in starts.items()])
        self._apply_pause(starts)

    def fetch(self, limit: int, timeout: float, header: str | None = None) -> list[PartitionBatch]:
        if self._stuck:
            raise self._config.failure("commit offsets")
        try:
            messages = self._consumer.consume(limit, 0) or self._consumer.consume(1, timeout)
        except KafkaException as error:
            raise self._config.failure("read", error.args[0]) from None
        if any(map(Message.error, messages)):
            messages = [message for message in messages if self._is_data(message)]
        grouped: defaultdict[Partition, list[Any]] = defaultdict(list)
        for topic, of_topic in groupby(messages, Message.topic):
            for number, stretch in groupby(of_topic, Message.partition):
                grouped[Partition(topic or "", number or 0)] += stretch
        return [
            _part(partition, its, header)
            for partition, its in grouped.items()
            if partition in self._starts
        ]

    def _is_data(self, message: Message) -> bool:
        if (error := message.error()) is None:
            return True
        needless = not self._in_group and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
        if needless or error.code() in _RECOVERS:
            return False
        raise self._config.failure("read", error)

    def pause(self, partitions: Collection[Partition]) -> None:
        changed = self._paused.symmetric_difference(partitions)
        self._paused = set(partitions)
        self._apply_pause(changed.intersection(self._starts))

    def _apply_pause(self, partitions: Collection[Partition]) -> None:
        if stopped := [TopicPartition(*p) for p in partitions if p in self._paused]:
            self._consumer.pause(stopped)
        if running := [TopicPartition(*p) for p in partitions if p not in self._paused]:
            self._consumer.resume(running)

    def extents(self) -> dict[Partition, Extent]:
        extents: dict[Partition, Extent] = {}
        if not self._starts:
            return extents
        for at in self._consumer.position([TopicPartition(*p) for p in self._starts]):
            partition = Partition(at.topic, at.partition)
            _, end = self._consumer.get_watermark_offsets(at, cached=True)
            position = at.offset if at.offset >= 0 else self._starts[partition]
            extents[partition] = Extent(position, end if end >= 0 else None)
        return extents

    def commit(self, commits: Mapping[Partition, Commit]) -> None:
        offsets = [TopicPartition(*partition, *commit) for partition, commit in commits.items()]
        try:
            answers = self._errands.run(
                lambda: self._consumer.commit(offsets=offsets, asynchronous=False),
                self._config.timeout,
            )
            errors = [answer.error for answer in answers if answer.error]
        except KafkaException as error:
            errors = [error.args[0]]
        except TimeoutError:
            # The commit still holds the handle, and any other call would wait for it.
            self._stuck, self._starts = True, {}
            raise self._config.failure("commit offsets") from None
        for refusal in errors:
            if refusal.code() not in _GROUP_MOVED_ON:
                raise self._config.failure("commit offsets", refusal)

    def close(self) -> None:
        self._errands.finish(self._consumer.close)


def _part(partition: Partition, messages: list[Any], header: str | None) -> PartitionBatch:
    def column(read: Any) -> list[Any]:
        return list(map(read, messages))

    return make_part(
        partition,
        offsets=column(Message.offset),
        values=column(
            Message.value if header is None else lambda m: dict(m.headers() or ()).get(header)
        ),
        keys=column(Message.key),
        times=list(map(itemgetter(1), map(Message.timestamp, messages))),
    )
