"""A topic that is deleted and made again, on brokers with topic ids and without."""

from types import SimpleNamespace

import pytest

from kref.connectors.kafka import check_transactions
from kref.connectors.kafka.confluent.admin import ConfluentAdmin
from kref.connectors.kafka.standard.admin import StandardAdmin
from kref.records.messages import Partition
from kref.schemas.errors import KrefError, Unavailable
from tests.support.polling import numbered, poll_until, read, values_of
from tests.support.topics import create_topic, delete_records, delete_topic, produce
from tests.support.traffic import encoded, records
from tests.support.worker import fed


@pytest.fixture
def topic_ids(monkeypatch):
    """While `topic_ids.given` is false, the clients see none, as before Kafka 2.8."""
    switch = SimpleNamespace(given=True)
    for admin in StandardAdmin, ConfluentAdmin:

        def topics(self, names, ask=admin.topics):
            found = ask(self, names)
            return found if switch.given else {n: t._replace(id=None) for n, t in found.items()}

        monkeypatch.setattr(admin, "topics", topics)
    return switch


@pytest.fixture(params=[True, False], ids=["topic ids", "no topic ids"])
def with_and_without_ids(request, topic_ids):
    topic_ids.given = request.param


def suffix(member):
    (start,) = member.starts.values()
    return start.offsets.suffix


def remake(brokers, name, values):
    delete_topic(brokers, name)
    create_topic(brokers, name=name)
    produce(brokers, name, values)


@pytest.mark.usefixtures("with_and_without_ids")
def test_a_running_source_notices_and_its_late_commit_skips_nothing(
    brokers, topic, configure, source
):
    name = topic()
    produce(brokers, name, numbered(5))
    old = source(configure(name))
    read(old, 5)
    remake(brokers, name, numbered(3, start=100))
    old.commit({Partition(name, 0): 5})

    with pytest.raises(Unavailable, match=name):
        poll_until(old, lambda parts: parts)
    old.close()
    produce(brokers, name, numbered(5, start=103))
    new = source(configure(name))

    assert values_of(read(new, 8)) == numbered(8, start=100)
    assert (suffix(old), suffix(new)[0]) == ("", "~")


@pytest.mark.usefixtures("with_and_without_ids")
def test_the_id_outlives_the_first_message_and_is_the_same_for_both_clients(
    brokers, client, topic, configure, source
):
    name = topic()
    produce(brokers, name, numbered(5))
    first = source(configure(name))
    read(first, 5)
    first.commit({Partition(name, 0): 3})
    first.close()
    delete_records(brokers, name, before=2)
    other = {"kafka-python": "confluent-kafka", "confluent-kafka": "kafka-python"}[client]

    second = source(configure(name, kafka_client=other))

    assert (values_of(read(second, 2)), suffix(second)) == ([b"3", b"4"], "")


@pytest.mark.parametrize("remade", [False, True])
def test_brokers_that_gain_topic_ids_still_tell_whether_it_is_the_same_topic(
    brokers, topic, topic_ids, configure, source, remade
):
    name, topic_ids.given = topic(), False
    produce(brokers, name, numbered(5))
    first = source(configure(name))
    read(first, 5)
    if remade:
        remake(brokers, name, numbered(8, start=100))
    first.commit({Partition(name, 0): 3})
    first.close()
    topic_ids.given = True

    second = source(configure(name))

    assert values_of(read(second, 1))[0] == (b"100" if remade else b"3")
    assert bool(suffix(second)) == remade


def test_a_running_worker_keeps_its_ids_as_the_topic_gains_a_first_message_and_an_id(
    brokers, topic, topic_ids, configure, worker
):
    name, topic_ids.given = topic(), False
    running = worker(configure(name))
    running.placed()
    ids = produce(brokers, name, encoded(records(5)))
    assignments = running.sent(5).events["assigned"]

    topic_ids.given = True
    running.until(lambda report: report.events["assigned"] > assignments)
    ids += produce(brokers, name, encoded(records(5)))

    assert (running.sent(10).projected, fed(running.store)) == (10, ids)


def test_exactly_once_is_refused_on_brokers_that_may_be_too_old(topic, configure, topic_ids):
    topic_ids.given = False
    with pytest.raises(KrefError, match=r"needs Kafka 2\.8"):
        check_transactions(configure(topic(), exactly_once=True), "group")
