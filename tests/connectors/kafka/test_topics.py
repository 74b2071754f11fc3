"""What is settled before a service joins its group."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from kref.connectors.kafka import check_topics, group_name, open_source, peek, prepare_topics
from kref.connectors.kafka.sink import KafkaSink
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from tests.support.polling import Member, numbered, read, values_of
from tests.support.topics import admin_of, consume, create_topic, produce


def write_as(store_id, settings, sink, outlet="points"):
    output = sink(settings, store_id)
    output.send(outlet, [b"{}"], None)
    output.flush()
    time.sleep(0.002)  # so that the next message has a later timestamp


def groups_about(brokers, name):
    admin = admin_of(brokers)
    return [
        g.group_id
        for g in admin.list_consumer_groups().result(60).valid
        if name in g.group_id and not g.group_id.endswith(".lock")
    ]


def test_checking_changes_nothing_and_preparing_makes_the_outputs(topic, configure):
    one, two = topic(2), topic(3)
    settings = configure(one, two, output_prefix=f"{one}-map")
    assert check_topics(settings) == {one: 2, two: 3}

    prepare_topics(settings, store_id="own", stored={})

    outputs = {f"{one}-map.{outlet}": 3 for outlet in ("points", "anomalies", "rejects")}
    assert check_topics(settings) == {one: 2, two: 3, **outputs}


def test_another_stores_output_is_refused_before_any_group_exists(brokers, topic, configure, sink):
    name = topic(2)
    write_as("production", configure(name), sink)
    prepare_topics(configure(name), store_id="production", stored={})

    with pytest.raises(KrefError, match=r"'production'.*--output-prefix.*--take-over"):
        prepare_topics(configure(name, start_from="latest"), store_id="laptop", stored={})

    assert groups_about(brokers, name) == []
    prepare_topics(configure(name, output_prefix=f"{name}-trial"), store_id="laptop", stored={})


def test_taking_over_is_needed_only_once(topic, configure, sink):
    name = topic(2)
    write_as("old", configure(name), sink, "rejects")
    prepare_topics(configure(name, take_over=True), store_id="new", stored={})
    write_as("new", configure(name, take_over=True), sink, "points")

    prepare_topics(configure(name), store_id="new", stored={})
    with pytest.raises(KrefError, match="--take-over"):
        prepare_topics(configure(name), store_id="old", stored={})


def test_of_two_that_start_on_empty_outputs_only_the_first_writes(topic, configure, sink):
    settings = configure(topic())
    late = sink(settings, "late")
    write_as("first", settings, sink)

    with pytest.raises(KrefError, match="--output-prefix"):
        late.send("points", [b"{}"], None)
    with pytest.raises(KrefError, match="--output-prefix"):
        sink(settings, "late")


def test_of_two_that_find_the_outputs_empty_at_one_moment_only_one_writes(
    brokers, topic, configure, sink, monkeypatch
):
    settings, queue = configure(topic()), KafkaSink._queue
    sinks = [sink(settings, store_id) for store_id in ("one", "two")]
    monkeypatch.setattr(KafkaSink, "_queue", lambda *sent: (time.sleep(1), queue(*sent)))

    with ThreadPoolExecutor() as threads:
        writes = [threads.submit(each.send, "points", [b"{}"], None) for each in sinks]

    (refusal,) = filter(None, (write.exception() for write in writes))
    assert "a kref with other state" in str(refusal)
    assert len(consume(brokers, settings.outputs["points"], 1)) == 1


def test_another_programs_topic_is_not_written_into(brokers, topic, configure):
    name = topic()
    produce(brokers, create_topic(brokers, name=f"{name}.points"), [b"loyalty points"])
    with pytest.raises(KrefError, match="a program other than kref"):
        prepare_topics(configure(name), store_id="own", stored={})


def test_a_group_is_shared_exactly_when_the_state_is():
    def group(store_id, **more):
        return group_name(Settings(topic=["orders"], **more), store_id=store_id)

    redis = "redis://localhost"
    assert group("a", redis=redis) == group("b", redis=redis) == "kref.orders"
    assert group("a", redis=redis, output_prefix="trial") == "kref.trial"
    assert group("a") != group("b")
    assert group("a", group="team") != group("b", group="team")
    assert group("a", group="team", redis=redis) == "team"


def test_latest_is_fixed_at_the_first_start(brokers, topic, configure, closing):
    name = topic(2)
    settings = configure(name, start_from="latest")
    produce(brokers, name, [b"before"] * 4)
    prepare_topics(settings, store_id="own", stored={})
    produce(brokers, name, [b"while down"] * 2)

    prepare_topics(settings, store_id="own", stored={})

    reader = Member(closing(open_source(settings, group=group_name(settings, store_id="own"))))
    assert values_of(read(reader, 2)) == [b"while down"] * 2


def test_a_new_group_can_start_from_a_time(brokers, topic, configure, closing):
    name, now = topic(2), int(time.time()) * 1000
    produce(brokers, name, [b"old", b"new"], partition=0, times=[now - 9000, now - 1000])
    produce(brokers, name, [b"old"], partition=1, times=[now - 9000])
    settings = configure(name, start_from=datetime.fromtimestamp(now / 1000 - 5, UTC).isoformat())
    prepare_topics(settings, store_id="own", stored={})
    produce(brokers, name, [b"new"], partition=1)

    reader = Member(closing(open_source(settings, group=group_name(settings, store_id="own"))))
    assert values_of(read(reader, 2)) == [b"new", b"new"]


def test_peeking_samples_every_partition_and_joins_no_group(brokers, topic, configure):
    name = topic(3)
    assert peek(configure(name), 10) == []
    produce(brokers, name, numbered(50), partition=0)
    produce(brokers, name, [b"rare"], partition=1)

    assert sorted(values_of(peek(configure(name), 5))) == [*numbered(4), b"rare"]
    latest = peek(configure(name, start_from="latest"), 5)
    assert sorted(values_of(latest)) == [*numbered(4, start=46), b"rare"]
    assert groups_about(brokers, name) == []
