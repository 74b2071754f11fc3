"""Gaps and rewinds, as a whole worker meets them: none is silent, and no id names two messages."""

import json
import os
import threading
from contextlib import closing

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition

from kref.runtime.worker.loop import Worker
from kref.schemas.errors import Unavailable
from kref.state.store import Change
from tests.support.servers import wait_for
from tests.support.topics import (
    admin_of,
    committed,
    consume,
    create_topic,
    delete_records,
    delete_topic,
    produce,
)
from tests.support.traffic import encoded, records
from tests.support.worker import counted, fed

CLIENTS = "kafka-python", "confluent-kafka"


def traffic(brokers, name, count, label=""):
    """Each message has a key of its own, which its point takes."""
    keys = [f"{label}{number}".encode() for number in range(count)]
    return produce(brokers, name, encoded(records(count)), keys=keys)


def points(brokers, name, count):
    """The id and the key of each point."""
    messages = consume(brokers, f"{name}.points", count)
    return [(json.loads(message.value())["id"], message.key()) for message in messages]


def distinct_ids(brokers, name, count):
    pairs = set(points(brokers, name, count))
    ids = {id for id, _ in pairs}
    assert len(ids) == len(pairs) == len({key for _, key in pairs})
    return ids


def jumps(report):
    return {e: n for e, n in report.events.items() if e not in ("assigned", "revoked", "lost")}


def move_group(brokers, group, name, offset):
    admin, moved = admin_of(brokers), [TopicPartition(name, 0, offset)]
    asked = ConsumerGroupTopicPartitions(group, moved)
    admin.alter_consumer_group_offsets([asked])[group].result(60)
    assert committed(brokers, group, name) == {0: offset}


def expire_offsets(brokers, group):
    admin = admin_of(brokers)
    admin.delete_consumer_groups([group])[group].result(60)


def forget_offsets(store):
    store.apply(Change(put={("counted", name): None for name in store.table("counted")}))


def remake(brokers, name):
    delete_topic(brokers, name)
    create_topic(brokers, name=name)


@pytest.mark.parametrize("read_before", [0, 20])
def test_a_group_whose_offsets_expired_resumes_from_the_store(
    brokers, topic, configure, worker, read_before
):
    settings = configure(name := topic(), start_from="latest")
    traffic(brokers, name, 7, "history")
    with closing(worker(settings)) as first:
        traffic(brokers, name, read_before, "first")
        first.sent(read_before)
        first.placed()
    expire_offsets(brokers, first.group)
    traffic(brokers, name, 500)

    report = worker(settings).sent(500)

    assert (report.projected, jumps(report)) == (500, {})
    assert len(distinct_ids(brokers, name, read_before + 500)) == read_before + 500


def test_another_group_on_the_same_store_starts_where_it_is_told(brokers, topic, configure, worker):
    traffic(brokers, name := topic(), 30)
    with closing(worker(configure(name))) as first:
        first.sent(30)

    report = worker(configure(name, group=f"{name}-again")).sent(30)

    assert (jumps(report), counted(first.store)) == ({"rewound": 1}, 30)


def test_retention_that_overtakes_a_running_worker_is_told(
    brokers, topic, configure, worker, monkeypatch, caplog
):
    outage, process = threading.Event(), Worker._process

    def unless_down(self, parts):
        if outage.is_set():
            raise Unavailable("The registry is down.")
        return process(self, parts)

    monkeypatch.setattr(Worker, "_process", unless_down)
    traffic(brokers, name := topic(), 10, "first")
    running = worker(configure(name))
    running.sent(10)
    outage.set()
    traffic(brokers, name, 1, "in hand")
    running.until(lambda report: report.waiting_for)
    traffic(brokers, name, 2100)
    delete_records(brokers, name, before=2012)
    outage.clear()

    report = running.sent(110)

    assert (report.projected, report.missed, jumps(report)) == (110, 2001, {"deleted": 1})
    assert f"Offsets 11 to 2011 of {name}:0 were deleted before kref read them" in caplog.text


def test_retention_that_passed_a_stopped_worker_is_told(brokers, topic, configure, worker):
    traffic(brokers, name := topic(), 10, "first")
    with closing(worker(configure(name))) as first:
        first.sent(10)
    traffic(brokers, name, 10)
    delete_records(brokers, name, before=17)

    report = worker(configure(name)).sent(3)

    assert (report.missed, jumps(report)) == (7, {"deleted": 1})


def test_a_rewind_reaches_the_feed_but_not_the_totals_and_a_skip_is_told(
    brokers, topic, configure, worker, caplog
):
    ids = traffic(brokers, name := topic(), 100)
    with closing(worker(configure(name))) as first:
        first.sent(100)
    move_group(brokers, first.group, name, 40)

    with closing(worker(configure(name))) as second:
        assert jumps(second.sent(60)) == {"rewound": 1}
    assert (fed(first.store), counted(first.store)) == (ids + ids[40:], 100)
    assert f"moved back over offsets 40 to 99 of {name}:0" in caplog.text

    traffic(brokers, name, 50, "later")
    move_group(brokers, first.group, name, 130)
    report = worker(configure(name)).sent(20)
    assert (report.missed, jumps(report), counted(first.store)) == (30, {"skipped": 1}, 120)


@pytest.mark.parametrize("client", ["kafka-python"], ids=["both clients on one cluster"])
def test_a_log_that_was_cut_short_is_read_on_from_the_cut_with_new_ids(
    own_kafka, configure, worker, caplog
):
    """For each client: a worker that runs throughout, and one that stops, with two refills."""
    (broker,) = own_kafka(proxied=1).brokers
    cases = [(c, *how) for c in CLIENTS for how in [(True, 150), (False, 150), (False, 50)]]
    # That client rides out the restart in its group, and must then notice the cut by itself.
    lasting = {"session.timeout.ms": "200000"}
    with closing(broker.proxy()) as proxy:
        streams = []
        for client, runs_on, refill in cases:
            traffic(broker.address, name := create_topic(broker.address), 200, "kept")
            (segment,) = (broker.data / f"{name}-0").glob("*.log")
            size = segment.stat().st_size
            traffic(broker.address, name, 100, "lost")
            settings = configure(
                name,
                brokers=proxy.address,
                kafka_client=client,
                broker_timeout=90,
                kafka_option=lasting if client == "confluent-kafka" else {},
            )
            (running := worker(settings)).sent(300)
            if not runs_on:
                running.close()
            streams.append((settings, running, runs_on, refill, segment, size))
        proxy.stop()
        broker.kill()
        for *_, segment, size in streams:
            os.truncate(segment, size)
        broker.start()
        for settings, _, _, refill, *_ in streams:
            traffic(broker.address, settings.prefix, refill, "new")
        proxy.start()

        for settings, running, runs_on, refill, *_ in streams:
            running, name = running if runs_on else worker(settings), settings.prefix
            report = running.sent(refill + 300 * runs_on)
            running.close()
            assert jumps(report) == {"truncated": 1}
            assert f"lost offsets 200 to 299 of {name}:0" in caplog.text
            assert len(distinct_ids(broker.address, name, 300 + refill)) == 300 + refill
            assert counted(running.store) == 300 + refill


@pytest.mark.parametrize("emptied", ["while running", "while stopped"])
def test_a_remade_topic_keeps_its_own_ids_when_the_store_forgets(
    brokers, topic, configure, worker, emptied
):
    traffic(brokers, name := topic(), 50, "old")
    with closing(worker(configure(name))) as first:
        first.sent(50)
        remake(brokers, name)
        first.until(lambda report: jumps(report) == {"remade": 1})
        wait_for(lambda: committed(brokers, first.group, name) == {0: 0})
        if emptied == "while running":
            forget_offsets(first.store)
            wait_for(lambda: first.store.table("counted"))
    if emptied == "while running":
        expire_offsets(brokers, first.group)
    else:
        forget_offsets(first.store)
    traffic(brokers, name, 60, "new")

    worker(configure(name)).sent(60)

    assert len(distinct_ids(brokers, name, 110)) == 110


@pytest.mark.parametrize("remade", [False, True])
def test_new_state_that_takes_over_gives_the_same_ids_only_to_the_same_messages(
    brokers, topic, configure, worker, remade
):
    traffic(brokers, name := topic(), 50, "old")
    with closing(worker(configure(name), "lost")) as first:
        first.sent(50)
    if remade:
        remake(brokers, name)
    traffic(brokers, name, 60, "new")

    worker(configure(name, take_over=True), "new").sent(60 if remade else 110)

    assert len(distinct_ids(brokers, name, 110 if remade else 160)) == 110


def test_a_damaged_row_of_offsets_is_named_and_rebuilt(brokers, topic, configure, worker, caplog):
    traffic(brokers, name := topic(), 5, "old")
    with closing(worker(configure(name))) as first:
        first.sent(5)
    remake(brokers, name)
    traffic(brokers, name, 3, "new")
    with closing(worker(configure(name))) as second:
        second.sent(3)
    first.store.apply(Change(put={("counted", f"{name}:0"): b"{\xff"}))
    traffic(brokers, name, 4, "later")

    assert worker(configure(name)).sent(4).projected == 4

    assert (len(distinct_ids(brokers, name, 12)), counted(first.store)) == (12, 12)
    assert f"offsets of {name}:0 were damaged, and have been rebuilt" in caplog.text


def test_commits_pass_transaction_markers_and_aborted_messages(brokers, topic, configure, worker):
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": (name := topic())})
    producer.init_transactions(60)
    for end in producer.commit_transaction, producer.abort_transaction:
        producer.begin_transaction()
        producer.produce(name, encoded(records(1))[0])
        producer.flush(60)
        end(60)

    running = worker(configure(name))

    wait_for(lambda: committed(brokers, running.group, name) == {0: 4})
    assert (running.placed().projected, jumps(running.report)) == (1, {})
