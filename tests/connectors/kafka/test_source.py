"""What a source promises, with either client."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from confluent_kafka import Producer

from kref.connectors.kafka import source as source_module
from kref.records.messages import Disconnected, Partition
from kref.schemas.errors import Unavailable
from tests.support.polling import ids_of, numbered, poll_until, read, values_of
from tests.support.topics import (
    committed,
    delete_topic,
    partition_count,
    produce,
)


def share_out(sources, each):
    """Poll side by side, as workers do, until every source owns `each` partitions."""
    owned = dict.fromkeys(sources, 0)

    def settled(source, _):
        owned[source] = len(source.extents())
        return set(owned.values()) == {each}

    with ThreadPoolExecutor(len(sources)) as threads:
        list(threads.map(lambda s: poll_until(s, partial(settled, s)), sources))


def test_a_run_holds_what_was_written(brokers, topic, configure, source):
    name, now = topic(), int(time.time() * 1000)
    values, keys, times = (
        [b"{}", None, b"", b"\xff"],
        [None, b"gone", b"", b"k"],
        range(now, now + 4),
    )
    produce(brokers, name, values, keys=keys, times=times)

    runs = read(source(configure(name)), 4)

    assert {run.partition for run in runs} == {Partition(name, 0)}
    assert [offset for run in runs for offset in run.offsets] == [0, 1, 2, 3]
    assert values_of(runs) == values
    assert [key for run in runs for key in run.keys or [None] * len(run.offsets)] == keys
    assert [time for run in runs for time in run.times] == list(times)


def test_reads_all_four_codecs_from_several_topics(brokers, topic, configure, source):
    written = {}
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        # Values that shrink, or the producer would send them uncompressed.
        values = [codec.encode() * 50 + number for number in numbered(40)]
        ids = produce(brokers, topic(2), values, config={"compression.type": codec})
        written |= zip(ids, values, strict=True)

    runs = read(source(configure(*{id.split(":")[0] for id in written})), len(written))

    assert dict(zip(ids_of(runs), values_of(runs), strict=True)) == written


def test_resumes_from_what_was_committed_not_from_what_was_read(brokers, topic, configure, source):
    name = topic()
    produce(brokers, name, numbered(10))
    first = source(configure(name))
    read(first, 10)
    first.commit({Partition(name, 0): 4})
    first.close()

    assert values_of(read(source(configure(name)), 6)) == numbered(6, start=4)


def test_an_aborted_transaction_is_not_read_and_leaves_no_lag(brokers, topic, configure, source):
    name = topic()
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": name})
    producer.init_transactions(60)
    for value, end in [(b"no", producer.abort_transaction), (b"yes", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(name, value)
        producer.flush(60)
        end(60)
    reader = source(configure(name))

    runs = poll_until(reader, lambda _: list(reader.extents().values()) == [(4, 4)])

    assert values_of(runs) == [b"yes"]


def test_members_share_partitions_and_take_over_what_is_not_committed(
    brokers, topic, configure, source
):
    name = topic(4)
    one, two = source(configure(name)), source(configure(name))
    share_out([one, two], 2)
    ids = produce(brokers, name, numbered(8))
    assert sorted(ids_of(read(one, 4) + read(two, 4))) == sorted(ids)

    one.commit(dict.fromkeys(one.extents(), 2))
    assert committed(brokers, f"g-{name}", name) == {p.number: 2 for p in one.extents()}

    uncommitted = [id for id in ids if int(id.split(":")[1]) in {p.number for p in two.extents()}]
    two.close()
    assert sorted(ids_of(read(one, 4))) == sorted(uncommitted)


def test_a_paused_partition_waits_while_the_others_are_read(brokers, topic, configure, source):
    name = topic(2)
    reader = source(configure(name))
    poll_until(reader, lambda _: reader.starts)
    reader.pause({Partition(name, 0)})
    produce(brokers, name, numbered(4), partition=0)
    other = produce(brokers, name, [b"other"], partition=1)

    assert ids_of(read(reader, 1)) == other

    reader.pause(set())
    assert values_of(read(reader, 4)) == numbered(4)


def test_pausing_in_mid_stream_skips_and_repeats_nothing(brokers, topic, configure, source):
    name = topic()
    produce(brokers, name, numbered(3000))
    reader = source(configure(name))
    runs = read(reader, 1)
    reader.pause({Partition(name, 0)})
    assert reader.poll(0.2) == []

    reader.pause(set())
    runs += read(reader, 3000 - len(values_of(runs)))

    assert values_of(runs) == numbered(3000)


def test_pausing_partitions_in_turn_skips_and_repeats_nothing(brokers, topic, configure, source):
    ids = produce(brokers, name := topic(3), numbered(6000))
    reader, draw, parts = source(configure(name)), random.Random(0), []
    poll_until(reader, lambda _: reader.starts)

    while len(ids_of(parts)) < len(ids):
        paused = {partition for partition in reader.starts if draw.random() < 0.3}
        reader.pause(paused)
        for _ in range(draw.randrange(4)):
            parts += (polled := reader.source.poll(0.1, 300))
            assert paused.isdisjoint(part.partition for part in polled)

    assert sorted(ids_of(parts)) == sorted(ids)


def test_an_end_that_cannot_be_read_for_a_moment_is_unknown_and_stops_nothing(
    topic, configure, source, monkeypatch
):
    reader = source(configure(topic()))
    poll_until(reader, lambda _: list(reader.extents().values()) == [(0, 0)] and reader.starts)

    def election(partitions, _):
        if partitions:
            raise Disconnected("It has no leader.")
        return {}

    monkeypatch.setattr(reader.source._admin, "offsets", election)

    poll_until(reader, lambda _: list(reader.extents().values()) == [(0, None)])

    monkeypatch.setattr(source_module, "_ELECTION_SECONDS", 0)
    with pytest.raises(Disconnected, match="no leader"):
        poll_until(reader, lambda _: False)


def test_polls_grow_to_thousands_of_small_messages(brokers, topic, configure, source):
    name = topic()
    produce(brokers, name, numbered(30_000))
    sizes = [len(run.offsets) for run in read(source(configure(name)), 30_000)]
    assert 2000 < max(sizes) <= source_module.MOST_MESSAGES


def test_a_poll_of_large_messages_is_bounded_in_bytes(
    brokers, topic, configure, source, monkeypatch
):
    monkeypatch.setattr(source_module, "MOST_BYTES", 500_000)
    name = topic()
    produce(brokers, name, [bytes(10_000)] * 400)
    sizes = [len(run.offsets) for run in read(source(configure(name)), 400)]
    assert max(sizes) <= 50


def test_a_missing_input_is_named_and_not_created(brokers, client, configure, source):
    name = f"missing-{client}"
    with pytest.raises(Unavailable, match=f"no topic {name} .* Check --topic"):
        source(configure(name))
    assert partition_count(brokers, name) == 0


def test_an_input_that_is_deleted_is_not_brought_back(brokers, topic, configure, source):
    name = topic()
    produce(brokers, name, numbered(1))
    reader = source(configure(name))
    read(reader, 1)
    delete_topic(brokers, name)

    with pytest.raises(Unavailable):
        poll_until(reader, lambda _: False)
    assert partition_count(brokers, name) == 0
