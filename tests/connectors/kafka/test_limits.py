"""Brokers that hold kref to a quota, or that lose one of their number."""

import itertools
import json
from contextlib import closing

import pytest
from confluent_kafka.admin import NewTopic

from kref.connectors.kafka import output_risks
from tests.support.servers import wait_for
from tests.support.topics import admin_of, consume, partition_count, produce, set_quota
from tests.support.traffic import encoded, records
from tests.support.worker import counted, fed


def test_under_a_quota_nothing_is_sent_twice_and_the_quota_is_named(
    brokers, topic, configure, worker
):
    name = topic(2)
    set_quota(brokers, name, "producer_byte_rate", 50_000)
    settings = configure(name, broker_timeout=2, kafka_option={"client.id": name})
    one, two = worker(settings), worker(settings)
    wait_for(lambda: len(one.report.partitions) == len(two.report.partitions) == 1)

    ids = produce(brokers, name, encoded(records(4000)))

    wait_for(lambda: counted(one.store) == 4000)
    sent = [
        json.loads(message.value())["id"] for message in consume(brokers, f"{name}.points", 4000)
    ]
    assert sorted(sent) == sorted(ids)
    said = {r.throttle for r in one.reports + two.reports} | {r.waiting_for for r in one.reports}
    assert {"producer_byte_rate" in each for each in said - {None}} == {True}


@pytest.mark.parametrize("client", ["kafka-python"], ids=["both clients on one cluster"])
def test_outputs_have_the_inputs_replicas_and_outlast_a_broker(own_kafka, configure, worker):
    cluster, running = own_kafka(2), []
    admin = admin_of(cluster.address)
    for client in "kafka-python", "confluent-kafka":
        admin.create_topics([NewTopic(client, 2, 2)])[client].result(60)
        wait_for(lambda name=client: partition_count(cluster.address, name))
        settings = configure(client, brokers=cluster.address, kafka_client=client, broker_timeout=5)
        running.append((settings, worker(settings)))
    for settings, each in running:
        produce(cluster.address, settings.prefix, encoded(records(10)))
        each.sent(10)
        assert output_risks(settings) == []

    cluster.brokers[1].stop()

    for settings, each in running:
        produce(cluster.address, settings.prefix, encoded(records(100)))
        wait_for(lambda store=each.store: counted(store) == 110)
        each.close()


def test_records_that_are_dear_to_show_use_up_the_feeds_rate_sooner(
    brokers, topic, configure, worker, monkeypatch
):
    monkeypatch.setattr("time.thread_time", itertools.count(step=100).__next__)
    produce(brokers, name := topic(), encoded(records(3000)))
    with closing(worker(configure(name))) as running:
        running.sent(3000)
    assert 0 < len(fed(running.store)) < 2000 < counted(running.store)
