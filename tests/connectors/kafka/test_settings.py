"""Kafka's settings, and the options that pass through to a client."""

import sys

import pytest
from pydantic import ValidationError

from kref.connectors.kafka import check_topics, client_name
from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings
from tests.support.topics import consume


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"topic": ["a", "a.points"]}, "a.points is both an input and an output"),
        ({"topic": ["a.rejects"], "output_prefix": "a"}, "Choose another --output-prefix"),
        ({"topic": ["a" * 245]}, "shorter --output-prefix"),
        ({"topic": ["my orders"]}, "not 'my orders'"),
        ({"brokers": "kafka:port"}, "expected HOST:PORT"),
        ({"brokers": "SASL_SSL://kafka:9093"}, "--security-protocol SASL_SSL"),
        ({"start_from": "yesterday"}, "earliest, latest or a time"),
        ({"sasl_username": "ann"}, "go together"),
        ({"kafka_ca": "ca.pem", "security_protocol": "PLAINTEXT"}, "would not use"),
        ({"kafka_key": "key.pem"}, "--kafka-cert"),
    ],
)
def test_a_contradiction_is_refused_with_its_remedy(given, message):
    with pytest.raises(ValidationError, match=message):
        Settings(**given)


def test_lists_are_taken_as_people_type_them():
    settings = Settings(brokers="one, two:9093 [::1]:9094,", topic=["a, b", "a"])
    assert settings.brokers == "one:9092,two:9093,[::1]:9094"
    assert settings.topic == ("a", "b")


def test_a_time_without_a_zone_is_utc():
    spellings = ["2026-01-01", "2026-01-01T00:00Z", "2026-01-01 01:00+01:00"]
    assert {Settings(start_from=text).start for text in spellings} == {1_767_225_600_000}


def test_secrets_are_not_shown():
    settings = Settings(
        sasl_username="ann", sasl_password="hunter2", kafka_option={"ssl.key.pem": "hunter2"}
    )
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


def test_the_fast_client_is_taken_only_where_it_is_installed(monkeypatch):
    assert client_name(Settings()) == "confluent-kafka"
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert client_name(Settings()) == "kafka-python"
    with pytest.raises(SettingsError, match="`fast` extra"):
        client_name(Settings(kafka_client="confluent-kafka"))


def test_an_option_reaches_the_client(brokers, topic, configure, sink):
    name = topic()
    output = sink(configure(name, kafka_option={"compression.type": "zstd", "LINGER_MS": "1"}))
    output.send("points", [b"a" * 1000], None)
    output.flush()
    assert consume(brokers, f"{name}.points", 1)[0].value() == b"a" * 1000


@pytest.mark.parametrize("name", ["acks", "topic.acks", "enable_auto_commit", "isolation.level"])
def test_an_option_that_would_break_a_guarantee_is_refused(configure, name):
    with pytest.raises(SettingsError, match="cannot set"):
        check_topics(configure("any", kafka_option={name: "1"}))


@pytest.mark.parametrize("name", ["lingers.ms", "linger.ms", "compression.type"])
def test_a_bad_option_is_named_and_its_value_is_not(topic, configure, name):
    with pytest.raises(SettingsError, match=r"linger|compression|buffering") as raised:
        check_topics(configure(topic(), kafka_option={name: "hunter2"}))
    assert "hunter2" not in str(raised.value)
