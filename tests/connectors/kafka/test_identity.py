"""A topic that is deleted and made again, on brokers with topic ids and without."""

from types import SimpleNamespace

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from kref.connectors.kafka.client import Commit
from kref.connectors.kafka.confluent.admin import ConfluentAdmin
from kref.connectors.kafka.identity import is_stale, marked
from kref.connectors.kafka.standard.admin import StandardAdmin
from kref.records.messages import Partition
from kref.schemas.errors import Unavailable
from tests.support.polling import numbered, poll_until, read, values_of
from tests.support.topics import admin_of, create_topic, delete_records, delete_topic, produce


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
    (old_id,) = {run.topic_id for run in read(old, 5)}
    remake(brokers, name, numbered(3, start=100))
    old.commit({Partition(name, 0): 5})

    with pytest.raises(Unavailable, match=name):
        poll_until(old, lambda runs: runs)
    old.close()
    produce(brokers, name, numbered(5, start=103))
    new = source(configure(name))
    runs = read(new, 8)

    assert values_of(runs) == numbered(8, start=100)
    (new_id,) = {run.topic_id for run in runs}
    assert None not in (old_id, new_id)
    assert new_id != old_id
    assert not any(run.same_topic for run in runs)


@pytest.mark.usefixtures("with_and_without_ids")
def test_the_id_outlives_the_first_message_and_is_the_same_for_both_clients(
    brokers, client, topic, configure, source
):
    name = topic()
    produce(brokers, name, numbered(5))
    first = source(configure(name))
    ids = {run.topic_id for run in read(first, 5)}
    first.commit({Partition(name, 0): 3})
    first.close()
    delete_records(brokers, name, before=2)
    other = {"kafka-python": "confluent-kafka", "confluent-kafka": "kafka-python"}[client]

    runs = read(source(configure(name, kafka_client=other)), 2)

    assert values_of(runs) == [b"3", b"4"]
    assert {run.topic_id for run in runs} == ids


def test_brokers_that_gain_topic_ids_still_have_the_same_topic(
    brokers, topic, topic_ids, configure, source
):
    name, topic_ids.given = topic(), False
    produce(brokers, name, numbered(5))
    first = source(configure(name))
    (known,) = {run.topic_id for run in read(first, 5)}
    first.commit({Partition(name, 0): 3})
    first.close()
    topic_ids.given = True

    runs = read(source(configure(name)), 2)

    assert values_of(runs) == [b"3", b"4"]
    assert all(run.same_topic and run.topic_id != known for run in runs)


def test_a_topic_made_again_around_an_upgrade_is_read_from_its_start(
    brokers, topic, topic_ids, configure, source
):
    name, topic_ids.given = topic(), False
    produce(brokers, name, numbered(5))
    first = source(configure(name))
    read(first, 5)
    remake(brokers, name, numbered(8, start=100))
    first.commit({Partition(name, 0): 5})
    first.close()
    topic_ids.given = True

    runs = read(source(configure(name)), 1)

    assert (values_of(runs)[0], runs[0].same_topic) == (b"100", False)


def test_an_upgrade_between_reading_and_committing_is_told_to_the_next_owner(
    brokers, topic, topic_ids, configure, source, monkeypatch
):
    name, topic_ids.given = topic(), False
    produce(brokers, name, numbered(5))
    first = source(configure(name))
    read(first, 5)
    topic_ids.given = True
    monkeypatch.setattr("kref.connectors.kafka.source.IDLE_CHECK_SECONDS", 0)
    assert not first.poll(0)
    first.commit({Partition(name, 0): 3})
    first.close()

    runs = read(source(configure(name)), 2)

    assert all(run.same_topic for run in runs)


@pytest.mark.usefixtures("with_and_without_ids")
def test_an_operator_may_move_the_group(brokers, topic, configure, source):
    name = topic()
    produce(brokers, name, numbered(5))
    admin = admin_of(brokers)
    moved = ConsumerGroupTopicPartitions(f"g-{name}", [TopicPartition(name, 0, 4)])
    admin.alter_consumer_group_offsets([moved])[f"g-{name}"].result(60)

    (run,) = read(source(configure(name)), 1)
    assert (run.values, run.same_topic) == ([b"4"], False)


@pytest.mark.parametrize(
    ("commit", "mark", "stale"),
    [
        (marked(9, "a"), "a", False),
        (marked(9, "a"), "b", True),
        (marked(9, "first-at:1"), None, False),
        (marked(9, None), "first-at:2", True),
        (marked(0, None), "first-at:2", False),
        (marked(9, "first-at:1"), "id-after-upgrade", False),
        (marked(9, None), "id-after-upgrade", False),
        (Commit(9, ""), "first-at:2", False),
    ],
)
def test_only_proof_makes_a_commit_stale(commit, mark, stale):
    assert is_stale(commit, mark) == stale
