"""Questions about the cluster, through confluent-kafka."""

import struct
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from kref.connectors.kafka.client import Commit, Found, Isolation, Topic, Undecided, When
from kref.connectors.kafka.confluent.config import Config
from kref.connectors.kafka.parts import known
from kref.connectors.kafka.timeouts import RETRY_SECONDS
from kref.records.messages import Partition

Key = TypeVar("Key")

_HOPELESS = {KafkaError._AUTHENTICATION, KafkaError._SSL}
_PASSING = {
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_CONTROLLER,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
}


class ConfluentAdmin:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._admin = config.open(AdminClient, {"socket.timeout.ms": int(config.timeout * 1000)})

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        doing, absent = f"look up {', '.join(names)}", {KafkaError.UNKNOWN_TOPIC_OR_PART}
        asked = TopicCollection(list(names))
        found = self._ask(doing, lambda: self._admin.describe_topics(asked), absent)
        return {name: _topic(_spelt(t.topic_id), t.partitions) for name, t in found.items()}

    def create(self, name: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        self._ask(
            f"create {name}",
            lambda: self._admin.create_topics(
                [NewTopic(name, partitions, replicas, config=dict(config))]
            ),
            expected={KafkaError.TOPIC_ALREADY_EXISTS},
        )

    def config(self, topic: str) -> dict[str, str]:
        if topic not in self.topics([topic]):
            return {}
        resource = ConfigResource(ResourceType.TOPIC, topic)
        found = self._ask(
            f"read the settings of {topic}",
            lambda: self._admin.describe_configs([resource]),
            expected={KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE},
        )
        entries = found.get(resource, {})
        return {name: entry.value for name, entry in entries.items() if entry.value}

    def offsets(
        self, partitions: Collection[Partition], when: When, isolation: Isolation = "read_committed"
    ) -> dict[Partition, Found]:
        if not partitions:
            return {}
        specs: Any = OffsetSpec
        spec = specs.for_timestamp(when) if isinstance(when, int) else getattr(specs, when)()
        found = self._ask(
            "look up offsets",
            lambda: self._admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=IsolationLevel[isolation.upper()],
            ),
        )
        # Where a leader died during the request, librdkafka gives no offset, and no error.
        if not isinstance(when, int) and any(answer.offset < 0 for answer in found.values()):
            cause = KafkaError(KafkaError.LEADER_NOT_AVAILABLE)
            raise self._config.failure("look up offsets", cause)
        return {
            Partition(where.topic, where.partition): Found(
                answer.offset, answer.timestamp, known(answer.leader_epoch)
            )
            for where, answer in found.items()
            if answer.offset >= 0
        }

    def committed(
        self, group: str, partitions: Collection[Partition], stable: bool = False
    ) -> dict[Partition, Commit]:
        if not partitions:
            return {}
        doing = f"read the offsets of group {group}"
        asked = ConsumerGroupTopicPartitions(group, [TopicPartition(*p) for p in partitions])
        found = self._ask(
            doing, lambda: self._admin.list_consumer_group_offsets([asked], require_stable=stable)
        )
        commits = {}
        for answer in found[group].topic_partitions:
            if answer.error and answer.error.code() == KafkaError.UNSTABLE_OFFSET_COMMIT:
                raise Undecided(group)
            if answer.error:
                raise self._config.failure(doing, answer.error)
            if answer.offset >= 0:
                where = Partition(answer.topic, answer.partition)
                commits[where] = Commit(answer.offset, answer.metadata or "")
        return commits

    def commit(self, group: str, commits: Mapping[Partition, Commit]) -> bool:
        doing = f"set the offsets of group {group}"
        has_members = {KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS}
        asked = ConsumerGroupTopicPartitions(
            group, [TopicPartition(*partition, *commit) for partition, commit in commits.items()]
        )
        found = self._ask(
            doing, lambda: self._admin.alter_consumer_group_offsets([asked]), has_members
        )
        if group not in found:
            return False
        for answer in found[group].topic_partitions:
            if answer.error and answer.error.code() in has_members:
                return False
            if answer.error:
                raise self._config.failure(doing, answer.error)
        return True

    def close(self) -> None:
        # The handle has no close(): it ends with its last reference.
        vars(self).pop("_admin", None)

    def _ask(
        self,
        doing: str,
        request: Callable[[], Mapping[Key, Future[Any]]],
        expected: Collection[int] = (),
    ) -> dict[Key, Any]:
        """The answers to a request, less those that failed with an `expected` code."""
        deadline = time.monotonic() + self._config.timeout
        self._admin.poll(0)
        self._config.last_error = None
        while True:
            futures = request()
            while wait(futures.values(), RETRY_SECONDS).not_done:
                self._admin.poll(0)
                broken = self._config.last_error
                if time.monotonic() > deadline or (broken and broken.code() in _HOPELESS):
                    raise self._config.failure(doing)
            errors = {key: future.exception() for key, future in futures.items()}
            for error in filter(None, errors.values()):
                if not isinstance(error, KafkaException):
                    raise error
                if (code := error.args[0].code()) in expected:
                    continue
                if code not in _PASSING or time.monotonic() > deadline:
                    raise self._config.failure(doing, error.args[0])
                time.sleep(RETRY_SECONDS)
                break
            else:
                return {key: futures[key].result() for key, error in errors.items() if not error}


def _topic(id: str | None, partitions: Collection[Any]) -> Topic:
    # Partitions that are being moved have more replicas for a while.
    return Topic(id, len(partitions), min((len(p.replicas) for p in partitions), default=1))


def _spelt(id: Any) -> str | None:
    """A topic's id as kafka-python spells it, so that a change of client is no change of topic."""
    raw = struct.pack(">qq", id.get_most_significant_bits(), id.get_least_significant_bits())
    return str(uuid.UUID(bytes=raw)) if any(raw) else None
