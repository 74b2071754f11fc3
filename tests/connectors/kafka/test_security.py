"""Real TLS handshakes and SASL exchanges, and one clear message when they fail."""

import logging

import pytest
from cryptography.hazmat.primitives import serialization

from kref.connectors.kafka import check_topics
from kref.schemas.errors import SettingsError, Unavailable
from tests.support.certificates import Certificates
from tests.support.polling import read, values_of
from tests.support.servers import free_port
from tests.support.topics import consume, create_topic, produce

PASSWORD = "c0rrect=horse,battery"
USERS = {"ann": PASSWORD}


@pytest.fixture
def passes_through(noida, configure, source, sink):
    def check(broker, **security):
        name = create_topic(noida.address)
        produce(noida.address, name, [b"record"])
        settings = configure(name, brokers=broker.address, **security)
        output = sink(settings)
        output.send("points", values_of(read(source(settings), 1)), None)
        output.flush()
        assert consume(noida.address, f"{name}.points", 1)[0].value() == b"record"

    return check


@pytest.fixture
def refusal(configure, capfd, monkeypatch):
    def message(broker, **security):
        monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler()])
        with pytest.raises(Unavailable) as raised:
            check_topics(configure("any", brokers=broker.address, broker_timeout=1.5, **security))
        assert capfd.readouterr().err == ""
        assert broker.address in str(raised.value)
        return str(raised.value)

    return message


def test_mutual_tls_with_an_encrypted_key(front, certificates, passes_through, tmp_path):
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
        front(tls=certificates, mutual=True),
        kafka_ca=certificates.authority,
        kafka_cert=certificates.client,
        kafka_key=encrypted,
        kafka_key_password=PASSWORD,
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_over_tls(front, certificates, passes_through, mechanism):
    passes_through(
        front(tls=certificates, users=USERS),
        kafka_ca=certificates.authority,
        sasl_mechanism=mechanism,
        sasl_username="ann",
        sasl_password=PASSWORD,
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_but_not_shown(front, refusal, mechanism):
    message = refusal(
        front(users=USERS),
        security_protocol="SASL_PLAINTEXT",
        sasl_mechanism=mechanism,
        sasl_username="ann",
        sasl_password="hunter2",
    )
    assert "--sasl-password" in message
    assert "hunter2" not in message


def test_a_password_is_not_sent_in_the_clear_unless_asked(front, refusal):
    message = refusal(front(users=USERS), sasl_username="ann", sasl_password=PASSWORD)
    assert "expects SASL_SSL there (--security-protocol)" in message


def test_an_unknown_authority_is_not_trusted(front, certificates, refusal):
    assert "--kafka-ca" in refusal(front(tls=certificates), security_protocol="SSL")


def test_a_certificate_for_another_host_is_not_trusted(front, refusal, tmp_path):
    elsewhere = Certificates(tmp_path, host="127.0.0.2")
    message = refusal(front(tls=elsewhere), kafka_ca=elsewhere.authority)
    assert "name the brokers as their certificates do" in message


def test_a_missing_client_certificate_is_named(front, certificates, refusal):
    broker = front(tls=certificates, mutual=True)
    assert "--kafka-cert" in refusal(broker, kafka_ca=certificates.authority)


def test_plain_text_to_a_tls_port_points_at_the_protocol(front, certificates, refusal):
    assert "--security-protocol" in refusal(front(tls=certificates))


def test_a_broker_that_is_not_there_gets_one_message(front, refusal):
    broker = front()
    broker.stop()
    message = refusal(broker)
    assert "refused" in message.lower()
    assert "Check --brokers" in message


def test_an_advertised_address_that_is_out_of_reach_is_suspected(front, refusal):
    broker = front()
    broker.advertised = free_port()
    assert "advertised.listeners" in refusal(broker)


def test_an_unusable_certificate_file_is_named(configure, certificates, tmp_path):
    with pytest.raises(SettingsError, match=r"--kafka-ca.*absent\.pem.*No such file"):
        check_topics(configure("any", kafka_ca=tmp_path / "absent.pem"))
    with pytest.raises(SettingsError, match="matching pair"):
        check_topics(
            configure("any", kafka_cert=certificates.client, kafka_key=certificates.server_key)
        )
