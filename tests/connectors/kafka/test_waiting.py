"""A worker that is held up stays in its group, and tells the truth meanwhile."""

import json
import threading
from contextlib import closing

import pytest
from confluent_kafka import Producer

from kref.formats import Decoder
from kref.runtime.worker.loop import Worker
from kref.schemas.errors import Unavailable
from kref.state import journal
from kref.state.journal import Journal
from tests.support.polling import read, values_of
from tests.support.servers import wait_for
from tests.support.topics import consume, produce
from tests.support.traffic import encoded, records
from tests.support.worker import counted, logged


def lags(report):
    return {progress.partition: progress.lag for progress in report.partitions}


def interrupt(monkeypatch, owner, method):
    """While the event is set, this method fails as it does in an outage."""
    outage, original = threading.Event(), getattr(owner, method)

    def unless_down(*arguments, **more):
        if outage.is_set():
            raise Unavailable("It is down.")
        return original(*arguments, **more)

    monkeypatch.setattr(owner, method, unless_down)
    return outage


@pytest.mark.parametrize(
    "down", [(Worker, "_process"), (Journal, "append")], ids=["registry", "store"]
)
def test_a_waiting_worker_lets_another_join_and_both_know_their_lag(
    brokers, topic, configure, worker, monkeypatch, down
):
    outage, name = interrupt(monkeypatch, *down), topic(2)
    one = worker(configure(name))
    one.placed()
    outage.set()
    produce(brokers, name, encoded(records(2)))
    one.until(lambda report: report.waiting_for == "It is down.")
    produce(brokers, name, encoded(records(1000)))
    one.until(lambda report: lags(report) == {0: 501, 1: 501})

    two = worker(configure(name))

    for each in one, two:
        each.until(lambda report: report.waiting_for and list(lags(report).values()) == [501])
    outage.clear()
    assert [each.placed().waiting_for for each in (one, two)] == [None, None]
    wait_for(lambda: counted(one.store) == 1002)


def test_a_worker_commits_before_it_gives_up_a_partition(
    brokers, topic, configure, worker, monkeypatch
):
    monkeypatch.setattr("kref.runtime.worker.checkpoint.BUSY_SECONDS", 1e9)
    one = worker(configure(name := topic(2)))
    one.placed()
    produce(brokers, name, encoded(records(100)))
    consume(brokers, f"{name}.points", 100)

    with closing(worker(configure(name))) as two:
        two.placed()

    one.until(lambda report: report.projected)
    assert (one.report.projected, two.report.projected) == (100, 0)
    assert one.report.events["revoked"] >= 1
    assert "lost" not in one.report.events


def test_no_single_message_stops_a_worker(brokers, topic, configure, worker, monkeypatch, caplog):
    decode = Decoder.decode

    def buggy(self, values, frame):
        if b"poison" in values:
            raise IndexError(b"poison".decode() + " is private")
        return decode(self, values, frame)

    monkeypatch.setattr(Decoder, "decode", buggy)
    good = encoded(records(40))
    values = [*good[:17], b"poison", *good[17:], b"poison"]
    ids = produce(
        brokers, name := topic(), values, times=[1, 2**63 - 1, *range(10**12, 10**12 + 40)]
    )

    report = worker(configure(name)).until(lambda report: report.rejected == 2)

    rejects = [json.loads(m.value()) for m in consume(brokers, f"{name}.rejects", 2)]
    assert (report.projected, [reject["id"] for reject in rejects]) == (40, [ids[17], ids[-1]])
    assert "IndexError" in rejects[0]["reason"]
    assert "IndexError" in caplog.text and "poison is private" not in caplog.text


def test_an_idle_worker_says_that_it_has_caught_up(topic, configure, worker):
    idle = worker(configure(name := topic(2)))
    quiet = {"times": [], "caught_up": True, "lost": False}

    def said():
        return [entry["summary"]["partitions"] for entry in logged(idle.store, journal.LOG)]

    wait_for(lambda: said().count({f"{name}:0": quiet, f"{name}:1": quiet}) >= 2)
    assert logged(idle.store, journal.LOG)[0]["inputs"] == [f"{name}:0", f"{name}:1"]


@pytest.mark.parametrize("registry", [None, "http://127.0.0.1:9"])
def test_an_odd_header_stops_nothing_and_a_schema_id_joins_its_value(
    brokers, topic, configure, source, registry
):
    producer, name = Producer({"bootstrap.servers": brokers}), topic()
    producer.produce(name, b"odd", headers=[(b"\xff\xfe", b"1")])
    producer.produce(name, b"framed", headers=[("trace", b"1"), ("__value_schema_id", b"\1id")])
    producer.produce(name, b"apicurio", headers=[("apicurio.value.globalId", b"12345678")])
    producer.produce(name, None, headers=[("__value_schema_id", b"\1id")])
    producer.flush(60)

    values = values_of(read(source(configure(name, registry=registry)), 4))

    ids = [b"\1id", b"\x0012345678"] if registry else [b"", b""]
    assert values == [b"odd", ids[0] + b"framed", ids[1] + b"apicurio", None]
