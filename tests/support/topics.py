"""Make, fill and read topics from outside, with a client that shares no code with kref."""

import uuid
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)
from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from kafka.protocol.admin import AlterClientQuotasRequest

from tests.support.servers import wait_for

PATIENCE = 120


def _config(brokers, **more):
    return {"bootstrap.servers": brokers, "log_level": 0, **more}


def admin_of(brokers):
    return AdminClient(_config(brokers))


def partition_count(brokers, topic):
    """0 if there is no such topic. Asking for all topics cannot create one."""
    found = admin_of(brokers).list_topics(timeout=PATIENCE).topics.get(topic)
    return len(found.partitions) if found else 0


def create_topic(brokers, partitions=1, name=None, config=None):
    name = name or f"t-{uuid.uuid4().hex[:10]}"
    admin = admin_of(brokers)
    admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result(PATIENCE)
    wait_for(lambda: partition_count(brokers, name) == partitions)
    return name


def delete_topic(brokers, topic):
    admin = admin_of(brokers)
    admin.delete_topics([topic])[topic].result(PATIENCE)
    wait_for(lambda: not partition_count(brokers, topic))


def add_partitions(brokers, topic, total):
    admin = admin_of(brokers)
    admin.create_partitions([NewPartitions(topic, total)])[topic].result(PATIENCE)
    wait_for(lambda: partition_count(brokers, topic) == total)


def configure_topic(brokers, topic, name, value):
    admin = admin_of(brokers)
    entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    admin.incremental_alter_configs([resource])[resource].result(PATIENCE)


def set_quota(brokers, client_id, kind, rate):
    """Such as a `producer_byte_rate`. None lifts it. Only kafka-python can ask for that."""
    entry = AlterClientQuotasRequest.EntryData
    quota = entry(
        entity=[entry.EntityData(entity_type="client-id", entity_name=client_id)],
        ops=[entry.OpData(key=kind, value=float(rate or 0), remove=rate is None)],
    )

    def is_set():
        async def send():
            return await admin._manager.send(AlterClientQuotasRequest(entries=[quota]))

        with (
            suppress(KafkaError),
            closing(KafkaAdminClient(bootstrap_servers=brokers.split(","))) as admin,
        ):
            return [answer.error_code for answer in admin._manager.run(send).entries] == [0]

    wait_for(is_set)


def delete_records(brokers, topic, before):
    """Delete the start of partition 0, as retention does."""
    admin = admin_of(brokers)
    for deleted in admin.delete_records([TopicPartition(topic, 0, before)]).values():
        deleted.result(PATIENCE)


def produce(brokers, topic, values, *, keys=None, partition=None, times=None, config=None):
    """Write `values`, to each partition in turn unless one is named. Returns their point ids."""
    count = partition_count(brokers, topic)
    # One request at a time keeps the order, and spares the half second that idempotence takes.
    producer = Producer(_config(brokers, **{"max.in.flight": 1, **(config or {})}))
    reports = {}
    for i, value in enumerate(values):
        producer.produce(
            topic,
            value,
            key=keys[i] if keys else None,
            partition=i % count if partition is None else partition,
            timestamp=times[i] if times else 0,
            on_delivery=lambda error, message, i=i: reports.update({i: (error, message)}),
        )
        if i % 50_000 == 49_999:
            producer.flush(PATIENCE)
    assert producer.flush(PATIENCE) == 0
    assert not [error for error, _ in reports.values() if error]
    return [f"{topic}:{m.partition()}:{m.offset()}" for _, (_, m) in sorted(reports.items())]


def committed(brokers, group, topic):
    """The group's committed offsets, by partition number, where it has one."""
    consumer = Consumer(_config(brokers, **{"group.id": group}))
    try:
        asked = [TopicPartition(topic, n) for n in range(partition_count(brokers, topic))]
        return {p.partition: p.offset for p in consumer.committed(asked, PATIENCE) if p.offset >= 0}
    finally:
        consumer.close()


def members(brokers, group):
    admin = admin_of(brokers)
    return admin.describe_consumer_groups([group])[group].result(PATIENCE).members


class Reader:
    """Reads a topic from its start, in no group. `messages` are confluent-kafka's."""

    def __init__(self, brokers, topic, wait_ms=100):
        count = wait_for(lambda: partition_count(brokers, topic), what=f"topic {topic}")
        unused_group = {"group.id": "reader", "enable.auto.commit": False}
        self._consumer = Consumer(
            _config(brokers, **unused_group, **{"fetch.wait.max.ms": wait_ms})
        )
        self._consumer.list_topics(topic, PATIENCE)  # Or it waits 0.5 s to find the leaders.
        self._consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(count)])
        self.messages = []

    def fetch(self, timeout=0.1):
        """The messages that have come since, without keeping them."""
        return [m for m in self._consumer.consume(50_000, timeout) if not m.error()]

    def until(self, condition, timeout=PATIENCE):
        """Read on until `condition(messages)` holds, and return them."""

        def holds():
            self.messages += self.fetch()
            return condition(self.messages)

        wait_for(holds, timeout, what="more messages")
        return self.messages

    def close(self):
        self._consumer.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def consume(brokers, topic, count):
    """A topic's messages, once there are at least `count`."""
    with Reader(brokers, topic) as reader:
        return reader.until(lambda messages: len(messages) >= count)
