"""A real leader on a real store, fed by a worker's steps in this process."""

import json
import random
import threading
import zlib
from contextlib import closing
from functools import cache

import msgspec
import numpy as np
import pytest

from kref.connectors.notifications import Webhook
from kref.monitor.redaction import redacted
from kref.pipeline.examples import draw_examples
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, summarise
from kref.records.batch import Batch
from kref.records.messages import Partition, PartitionBatch
from kref.records.policy import FieldPolicy
from kref.runtime.history import History
from kref.runtime.leader.dispatcher import Dispatcher
from kref.runtime.leader.leadership import Leadership
from kref.schemas.errors import KrefError, NotFound
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import Details
from kref.schemas.stored.summary import Entry
from kref.state.frames import Frames
from kref.state.journal import Journal
from kref.state.leader import read_overview, read_status
from kref.state.sqlite_store import SqliteStore
from kref.state.store import Change
from tests.support import incidents
from tests.support.receivers import Hook
from tests.support.traffic import encoded

START, RATE, BIG = 1_700_000_040_000, 100, 2**70
QUICK = {"placement": "corners", "axes": "even", "time": "at", "field": ()}
FAULTS = {
    "rate": lambda r, draw: r | {"status": 503} if r["zone"] == "b" and draw.random() < 0.4 else r,
    "level": lambda r, _: r | {"ms": r["ms"] + 25} if r["zone"] == "b" else r,
    "silence": lambda r, _: None if r["zone"] == "b" else r,
    "outage": lambda r, _: None if r["host"] in ("h1", "h2", "h3") else r,
}


def request(draw, number):
    zone = draw.choices("abc", [5, 2, 3])[0]
    return {
        "at": START + number * 1000 // RATE,
        "ms": round(draw.gauss(50, 8), 2),
        "km": round(draw.gauss(900 if zone == "b" else 100, 10)),
        "zone": zone,
        "host": f"h{draw.randrange(12)}",
        "status": 503 if draw.random() < 0.02 else 200,
        "order": {"id": BIG + number, "password": "hush", "notes": [f"note-{number}"]},
    }


@cache
def frame():
    draw, kept = random.Random(1), ("ms", "km", "zone", "host", "status")
    sample = [{k: r[k] for k in kept} for r in (request(draw, n) for n in range(2000))]
    return fit_records(sample, Settings(**QUICK))


class Stream:
    def __init__(self, store):
        self.store, self.sent, self.destinations = store, 0, []
        self._draw, self._random = random.Random(0), np.random.default_rng(0)
        Frames(store).publish(frame(), "given")
        Frames(store).pin()
        self.start()

    def start(self, **settings):
        settings = Settings(**QUICK, **settings, brokers="unused:9092", topic=("t",))
        self.history, self._policy = History(self.store, settings), FieldPolicy(settings).digest
        self.leader = Leadership(self.store, Frames(self.store), settings, False, self.destinations)
        self._pipeline = Pipeline(settings)
        self._pipeline.use(frame())

    def run(self, seconds, fault=None, step=5):
        for _ in range(seconds // step):
            numbers = range(self.sent, self.sent + step * RATE)
            records, self.sent = [request(self._draw, n) for n in numbers], numbers.stop
            values = encoded(FAULTS[fault](r, self._draw) if fault else r for r in records)
            batch = Batch([PartitionBatch(Partition("t", 0), numbers, values)], ["t:0:"])
            selections, status = (
                [Selection.whole(self._pipeline.process(batch))],
                read_status(self.store),
            )
            summary = summarise(selections, 0, self._random, status.window)
            summary.partitions["t:0"].caught_up = True
            summary.examples = draw_examples(
                selections,
                status.wanted,
                lambda draw, count, _: min(count, 400 if draw == "wanted" else 30),
                self._random,
            )
            entry = Entry("w", records[-1]["at"], summary, [], False, self._policy)
            Journal(self.store, 0).append(entry, {})
            assert self.leader.step()

    def finish(self):
        """The alerts, once the work on their records is done. That is spread over steps."""
        for _ in range(5):
            assert self.leader.step()
        return self.history.find(lambda listing: listing.alert, 10)[0]

    def deliver(self, name, url):
        with closing(Webhook(url)) as webhook:
            Dispatcher(name, webhook, self.store, lambda: True, threading.Event()).deliver()

    def stored(self):
        tables = "meta", "incidents", "incident-details", "outbox"
        documents = [each for table in tables for each in self.store.table(table).values()]
        return b"".join(
            [*documents, *map(zlib.decompress, self.store.table("incident-records").values())]
        )


@pytest.fixture
def stream(tmp_path):
    with closing(SqliteStore(tmp_path, "t")) as store:
        yield Stream(store)


def sent(examples):
    return [json.loads(bytes(example.record)) for example in examples]


@pytest.mark.parametrize("kind", ["rate", "level", "silence"])
def test_an_incident_keeps_its_own_records_through_a_change_of_leader(stream, kind):
    stream.run(60)
    stream.run(20, kind)
    stream.start()
    stream.run(20, kind)
    stream.run(25)
    [listed] = stream.finish()
    incident, examples = stream.history.get(listed.id), stream.history.records(listed.id)
    own, began = sent(examples.records), START + 60_000

    assert (incident.kind, incident.slice, incident.ongoing) == (kind, {"zone": "b"}, False)
    assert incident.chart.times[0] < began < incident.chart.times[-1]
    assert 50 < incident.records == len({r["order"]["id"] for r in own}) == len(own) <= 1000
    for example, record in zip(examples.records, own, strict=True):
        number = int(example.point.id.split(":")[-1])
        assert record["order"] == {
            "id": BIG + number,
            "password": "***",
            "notes": [f"note-{number}"],
        }
        assert (record["zone"], example.values["ms"]) == ("b", record["ms"])
    times = [record["at"] for record in own]
    if kind == "silence":
        assert began - 5000 <= times[-1] < began
    else:
        # The first were read before it opened, and the last under another leader.
        assert incident.start <= times[0] < began + 5000 < began + 30_000 < times[-1] < incident.end
    if kind == "rate":
        assert {record["status"] for record in own} == {503}
    normal = sent(examples.normal)
    assert {record["zone"] for record in normal} == set("abc")
    assert all(r["status"] == 200 and r["at"] < incident.start for r in normal)
    # The zone is always far away, which says nothing of why it is slow or fails.
    telling = {trait.field for trait in incident.traits if trait.separation > 0.5}
    assert telling == {"zone", {"rate": "status", "level": "ms", "silence": "km"}[kind]}


def test_an_incident_of_several_slices_has_the_records_of_each_and_no_others(stream):
    stream.run(60)
    stream.run(15, "outage")
    stream.run(25)
    [incident] = stream.finish()
    assert (incident.kind, incident.slice) == ("silence", {})
    own = sent(stream.history.records(incident.id).records)
    assert {record["host"] for record in own} == {"h1", "h2", "h3"}


def test_a_dead_destination_loses_nothing_and_holds_up_no_other(stream, monkeypatch):
    stream.destinations += ["webhook:live", "webhook:dead"]
    stream.start()
    stream.run(60)
    with Hook() as live, Hook() as dead:
        dead.status = 500
        with monkeypatch.context() as patch:  # The write that would open it never lands.
            apply = stream.store.apply
            patch.setattr(
                stream.store, "apply", lambda c: ("incidents", "1") not in c.put and apply(c)
            )
            with pytest.raises(AssertionError):
                stream.run(20, "rate")
        assert stream.store.table("outbox") == {}
        stream.start()
        stream.run(10, "rate")
        stream.run(25)
        stream.deliver("webhook:live", live.url)
        with pytest.raises(KrefError, match="answered 500"):
            stream.deliver("webhook:dead", dead.url)
        assert [each["event"] for each in live.taken] == ["opened", "closed"]
        stream.run(5)
        assert read_overview(stream.store).undelivered == {"webhook": 2}

        stream.destinations[1], dead.status = "webhook:mended", 200
        stream.start()
        stream.finish()
        for _ in range(2):
            stream.deliver("webhook:mended", dead.url)
        assert dead.taken == live.taken
    stream.finish()
    assert stream.store.table("outbox") == {}


def test_a_new_ignore_reaches_the_history_and_the_outbox(stream):
    stream.destinations.append("webhook:1")
    stream.start()
    stream.run(60)
    stream.run(20, "rate")
    stream.run(25)
    stream.run(15, "silence")
    assert [each.ongoing for each in stream.finish()] == [True, False]
    assert b"note-" in stream.stored()

    stream.start(ignore=("order.notes",))
    assert b"note-" not in msgspec.json.encode(stream.history.records(1))
    stream.finish()
    assert b"note-" not in stream.stored()
    assert all(stream.history.get(id).records for id in (1, 2))

    stream.start(ignore=("zone",))
    with pytest.raises(NotFound):
        stream.history.get(1)
    assert stream.finish() == []
    assert b'"b"' not in stream.stored() and b"zone is" not in stream.stored()
    with Hook() as hook:
        stream.deliver("webhook:1", hook.url)
    told = [(each["id"], each["event"]) for each in hook.taken]
    assert told == [(1, "opened"), (1, "closed"), (2, "opened"), (2, "closed")]


def test_an_alert_whose_series_are_lost_is_closed(stream):
    stream.run(60)
    stream.run(15, "rate")
    stream.store.apply(Change(cap={"series": 0}))
    stream.start()
    assert [each.ongoing for each in stream.finish()] == [False]
    assert read_overview(stream.store).alerts == {}


def test_an_ignored_field_that_is_only_blamed_besides_costs_no_incident():
    one = incidents.incident(1, title="ms rose", fields={"ms": 9, "tax": 4})
    details = Details(None, [], [], 0)
    assert redacted(one, details, FieldPolicy(Settings(ignore=("tax",)))).fields == {"ms": 9}
    assert redacted(one, details, FieldPolicy(Settings(ignore=("ms",)))) is None
