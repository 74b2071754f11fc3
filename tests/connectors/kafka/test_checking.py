"""What `kref check` passes, a worker can run; what it fails, it names."""

import json
import re

import pytest
from confluent_kafka import Producer

from kref.connectors.kafka import Publisher, peek, prepare_topics
from tests.support.acls import User
from tests.support.commands import run
from tests.support.polling import values_of
from tests.support.topics import consume, create_topic, produce
from tests.support.traffic import encoded, records

COMPACTED = {"cleanup.policy": "compact"}


@pytest.fixture
def check(tmp_path, client):
    def check(name, **settings):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
        result = run(
            "check", "--topic", name, "--state-dir", tmp_path, "--kafka-client", client, *flags
        )
        lines = re.findall(r"(?m)^(ok|skip|warn|FAIL) +(\w+) +(.*)", result.stdout)
        return {subject: f"{word} {detail}" for word, subject, detail in lines}

    return check


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_records_are_found_however_many_offsets_have_none(brokers, topic, configure, start):
    """Aborted transactions leave such holes at once, as compaction does in time."""
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": (name := topic())})
    producer.init_transactions(60)
    for count, end in (500, "abort"), (30, "commit"), (500, "abort"):
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(name, end.encode())
        producer.flush(60)
        getattr(producer, f"{end}_transaction")(60)

    assert values_of(peek(configure(name, start_from=start), 20)) == [b"commit"] * 20


def test_each_missing_right_is_named_until_the_service_can_run(kafka, check, configure, worker):
    name, user = create_topic(kafka.address), User(kafka)
    produce(kafka.address, name, encoded(records(20)))
    user.allow("read", "topic", name)
    user.allow("read", "topic", f"{name}.*")

    refused = check(name, **user.settings)["rights"]

    assert refused.startswith(f"FAIL This user lacks Read on group kref.{name}.")
    assert f"Write on topic {name}.points" in refused
    assert f"Create on topic {name}.rejects" in refused
    user.allow("create write", "topic", f"{name}.*")
    user.allow("describe", "group", f"kref.{name}.*")
    assert re.match(
        r"FAIL This user lacks Read on group [\w.-]+ The", check(name, **user.settings)["rights"]
    )
    user.allow("read", "group", f"kref.{name}.*")
    passed = check(name, **user.settings)
    assert passed["rights"] == f"warn POST /v1/records would need Write on topic {name}"
    assert not [line for line in passed.values() if line.startswith("FAIL")]
    assert worker(configure(name, **user.settings)).sent(20).projected == 20


def test_acls_that_lack_only_the_incidents_topic_stop_nothing(kafka, check, configure, worker):
    name, user = create_topic(kafka.address), User(kafka)
    produce(kafka.address, name, encoded(records(20)))
    user.allow("read", "group", f"kref.{name}.*")
    for suffix in "", ".points", ".anomalies", ".rejects":
        user.allow("all", "topic", name + suffix)

    lines = check(name, **user.settings)

    assert lines["rights"].startswith(f"warn without Read, Write, Create on topic {name}.incidents")
    assert not [line for line in lines.values() if line.startswith("FAIL")]
    prepare_topics(settings := configure(name, **user.settings), store_id="own", stored={})
    assert worker(settings).sent(20).projected == 20


def test_a_compacted_output_is_named_and_takes_records_without_keys(
    brokers, topic, check, configure, worker
):
    create_topic(brokers, name=f"{(name := topic())}.points", config=COMPACTED)
    ids = produce(brokers, name, encoded(records(2)), keys=[None, b"key"])

    assert check(name, brokers=brokers)["outputs"].startswith(f"warn {name}.points is compacted")

    worker(configure(name)).sent(2)
    points = {json.loads(m.value())["id"]: m.key() for m in consume(brokers, f"{name}.points", 2)}
    assert points == {ids[0]: ids[0].encode(), ids[1]: b"key"}


def test_records_by_http_go_into_a_compacted_input(brokers, topic, configure, closing):
    name = topic(config=COMPACTED)
    closing(Publisher(configure(name))).publish([b"1", b"2"])
    assert len({message.key() for message in consume(brokers, name, 2)}) == 2
