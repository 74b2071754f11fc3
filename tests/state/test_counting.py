"""Each offset counts once, however it is delivered."""

from collections import Counter

import pytest
from msgspec.structs import replace

from kref.connectors.inbox import PARTITION, FeedOnly, InboxSource
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.records.messages import UNREAD, Fenced, Partition, PartitionBatch, Start
from kref.records.totals import add, totals_of
from kref.runtime.worker.checkpoint import Checkpoint
from kref.runtime.worker.reporter import Reporter
from kref.schemas.settings import Settings
from kref.schemas.stored.summary import Totals
from kref.state.inbox import Inbox
from kref.state.leader import LeaderState
from tests.support.polling import Member, read
from tests.support.traffic import encoded, records

ORDERS = Partition("orders", 0)
SETTINGS = Settings()
RECORDS = records(100)
MESSAGES = encoded([*RECORDS, b"{", None])


@pytest.fixture(scope="module")
def pipeline():
    pipeline = Pipeline(SETTINGS)
    pipeline.use(fit_records(RECORDS, SETTINGS))
    return pipeline


class Owner:
    """A checkpoint on a source that starts wherever it is told to, and never fences it."""

    def __init__(self, store, pipeline, settings=SETTINGS, **start):
        self._pipeline, self._start = pipeline, start
        self._checkpoint = Checkpoint(settings, store, self, FeedOnly(), Reporter(lambda _: None))
        self._checkpoint.begin([ORDERS])

    def seek(self, stored):
        return {ORDERS: Start(replace(stored[ORDERS] or UNREAD, **self._start))}

    def partitions(self):
        return [ORDERS]

    def extents(self):
        return {}

    def commit(self, offsets):
        self.committed = offsets[ORDERS].position

    def checkpoint(self, *spans, messages=MESSAGES):
        for start, end in spans:
            part = PartitionBatch(ORDERS, range(start, end), messages[start:end])
            self._checkpoint.send(self._pipeline.process(self._checkpoint.batch([part])))
        self._checkpoint.commit()


def totals_in(store):
    totals = Totals.empty()
    for entry in LeaderState(store).unfolded():
        add(totals, entry.summary.totals)
    return totals


def test_replays_in_differently_cut_batches_count_once(connect, pipeline):
    one, other = Owner(connect(), pipeline), Owner(connect(), pipeline)
    one.checkpoint((0, 40))
    other.checkpoint((0, 25), (25, 70))
    one.checkpoint((40, 60))
    one.checkpoint((60, 90), (90, 102))
    other.checkpoint((70, 102))
    totals = totals_in(connect())
    assert (totals.projected, totals.rejected, totals.tombstones) == (100, 1, 1)
    assert totals.nominal["zone"].categories == Counter(record["zone"] for record in RECORDS)
    assert totals.numeric["ms"].mean == pytest.approx(sum(r["ms"] for r in RECORDS) / 100)


@pytest.mark.parametrize("always", [False, True])
def test_a_bug_in_summarising_costs_only_the_statistics_of_what_trips_it(
    store, pipeline, monkeypatch, caplog, always
):
    def failing(columns):
        if always or RECORDS[7]["ms"] in columns.numbers[:, columns.numeric.index("ms")]:
            raise ZeroDivisionError(RECORDS[7])
        return totals_of(columns)

    monkeypatch.setattr("kref.pipeline.summarise.totals_of", failing)
    owner = Owner(store, pipeline)

    owner.checkpoint((0, 50), (50, 102))

    totals = totals_in(store)
    assert (owner.committed, totals.projected, totals.rejected, totals.tombstones) == (
        102,
        100,
        1,
        1,
    )
    assert sum(moments.count for moments in totals.numeric.values()) == (0 if always else 2 * 99)
    assert LeaderState(store).unfolded()[-1].summary.partitions["orders:0"].lost
    assert "ZeroDivisionError" in caplog.text and str(RECORDS[7]) not in caplog.text


def test_a_worker_that_missed_a_new_generation_is_fenced(connect, pipeline):
    old = Owner(connect(), pipeline)
    old.checkpoint((0, 50))
    new = Owner(connect(), pipeline, generation=1, suffix="~a", position=0, counted=0)

    with pytest.raises(Fenced, match="orders:0"):
        old.checkpoint((50, 60))

    new.checkpoint((0, 30))
    assert (old.committed, totals_in(connect()).projected) == (50, 80)


def test_the_inbox_has_one_reader_and_keeps_what_is_not_committed(connect):
    one, other = Member(InboxSource(connect())), Member(InboxSource(connect()))
    assert Inbox(connect()).add([b"a", b"\xff"]) == range(2)
    assert read(one, 2)[0].values == [b"a", b"\xff"]
    one.commit({PARTITION: 2})
    assert Inbox(connect()).add([b"c"]) == range(2, 3)
    assert read(one, 1)[0].values == [b"c"]
    assert (other.poll(0), other.events) == ([], [])
    one.close()

    [part] = read(other, 1)

    assert (part.offsets, part.values) == ([2], [b"c"])
    with pytest.raises(Fenced):
        one.commit({PARTITION: 3})
    one.poll(0)
    assert (one.events, other.events) == (["assigned", "lost"], ["assigned"])


def test_values_outside_the_chosen_fields_are_not_stored(store):
    settings = Settings(field=("ms", "kb"))
    pipeline = Pipeline(settings)
    pipeline.use(fit_records(RECORDS, settings))
    Owner(store, pipeline, settings).checkpoint((0, 100))
    [_, entry] = LeaderState(store).unfolded()
    assert [s.record for s in entry.summary.sample] == [r | {"zone": True} for r in RECORDS]


def test_the_events_of_a_message_count_once_when_it_is_read_again(connect, pipeline):
    batches = [{"events": [*RECORDS[at : at + 5], 7]} for at in range(0, 100, 5)]
    messages = encoded([*batches, {"events": []}])
    Owner(connect(), pipeline).checkpoint((0, 8), messages=messages)
    again = Owner(connect(), pipeline)
    again.checkpoint((0, 3), (3, 21), messages=messages)
    totals = totals_in(connect())
    assert (totals.projected, totals.rejected, totals.tombstones) == (100, 20, 1)
    assert again.committed == 21
