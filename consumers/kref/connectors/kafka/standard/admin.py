"""Questions about the cluster, through kafka-python."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.consumer import OffsetSpec

from kref.connectors.kafka.client import Commit, Found, Isolation, Topic, Undecided, When
from kref.connectors.kafka.parts import known
from kref.connectors.kafka.standard.config import Config
from kref.connectors.kafka.timeouts import TimedCalls
from kref.records.messages import Partition

T = TypeVar("T")

Resource = tuple[str, str]
"""`topic` or `group`, and its name."""

_DENIED = errors.TopicAuthorizationFailedError.errno


class StandardAdmin:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._calls = TimedCalls()
        self._admin = config.open(KafkaAdminClient, {"request.timeout.ms": config.timeout_ms})

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        def describe() -> dict[str, Topic]:
            found = {}
            for topic in self._admin.describe_topics(list(names)):
                error = errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    id = topic.get("topic_id")
                    copies = [len(its["replica_nodes"]) for its in topic["partitions"]]
                    found[topic["name"]] = Topic(
                        id and str(id), len(copies), min(copies, default=1)
                    )
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error()
            return found

        return self._ask(f"look up {', '.join(names)}", describe)

    def create(self, name: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        shape = {"num_partitions": partitions, "replication_factor": replicas, "configs": config}

        def create() -> None:
            try:
                self._admin.create_topics({name: shape})
            except errors.TopicAlreadyExistsError:
                return

        self._ask(f"create {name}", create)

    def config(self, topic: str) -> dict[str, str]:
        def describe() -> dict[str, str]:
            try:
                found = self._admin.describe_configs(
                    [ConfigResource("TOPIC", topic)], config_filter="all"
                )
            except errors.KafkaError:
                # Not allowed, or not understood. An outage will show in the next call.
                return {}
            entries = found.get("topic", {}).get(topic, {})
            return {name: entry["value"] for name, entry in entries.items() if entry.get("value")}

        return self._ask(f"read the settings of {topic}", describe)

    def offsets(
        self, partitions: Collection[Partition], when: When, isolation: Isolation = "read_committed"
    ) -> dict[Partition, Found]:
        if not partitions:
            return {}
        spec = when if isinstance(when, int) else OffsetSpec[when.upper()]
        specs = {TopicPartition(*partition): spec for partition in partitions}
        found = self._ask(
            "look up offsets", lambda: self._admin.list_partition_offsets(specs, isolation)
        )
        return {
            Partition(*where): Found(answer.offset, answer.timestamp, known(answer.leader_epoch))
            for where, answer in found.items()
            if answer.offset >= 0
        }

    def committed(
        self, group: str, partitions: Collection[Partition], stable: bool = False
    ) -> dict[Partition, Commit]:
        if not partitions:
            return {}
        asked = {group: [TopicPartition(*partition) for partition in partitions]}

        def requests(specs: object) -> Iterator[tuple[object, Any]]:
            """The library's admin client has no way to ask for stable offsets."""
            for name, request in KafkaAdminClient._list_group_offsets_requests(self._admin, specs):
                request.require_stable = stable
                yield name, request

        def fetch() -> Any:
            self._admin._list_group_offsets_requests = requests
            try:
                return self._admin.list_group_offsets(asked)
            except errors.UnstableOffsetCommitError:
                raise Undecided(group) from None

        found = self._ask(f"read the offsets of group {group}", fetch)
        return {
            Partition(*where): Commit(answer.offset, (answer.metadata or "").rstrip("\0"))
            for where, answer in found[group].items()
            if answer.offset >= 0
        }

    def commit(self, group: str, commits: Mapping[Partition, Commit]) -> bool:
        def alter() -> bool:
            for error in self._admin.alter_group_offsets(group, as_offsets(commits)).values():
                if error in (errors.UnknownMemberIdError, errors.RebalanceInProgressError):
                    return False
                if error is not errors.NoError:
                    raise error()
            return True

        return self._ask(f"set the offsets of group {group}", alter)

    def rights(self, topics: Collection[str], groups: Collection[str]) -> dict[Resource, set[str]]:
        """The operations that this user may do, on those of them for which the broker tells."""

        def describe() -> dict[Resource, set[str]]:
            found = {("topic", t["name"]): t for t in self._admin.describe_topics(list(topics))}
            for group in groups:
                try:
                    found["group", group] = self._admin.describe_groups([group])[group]
                except errors.GroupAuthorizationFailedError:
                    found["group", group] = {"error_code": _DENIED}
                if failure := found["group", group].get("error"):
                    raise errors.CoordinatorNotAvailableError(failure)
            told = {r: its.get("authorized_operations") for r, its in found.items()}
            denied = {r: set[str]() for r, its in found.items() if its.get("error_code") == _DENIED}
            return {r: set(allowed) for r, allowed in told.items() if allowed} | denied

        # Later versions say nothing of the rights to a group that does not exist yet.
        self._admin._describe_groups_request = lambda ids: DescribeGroupsRequest(
            groups=list(ids), include_authorized_operations=True, max_version=5
        )
        return self._ask("look up this user's rights", describe)

    def may_create(self, name: str) -> bool:
        def rehearse() -> bool:
            try:
                self._admin.create_topics([name], validate_only=True)
            except errors.BrokerResponseError as error:
                return bool(error.errno != _DENIED)
            return True

        return self._ask(f"try creating {name}", rehearse)

    def close(self) -> None:
        # Closing also ends any call that hangs, so it must not wait its turn.
        TimedCalls().finish(self._admin.close)

    def _ask(self, doing: str, call: Callable[[], T]) -> T:
        try:
            return self._calls.run(call, self._config.timeout, _is_passing)
        except (errors.KafkaError, TimeoutError) as error:
            raise self._config.failure(doing, error) from None


def _is_passing(error: Exception) -> bool:
    return isinstance(error, errors.RetriableError)


def as_offsets(commits: Mapping[Partition, Commit]) -> dict[Any, Any]:
    # confluent-kafka ends its notes with a NUL, and reads past the end of one that has none.
    return {
        TopicPartition(*partition): OffsetAndMetadata(offset, f"{note}\0", -1)
        for partition, (offset, note) in commits.items()
    }
