"""Brokers that go away or freeze: nothing hangs, and nothing passes for delivered."""

import threading

import pytest

from kref.connectors.kafka import Publisher
from kref.records.messages import Fenced, Partition
from kref.schemas.errors import Unavailable
from tests.support.polling import numbered, poll_until, read, values_of
from tests.support.servers import wait_for
from tests.support.topics import add_partitions, committed, members, produce


@pytest.fixture
def brokers(kafka):
    return kafka.address


@pytest.fixture
def settings(brokers, topic, proxy, configure):
    name = topic()
    produce(brokers, name, numbered(3))
    return configure(name, brokers=proxy.address, broker_timeout=2)


def finishes(call, seconds=10):
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(seconds)
    return not thread.is_alive()


@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_every_call_gives_up_in_an_outage(proxy, settings, source, sink, outage):
    reader, output = source(settings), sink(settings)
    read(reader, 3)
    output.send("points", [b"before"], None)
    output.flush()
    if outage == "down":
        proxy.stop()
    else:
        proxy.frozen = True

    with pytest.raises(Unavailable, match="Cannot write"):
        output.send("points", [b"during"], None)
        output.flush()
    with pytest.raises(Unavailable, match=proxy.address):
        poll_until(reader, lambda _: False)
    with pytest.raises(Unavailable, match="Cannot commit"):
        reader.commit({Partition(settings.prefix, 0): 3})
    assert finishes(lambda: (reader.close(), output.close()))


def test_a_publisher_recovers_by_itself(proxy, settings, closing):
    publisher = closing(Publisher(settings))
    publisher.publish([b"3"])
    proxy.stop()
    with pytest.raises(Unavailable):
        publisher.publish([b"lost, and reported so"])

    proxy.start()

    assert publisher.publish([b"4"]) == [(Partition(settings.prefix, 0), 4)]


def test_failed_attempts_leave_no_threads_behind(proxy, settings, source, sink):
    proxy.stop()
    before = set(threading.enumerate())
    for attempt in (source, sink):
        with pytest.raises(Unavailable):
            attempt(settings.model_copy(update={"broker_timeout": 0.5}))
    wait_for(lambda: set(threading.enumerate()) <= before, 10)


@pytest.fixture
def expelled(brokers, settings, proxy, configure, source):
    """A member that has read three messages, and was then cut off until its group dropped it."""
    options = {"session.timeout.ms": "1500"}
    reader = source(configure(settings.prefix, brokers=proxy.address, kafka_option=options))
    read(reader, 3)
    proxy.frozen = True
    wait_for(lambda: not members(brokers, f"g-{settings.prefix}"))
    proxy.frozen = False
    return reader


def test_a_member_that_was_expelled_rejoins(expelled):
    assert values_of(read(expelled, 3)) == numbered(3)
    assert expelled.events[-3:] == ["assigned", "lost", "assigned"]


def test_a_member_that_was_expelled_cannot_commit(brokers, settings, expelled):
    name = settings.prefix
    with pytest.raises(Fenced, match=f"g-{name}"):
        expelled.commit({Partition(name, 0): 3})
    assert committed(brokers, f"g-{name}", name) == {}


def test_an_added_partition_is_read_even_if_the_rebalance_outlasts_a_poll(
    brokers, proxy, settings, source
):
    reader = source(settings.model_copy(update={"broker_timeout": 20}))
    read(reader, 3)
    reader.commit({Partition(settings.prefix, 0): 3})
    proxy.delay = 0.15

    add_partitions(brokers, settings.prefix, 2)
    produce(brokers, settings.prefix, [b"new"], partition=1)

    assert values_of(read(reader, 1)) == [b"new"]
