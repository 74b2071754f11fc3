"""Brokers that go away, freeze or refuse: nothing hangs, and nothing passes for delivered."""

import threading

import pytest

from kref.connectors.kafka import Publisher
from kref.records.messages import Partition
from kref.schemas.errors import Unavailable
from tests.support.polling import numbered, poll_until, read, values_of
from tests.support.servers import wait_for
from tests.support.topics import add_partitions, create_topic, produce

NOT_ENOUGH_REPLICAS = 19
TOPIC_AUTHORIZATION_FAILED = 29


@pytest.fixture
def broker(front):
    return front()


@pytest.fixture
def settings(noida, broker, configure):
    name = create_topic(noida.address)
    produce(noida.address, name, numbered(3))
    return configure(name, brokers=broker.address, broker_timeout=1.5)


def finishes(call, seconds=10):
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(seconds)
    return not thread.is_alive()


@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_every_call_gives_up_in_an_outage(broker, settings, source, sink, outage):
    reader, output = source(settings), sink(settings)
    read(reader, 3)
    output.send("points", [b"before"], None)
    output.flush()
    if outage == "down":
        broker.stop()
    else:
        broker.frozen = True

    with pytest.raises(Unavailable, match="Cannot write"):
        output.send("points", [b"during"], None)
        output.flush()
    with pytest.raises(Unavailable, match="Cannot commit"):
        reader.commit({Partition(settings.prefix, 0): 3})
    with pytest.raises(Unavailable, match=broker.address):
        poll_until(reader, lambda _: False)
    assert finishes(lambda: (reader.close(), output.close()))


@pytest.mark.parametrize(
    ("code", "remedy"),
    [(TOPIC_AUTHORIZATION_FAILED, "Write on the output topics"), (NOT_ENOUGH_REPLICAS, "in sync")],
)
def test_a_refused_write_fails_every_flush_from_then_on(broker, settings, sink, code, remedy):
    output = sink(settings)
    broker.refusal = code
    output.send("points", [b"refused"], None)

    with pytest.raises(Unavailable, match=f"Cannot write.*{remedy}"):
        output.flush()
    with pytest.raises(Unavailable):
        output.flush()


def test_a_publisher_recovers_by_itself(broker, settings, closing):
    publisher = closing(Publisher(settings))
    publisher.publish([b"3"])
    broker.stop()
    with pytest.raises(Unavailable):
        publisher.publish([b"lost, and reported so"])

    broker.start()

    assert publisher.publish([b"4"]) == [(Partition(settings.prefix, 0), 4)]


def test_failed_attempts_leave_no_threads_behind(broker, settings, source, sink):
    broker.stop()
    before = set(threading.enumerate())
    for attempt in (source, sink):
        with pytest.raises(Unavailable):
            attempt(settings.model_copy(update={"broker_timeout": 0.5}))
    wait_for(lambda: set(threading.enumerate()) <= before, 10)


def test_a_member_that_was_expelled_rejoins(front, settings, source):
    broker = front(session=1)
    reader = source(settings.model_copy(update={"brokers": broker.address, "broker_timeout": 20}))
    read(reader, 3)
    broker.frozen = True
    wait_for(lambda: broker.expired)
    broker.frozen = False

    assert values_of(read(reader, 3)) == numbered(3)


def test_an_added_partition_is_read_even_if_the_rebalance_outlasts_a_poll(
    noida, broker, settings, source
):
    reader = source(settings.model_copy(update={"broker_timeout": 20}))
    read(reader, 3)
    reader.commit({Partition(settings.prefix, 0): 3})
    broker.join_delay = 0.35

    add_partitions(noida.address, settings.prefix, 2)
    produce(noida.address, settings.prefix, [b"new"], partition=1)

    assert values_of(read(reader, 1)) == [b"new"]
