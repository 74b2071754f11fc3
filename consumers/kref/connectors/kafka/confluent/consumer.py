"""Reading through confluent-kafka. No Python runs for each message."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from kref.connectors.kafka import options
from kref.connectors.kafka.client import Commit, Isolation, OutOfRange, Position
from kref.connectors.kafka.confluent.config import Config
from kref.connectors.kafka.errors import fenced
from kref.connectors.kafka.parts import Headers, WithHeaders, make_part
from kref.connectors.kafka.timeouts import TimedCalls
from kref.records.messages import Partition, PartitionBatch, RebalanceListener

FENCED = {
    KafkaError._ASSIGNMENT_LOST,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.UNKNOWN_MEMBER_ID,
}
_RECOVERS = {KafkaError._MAX_POLL_EXCEEDED, KafkaError._TRANSPORT}
_OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}

_TUNING = {
    # Every partition is revoked at each rebalance, as in kafka-python, whatever the default.
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin",
    "auto.offset.reset": "error",
    "enable.auto.offset.store": False,
    # The end of a partition comes in order with its messages, and lies past transactions' markers.
    "enable.partition.eof": True,
    "topic.metadata.refresh.interval.ms": options.CONSUMER["metadata.max.age.ms"],
    "queued.max.messages.kbytes": 16 << 10,
    "queued.min.messages": 50_000,
    # By default a full queue stops fetching for a whole second.
    "fetch.queue.backoff.ms": 10,
}


class ConfluentConsumer:
    def __init__(
        self, config: Config, group: str | None, values: WithHeaders | None, isolation: Isolation
    ) -> None:
        self._config, self._group, self._values = config, group, values
        # librdkafka wants a group's name even of a consumer that joins none.
        own = {"group.id": group or config.settings.group_stem, "isolation.level": isolation}
        quick = {} if group else {"fetch.wait.max.ms": options.PEEK_WAIT_MS}
        self._consumer = config.open(Consumer, {**options.CONSUMER, **_TUNING, **own, **quick})
        self._calls = TimedCalls()
        self._positions: dict[Partition, int] = {}
        self._paused: dict[Partition, int] = {}
        self._topics: set[str] = set()
        """All that a message can be from."""
        self._delivered: set[Partition] = set()
        self._listener: RebalanceListener | None = None
        self._owner = self._in_callback = False

    def subscribe(self, topics: Sequence[str], listener: RebalanceListener) -> None:
        self._listener = listener
        self._topics.update(topics)
        self._consumer.subscribe(
            list(topics),
            on_assign=lambda _, owned: self._on_assign(owned),
            on_revoke=lambda *_: self._give_up(lost=False),
            on_lost=lambda *_: self._give_up(lost=True),
        )

    def _on_assign(self, owned: Collection[TopicPartition]) -> None:
        self.read_from({})
        if self._listener:
            self._owner = bool(owned)
            self._listener.on_assign([Partition(p.topic, p.partition) for p in owned])

    def _give_up(self, lost: bool) -> None:
        self._positions, owner, self._owner = {}, self._owner, False
        if self._listener and owner:
            self._in_callback = True
            try:
                (self._listener.on_lost if lost else self._listener.on_revoke)()
            finally:
                self._in_callback = False

    def read_from(self, positions: Mapping[Partition, Position]) -> None:
        wanted = {partition: at.offset for partition, at in positions.items()}
        self._topics.update(partition.topic for partition in wanted)
        pausing, resuming = self._positions.keys() - wanted, wanted.keys() - self._positions
        standing = self._positions | self._paused
        # Assigning drops all that was fetched ahead. Resuming goes on from the last message that
        # the library handed over, so it is only safe where that was under this assignment.
        if wanted and wanted.items() <= standing.items() and pausing <= self._delivered:
            self._paused = {p: offset for p, offset in standing.items() if p not in wanted}
            self._consumer.pause([TopicPartition(*partition) for partition in pausing])
            self._consumer.resume([TopicPartition(*partition) for partition in resuming])
        else:
            # A pause would outlast the assignment.
            self._consumer.resume([TopicPartition(*partition) for partition in self._paused])
            self._consumer.assign(
                [
                    TopicPartition(*partition, offset, leader_epoch=-1 if epoch is None else epoch)
                    for partition, (offset, epoch) in positions.items()
                ]
            )
            self._paused, self._delivered = {}, set()
        self._positions = wanted

    def fetch(self, limit: int, timeout: float) -> list[PartitionBatch]:
        try:
            messages = self._consumer.consume(limit, 0) or self._consumer.consume(1, timeout)
        except KafkaException as error:
            raise self._config.failure("read", error.args[0]) from None
        if events := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        grouped: defaultdict[Partition, list[Any]] = defaultdict(list)
        by_topic: Iterable[tuple[str | None, Iterable[Any]]] = groupby(messages, Message.topic)
        if len(self._topics) == 1:
            by_topic = zip(self._topics, [messages], strict=True)
        for topic, of_topic in by_topic:
            for number, stretch in groupby(of_topic, Message.partition):
                grouped[Partition(topic or "", number or 0)] += stretch
        # Messages that were taken just before a rebalance belong to the assignment that it ended.
        owned = {p: its for p, its in grouped.items() if p in self._positions}
        self._positions |= {partition: its[-1].offset() + 1 for partition, its in owned.items()}
        self._delivered.update(owned)
        for event in events:
            self._note(event)
        return [self._part(partition, its) for partition, its in owned.items()]

    def _note(self, event: Any) -> None:
        code, partition = event.error().code(), Partition(event.topic(), event.partition())
        needless = not self._group and code == KafkaError.GROUP_AUTHORIZATION_FAILED
        if code == KafkaError._PARTITION_EOF or code in _OUT_OF_RANGE:
            if partition in self._positions and code in _OUT_OF_RANGE:
                raise OutOfRange(f"{partition} no longer has the offset that kref was to read.")
            if partition in self._positions:
                self._positions[partition] = max(self._positions[partition], event.offset())
        elif not needless and code not in _RECOVERS:
            raise self._config.failure(f"read {event.topic() or ''}".strip(), event.error())

    def positions(self) -> dict[Partition, int]:
        return self._positions

    def commit(self, commits: Mapping[Partition, Commit]) -> None:
        offsets = [TopicPartition(*partition, *commit) for partition, commit in commits.items()]
        commit: Any = partial(self._consumer.commit, offsets=offsets, asynchronous=False)
        try:
            # A callback holds the handle, so no other thread could use it.
            answers = (
                commit() if self._in_callback else self._calls.run(commit, self._config.timeout)
            )
            errors = [answer.error for answer in answers if answer.error]
        except KafkaException as error:
            errors = [error.args[0]]
        except TimeoutError:
            raise self._config.failure("commit offsets") from None
        for refusal in errors:
            if refusal.code() in FENCED:
                raise fenced(self._group)
            raise self._config.failure("commit offsets", refusal)

    def membership(self) -> object:
        return self._consumer.consumer_group_metadata()

    def throttled_until(self) -> float:
        return self._config.throttled_until

    def close(self) -> None:
        self._listener = None
        self._calls.finish(self._consumer.close)

    def _part(self, partition: Partition, messages: list[Any]) -> PartitionBatch:
        def column(read: Any) -> list[Any]:
            return list(map(read, messages))

        values, span = column(Message.value), range(messages[0].offset(), messages[-1].offset() + 1)
        return make_part(
            partition,
            offsets=span if len(span) == len(messages) else column(Message.offset),
            values=self._values(values, _headers(messages)) if self._values else values,
            keys=column(Message.key),
            times=list(map(itemgetter(1), map(Message.timestamp, messages))),
            epoch=messages[-1].leader_epoch(),
        )


def _headers(messages: list[Any]) -> list[Headers]:
    """The library cannot give the headers of a message if one's name is not UTF-8."""
    try:
        return list(map(Message.headers, messages))  # type: ignore[arg-type]
    except (UnicodeDecodeError, SystemError):
        return [None] if len(messages) == 1 else [_headers([one])[0] for one in messages]
