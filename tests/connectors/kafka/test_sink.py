"""What a sink and a publisher promise, with either client."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer

from kref.connectors.kafka import Publisher
from kref.connectors.kafka import sink as sink_module
from kref.schemas.errors import KrefError
from tests.support.polling import numbered
from tests.support.topics import consume, create_topic, partition_count


def test_each_outlet_has_its_topic_and_every_message_names_the_store(
    brokers, topic, configure, sink
):
    name = topic(3)
    output = sink(configure(name), "store-1")
    for outlet in ("points", "anomalies", "rejects"):
        output.send(outlet, [outlet.encode(), b"no key"], [b"key", None])
    output.flush()

    for outlet in ("points", "anomalies", "rejects"):
        assert partition_count(brokers, f"{name}.{outlet}") == 3
        messages = consume(brokers, f"{name}.{outlet}", 2)
        assert {(m.key(), m.value()) for m in messages} == {
            (b"key", outlet.encode()),
            (None, b"no key"),
        }
        assert [m.headers() for m in messages] == [[("kref-store", b"store-1")]] * 2


def test_a_key_lands_where_a_murmur2_producer_put_its_record(brokers, topic, configure, sink):
    name = topic(7)
    keys = [b"", b"k" * 300, b"\xff\xfe\xfd", *numbered(100)]
    producer = Producer({"bootstrap.servers": brokers, "partitioner": "murmur2_random"})
    for key in keys:
        producer.produce(name, b"record", key)
    producer.flush(60)
    output = sink(configure(name))

    output.send("points", [b"point"] * len(keys), keys)
    output.flush()

    records, points = (
        {m.key(): m.partition() for m in consume(brokers, t, len(keys))}
        for t in (name, f"{name}.points")
    )
    assert points == records
    assert len(set(points.values())) == 7


def test_a_message_of_the_largest_size_fits_a_topic_with_a_small_limit(
    brokers, topic, configure, sink
):
    name = topic()
    create_topic(brokers, name=f"{name}.rejects", config={"max.message.bytes": "20000"})
    output = sink(configure(name), "f" * 32)
    assert 19_000 < output.largest < 20_000

    output.send("rejects", [bytes(output.largest - 3)] * 5, [b"key"] * 5)
    output.flush()

    assert len(consume(brokers, f"{name}.rejects", 5)) == 5


def test_sending_past_the_bound_waits_for_what_is_in_flight(
    kafka, proxy, configure, sink, monkeypatch
):
    monkeypatch.setattr(sink_module, "MOST_IN_FLIGHT", 100_000)
    output = sink(configure(create_topic(kafka.address), brokers=proxy.address, broker_timeout=2))
    output.send("points", [bytes(1000)] * 60, None)
    output.flush()
    proxy.frozen = True
    output.send("points", [bytes(1000)] * 60, None)

    with pytest.raises(KrefError, match="Cannot write"):
        output.send("points", [bytes(1000)] * 60, None)


def test_each_thread_learns_where_its_own_records_landed(brokers, topic, configure, closing):
    name = topic(3)
    publisher = closing(Publisher(configure(name, topic())))
    batches = [numbered(20, start) for start in range(0, 160, 20)]

    with ThreadPoolExecutor(4) as threads:
        receipts = list(threads.map(publisher.publish, batches))

    stored = {
        ((m.topic(), m.partition()), m.offset()): m.value() for m in consume(brokers, name, 160)
    }
    assert [[stored[receipt] for receipt in its] for its in receipts] == batches


def test_a_record_too_large_for_the_topic_stops_its_whole_batch(topic, configure, closing):
    name = topic(config={"max.message.bytes": "5000"})
    publisher = closing(Publisher(configure(name)))

    with pytest.raises(KrefError, match=r"Record 2 has 6,000 bytes.*Nothing was written"):
        publisher.publish([b"{}", bytes(6000)])

    assert publisher.publish([b"{}"]) == [((name, 0), 0)]
