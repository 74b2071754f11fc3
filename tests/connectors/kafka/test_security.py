"""The broker's own TLS, SASL and ACLs, and one clear message when they refuse."""

import logging
import time

import pytest
from cryptography.hazmat.primitives import serialization

from kref.connectors.kafka import check_topics
from kref.records.messages import Partition
from kref.schemas.errors import SettingsError, Unavailable
from tests.support.acls import User
from tests.support.kafka import PASSWORD, USER
from tests.support.polling import read, values_of
from tests.support.servers import LOOPBACK, free_port
from tests.support.topics import committed, consume, create_topic, produce


@pytest.fixture
def brokers(kafka):
    return kafka.address


@pytest.fixture
def certificates(kafka):
    return kafka.certificates


@pytest.fixture
def passes_through(kafka, configure, source, sink):
    def check(address, **security):
        name = create_topic(kafka.address)
        produce(kafka.address, name, [b"record"])
        settings = configure(name, brokers=address, **security)
        output = sink(settings)
        output.send("points", values_of(read(source(settings), 1)), None)
        output.flush()
        assert consume(kafka.address, f"{name}.points", 1)[0].value() == b"record"

    return check


@pytest.fixture
def refusal(configure, capfd, monkeypatch):
    def message(address, **security):
        monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler()])
        with pytest.raises(Unavailable) as raised:
            check_topics(configure("any", brokers=address, broker_timeout=1.5, **security))
        assert capfd.readouterr().err == ""
        assert address in str(raised.value)
        return str(raised.value)

    return message


def test_mutual_tls_with_an_encrypted_key(kafka, certificates, passes_through, tmp_path):
    key = serialization.load_pem_private_key(certificates.client_key.read_bytes(), None)
    encrypted = tmp_path / "client.key"
    encrypted.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(PASSWORD.encode()),
        )
    )
    passes_through(
        kafka.mutual_tls,
        kafka_ca=certificates.authority,
        kafka_cert=certificates.client,
        kafka_key=encrypted,
        kafka_key_password=PASSWORD,
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_over_tls(kafka, certificates, passes_through, mechanism):
    passes_through(
        kafka.sasl_tls,
        kafka_ca=certificates.authority,
        sasl_mechanism=mechanism,
        sasl_username=USER,
        sasl_password=PASSWORD,
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_but_not_shown(kafka, refusal, mechanism):
    message = refusal(
        kafka.sasl_plain,
        security_protocol="SASL_PLAINTEXT",
        sasl_mechanism=mechanism,
        sasl_username=USER,
        sasl_password="hunter2",
    )
    assert "--sasl-password" in message
    assert "hunter2" not in message


def test_a_password_is_not_sent_in_the_clear_unless_asked(kafka, refusal):
    message = refusal(kafka.sasl_plain, sasl_username=USER, sasl_password=PASSWORD)
    assert "expects SASL_SSL there (--security-protocol)" in message


def test_an_unknown_authority_is_not_trusted(kafka, refusal):
    assert "--kafka-ca" in refusal(kafka.tls, security_protocol="SSL")


def test_a_certificate_for_another_host_is_not_trusted(kafka, refusal):
    message = refusal(kafka.misnamed, kafka_ca=kafka.other_certificates.authority)
    assert "name the brokers as their certificates do" in message


def test_a_missing_client_certificate_is_named(kafka, certificates, refusal):
    assert "--kafka-cert" in refusal(kafka.mutual_tls, kafka_ca=certificates.authority)


def test_plain_text_to_a_tls_port_points_at_the_protocol(kafka, refusal):
    assert "--security-protocol" in refusal(kafka.tls)


def test_a_broker_that_is_not_there_gets_one_message(refusal):
    message = refusal(f"{LOOPBACK}:{free_port()}")
    assert "refused" in message.lower()
    assert "Check --brokers" in message


def test_an_advertised_address_that_is_out_of_reach_is_suspected(kafka, refusal):
    assert "advertised.listeners" in refusal(kafka.misadvertised)


@pytest.fixture
def least_user(kafka, topic, configure):
    """A user with only the rights that docs/kafka.md lists, and settings for a topic of theirs."""
    name, user = topic(), User(kafka)
    produce(kafka.address, name, [b"record"])
    user.allow("read", "topic", name)
    user.allow("read", "group", f"g-{name}")
    user.allow("create read write", "topic", f"{name}.*")
    return user, configure(name, **user.settings)


def test_the_documented_rights_are_enough(brokers, least_user, source, sink):
    _, settings = least_user
    reader, output = source(settings), sink(settings)

    output.send("points", values_of(read(reader, 1)), None)
    output.flush()
    reader.commit({Partition(settings.prefix, 0): 1})

    assert consume(brokers, f"{settings.prefix}.points", 1)[0].value() == b"record"
    assert committed(brokers, f"g-{settings.prefix}", settings.prefix) == {0: 1}


def test_a_denied_write_fails_every_flush_from_then_on(least_user, sink):
    user, settings = least_user
    output = sink(settings)
    user.revoke("write", "topic", f"{settings.prefix}.*")

    with pytest.raises(Unavailable, match=r"Cannot write.*Write on the output topics"):
        output.send("points", [b"refused"], None)
        output.flush()
    with pytest.raises(Unavailable):
        output.flush()


def test_a_user_who_never_could_write_is_told_so_however_late_the_first_write(least_user, sink):
    user, settings = least_user
    user.revoke("write", "topic", f"{settings.prefix}.*")
    output = sink(settings)
    time.sleep(1.5)  # librdkafka asks for a producer id unprompted, and being refused is fatal.

    with pytest.raises(Unavailable, match="Write on the output topics"):
        output.send("points", [b"refused"], None)
        output.flush()


def test_an_unusable_certificate_file_is_named(configure, certificates, tmp_path):
    with pytest.raises(SettingsError, match=r"--kafka-ca.*absent\.pem.*No such file"):
        check_topics(configure("any", kafka_ca=tmp_path / "absent.pem"))
    with pytest.raises(SettingsError, match="matching pair"):
        check_topics(
            configure("any", kafka_cert=certificates.client, kafka_key=certificates.server_key)
        )
