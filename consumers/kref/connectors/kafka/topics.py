"""The input and output topics, as the admin client shows them."""

import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from kref.connectors.kafka.client import Admin, Isolation, Topic, When
from kref.connectors.kafka.errors import Denied
from kref.connectors.kafka.timeouts import RETRY_SECONDS
from kref.records.messages import Disconnected, Partition
from kref.schemas.settings.kafka import KafkaSettings

USUAL_SIZE_LIMIT = 1_000_000
_CLIENT_SIZE_LIMIT = 64 << 20
FRAMING = 256
"""What a batch of one message takes up, beside its key and value."""


def find_inputs(admin: Admin, settings: KafkaSettings) -> dict[str, Topic]:
    topics = admin.topics(settings.topic)
    for name in settings.topic:
        if name not in topics:
            raise Disconnected(
                f"There is no topic {name} on Kafka at {settings.brokers}. "
                "Check --topic, or create it: kref never creates its input."
            )
    return topics


def find_outputs(admin: Admin, settings: KafkaSettings) -> dict[str, Topic]:
    """Those that exist. ACLs may hide the incidents topic, which nothing else needs."""
    found = admin.topics(settings.outputs.values())
    with suppress(Denied):
        found |= admin.topics([settings.incidents_topic])
    return found


def create_outputs(admin: Admin, settings: KafkaSettings, only: str | None = None) -> None:
    """Each gets as many partitions as the widest input, and as many replicas as the safest."""
    names = [only] if only else list(settings.outputs.values())
    if not (missing := set(names) - admin.topics(names).keys()):
        return
    inputs = find_inputs(admin, settings).values()
    partitions, replicas = max(t.partitions for t in inputs), max(t.replicas for t in inputs)
    # The brokers' default is never fewer than one, and may be what their policy demands.
    replicas = replicas if replicas > 1 else -1
    for name in sorted(missing):
        # Compaction would drop all but the last point of each key, and refuse those with none.
        admin.create(name, partitions, replicas, {"cleanup.policy": "delete"})
    deadline = time.monotonic() + settings.broker_timeout
    while missing := missing - admin.topics(missing).keys():
        if time.monotonic() > deadline:
            raise Disconnected(f"Kafka has created {min(missing)}, but does not list it yet.")
        time.sleep(RETRY_SECONDS)


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [Partition(name, n) for name, topic in topics.items() for n in range(topic.partitions)]


def offsets_at(admin: Admin, partitions: list[Partition], when: When) -> dict[Partition, int]:
    found = admin.offsets(partitions, "latest") | admin.offsets(partitions, when)
    return {partition: at.offset for partition, at in found.items()}


def kept_offsets(
    admin: Admin, partitions: Collection[Partition], isolation: Isolation = "read_committed"
) -> dict[Partition, range]:
    firsts = admin.offsets(partitions, "earliest")
    ends = admin.offsets(partitions, "latest", isolation)
    return {
        partition: range(firsts[partition].offset, ends[partition].offset) for partition in ends
    }


def size_limit(configs: Iterable[Mapping[str, str]]) -> int:
    limits = (int(config.get("max.message.bytes", USUAL_SIZE_LIMIT)) for config in configs)
    return min(_CLIENT_SIZE_LIMIT, *limits)


def is_compacted(config: Mapping[str, str]) -> bool:
    return "compact" in config.get("cleanup.policy", "")
