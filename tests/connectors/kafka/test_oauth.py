"""OAuth on the broker's own OAUTHBEARER, and the mechanisms that cannot work."""

import sys
import time

import pytest

from kref.connectors.kafka import Publisher, check_topics
from kref.connectors.oauth import tokens_for
from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings import Settings
from tests.support.kafka import USER
from tests.support.oauth import CLIENT_SECRET
from tests.support.servers import wait_for
from tests.support.traffic import encoded, records


@pytest.fixture
def brokers(kafka):
    return kafka.address


@pytest.fixture
def oauth(kafka, token_endpoint):
    return {
        "brokers": kafka.sasl_tls,
        "kafka_ca": kafka.certificates.authority,
        "sasl_mechanism": "OAUTHBEARER",
        "oauth_token_url": token_endpoint.url,
        "oauth_client_id": USER,
        "oauth_client_secret": CLIENT_SECRET,
    }


def test_a_worker_outlives_its_tokens_without_a_pause(
    topic, configure, worker, closing, oauth, token_endpoint
):
    token_endpoint.lifetime = 15
    more = {"oauth_scope": "kafka", "oauth_extension": {"logicalCluster": "lkc-1"}}
    settings = configure(topic(), **oauth, **more)
    running, publisher = worker(settings), closing(Publisher(settings))
    publisher.publish(encoded(records(5)))
    events = running.sent(5).events
    issued = len(token_endpoint.issued)

    wait_for(lambda: len(token_endpoint.issued) > issued + 1)
    publisher.publish(encoded(records(5)))

    assert running.sent(10).events == events
    assert {report.waiting_for for report in running.reports} == {None}
    assert {form["scope"] for _, form in token_endpoint.issued} == {"kafka"}


def test_a_token_serves_until_it_expires_while_its_provider_is_down(
    oauth, token_endpoint, monkeypatch
):
    tokens, now = tokens_for(Settings(**oauth)), time.time()
    first = tokens.get()
    token_endpoint.down = True

    monkeypatch.setattr("time.time", lambda: now + 3000)
    assert tokens.get() == first
    monkeypatch.setattr("time.time", lambda: now + 3700)
    with pytest.raises(Unavailable, match="HTTP 503"):
        tokens.get()
    token_endpoint.down = False
    assert tokens.get().expires == now + 3700 + 3600


def test_a_wrong_secret_is_named_but_not_shown(configure, oauth):
    with pytest.raises(Unavailable, match=r"OAuth token.*401.*--oauth-client-id") as raised:
        check_topics(configure("any", **oauth | {"oauth_client_secret": "hunter2"}))
    assert "hunter2" not in str(raised.value)


def test_a_token_that_the_brokers_refuse_points_at_oauth(
    configure, oauth, token_endpoint, monkeypatch
):
    monkeypatch.setattr("tests.support.oauth.AUDIENCE", "another")
    with pytest.raises(Unavailable, match="trust --oauth-token-url") as raised:
        check_topics(configure("any", **oauth, broker_timeout=3))
    assert token_endpoint.issued[0][0] not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"sasl.mechanism": "GSSAPI"}, "Kerberos"),
        ({"sasl.kerberos.service.name": "kafka"}, "Kerberos"),
        ({"sasl.mechanism": "AWS_MSK_IAM"}, "AWS_MSK_IAM"),
        ({"sasl.mechanism": "OAUTHBEARER"}, "--oauth-token-url"),
        ({}, "needs --sasl-username"),
    ],
)
def test_a_mechanism_that_cannot_work_is_refused_by_name(configure, monkeypatch, options, named):
    for absent in "gssapi", "botocore":
        monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(SettingsError, match=named):
        check_topics(configure("any", security_protocol="SASL_SSL", kafka_option=options))
