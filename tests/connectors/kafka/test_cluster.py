"""Three brokers, in librdkafka's mock cluster: a second implementation of the protocol."""

import pytest
from confluent_kafka import Producer

from kref.connectors.kafka import prepare_topics
from tests.support.polling import ids_of, numbered, read, values_of
from tests.support.topics import consume, produce


@pytest.fixture
def brokers():
    """It cannot be asked to create topics, but makes any that a producer looks for."""
    host = Producer({"test.mock.num.brokers": 3, "log_level": 0})
    for name in ("in", "in.points", "in.anomalies", "in.rejects"):
        cluster = host.list_topics(name, timeout=60)
    yield ",".join(f"{broker.host}:{broker.port}" for broker in cluster.brokers.values())
    host.close()


def test_partitions_with_different_leaders_are_read_written_and_committed(
    brokers, client, configure, source, sink
):
    # The mock's answer to a recent ApiVersions request is one that kafka-python cannot read.
    options = {"api.version": "2.3"} if client == "kafka-python" else {}
    settings = configure("in", kafka_option=options)
    ids = produce(brokers, "in", numbered(100))
    prepare_topics(settings, store_id="own")
    reader, output = source(settings), sink(settings)

    runs = read(reader, 100)
    output.send("points", values_of(runs), values_of(runs))
    output.flush()
    reader.commit({partition: extent.position for partition, extent in reader.extents().items()})

    assert sorted(ids_of(runs)) == sorted(ids)
    assert {message.value() for message in consume(brokers, "in.points", 100)} == set(numbered(100))
    assert reader.backlogged() == set()
    prepare_topics(settings, store_id="own")
