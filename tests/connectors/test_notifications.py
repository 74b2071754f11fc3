import json
import time
from contextlib import closing
from datetime import datetime

import pytest

from kref.connectors.notifications import Alertmanager, IncidentsTopic, Webhook
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from tests.support import receivers
from tests.support.acls import User
from tests.support.commands import run
from tests.support.incidents import Teller, incident
from tests.support.servers import LOOPBACK, free_port
from tests.support.topics import consume, create_topic, produce

MINUTE = 60_000


def ago(minutes):
    return round(time.time() * 1000) - minutes * MINUTE


def test_an_alert_fires_stays_firing_is_silenced_by_its_slice_and_resolves(tmp_path):
    tell, odd = Teller(), {"severity": "low", "a.b": "1", "a_b": "", "5xx": "é\n", "地域": "東"}
    with receivers.Alertmanager(tmp_path) as server, closing(Alertmanager(server.url)) as client:
        # Stream time may be anywhere, and an entry may have waited for an hour.
        for entry in tell(ago(60), incident(1, start=2**42), incident(2, slice=odd)):
            client.send(entry)
        one, two = sorted(server.alerts(), key=lambda alert: alert["labels"]["incident"])
        own = {"alertname": "KrefIncident", "severity": "warning", "stream": "orders"}
        own |= {"kind": "rate", "field": "status"}
        assert one["labels"] == own | {"incident": "1", "region": "eu"}
        renamed = {"slice_severity": "low", "a_b": "1", "slice_a_b": "(missing)"}
        assert two["labels"] == own | renamed | {
            "incident": "2",
            "slice_5xx": "é\n",
            "slice___": "東",
        }
        link = "https://kref.example.com/#incident=1"
        notes = {"summary": "trouble 1", "link": link, "observed": "0.08", "expected": "0.01"}
        assert (one["annotations"], one["generatorURL"]) == (notes, link)
        assert datetime.fromisoformat(one["endsAt"]).timestamp() > time.time() + 300

        for path, outcome in ("/", "warn  alerts"), ("/wrong", "FAIL  alerts"):
            flags = "--alertmanager", server.url + path, "--state-dir", tmp_path
            assert outcome in run("check", *flags).stdout

        server.restart()
        assert server.alerts() == []
        client.remind(tell.head.firing())
        assert {alert["startsAt"] for alert in server.alerts()} == {one["startsAt"]}

        server.silence(region="eu")
        narrower = {"region": "eu", "version": "2"}
        for entry in tell(ago(1), incident(1, slice=narrower), incident(2, slice=odd)) * 2:
            client.send(entry)
        states = [(a["labels"].get("version", ""), a["status"]["state"]) for a in server.alerts()]
        assert sorted(states) == [("", "active"), ("2", "suppressed")]

        for entry in tell(ago(0) - 5, incident(1, ongoing=False), incident(2, ongoing=False)):
            client.send(entry)
        assert server.alerts() == []


def test_a_webhook_gets_pages_alone_and_records_text_stays_text_in_slack():
    tell, title = Teller(), "<!channel> *a* & `b`\n<https://x.example|c>"
    with receivers.Hook() as hook, closing(Webhook(hook.url)) as webhook:
        entries = tell(1, incident(1, severity="notice")) + tell(2, incident(1, title=title))
        for entry in entries + tell(3, incident(1, ongoing=False, resolution="recovered")):
            webhook.send(entry)
    opened, closed = hook.taken
    assert opened["text"] == (
        ":red_circle: *Alert* in `orders`: "
        "`&lt;!channel&gt; *a* &amp; 'b' &lt;https://x.example|c&gt;`\n"
        "<https://kref.example.com/#incident=1|Incident 1>"
    )
    assert (opened["event"], opened["title"], opened["slice"]) == (
        "opened",
        title,
        {"region": "eu"},
    )
    assert closed["text"].startswith(":large_green_circle: *Recovered* in")
    assert [each["idempotency-key"] for each in hook.headers] == [opened["key"], closed["key"]]


def test_errors_never_quote_more_of_a_url_than_its_host():
    [entry] = Teller()(1, incident(1))
    with receivers.Hook("/hush?token=hush") as hook:
        hook.status = 302
        for url in hook.url, f"http://me:hush@{LOOPBACK}:{free_port()}/hush":
            with (
                closing(Webhook(url)) as webhook,
                pytest.raises(KrefError, match=LOOPBACK) as error,
            ):
                webhook.send(entry)
            assert "hush" not in str(error.value)
    with pytest.raises(ValueError, match="starts with http") as error:
        Settings(webhook=["hooks.example.com/hush"])
    assert "hush" not in str(error.value)


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_the_topic_is_made_and_written_once_its_acls_allow(kafka, client):
    name, user = create_topic(kafka.address), User(kafka)
    user.allow("read", "topic", name)
    settings = Settings(topic=[name], kafka_client=client, broker_timeout=20, **user.settings)
    [entry] = Teller()(1, incident(7, severity="notice"))
    with closing(IncidentsTopic(settings, "own")) as topic:
        with pytest.raises(KrefError, match="This user needs"):
            topic.send(entry)
        user.allow("create read write", "topic", f"{name}.incidents")
        topic.send(entry)
    [message] = consume(kafka.address, f"{name}.incidents", 1)
    assert (message.key(), json.loads(message.value())["key"]) == (b"7", entry.notification.key)


def test_another_programs_topic_of_that_name_is_left_alone(brokers, topic):
    produce(brokers, create_topic(brokers, name=f"{(name := topic())}.incidents"), [b"ours"])
    settings = Settings(brokers=brokers, topic=[name], broker_timeout=20)
    with pytest.raises(KrefError, match="another program's"):
        IncidentsTopic(settings, "own").remind([])
