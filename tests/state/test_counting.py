"""Each offset counts once, however it is delivered."""

from collections import Counter

import pytest

from kref.connectors.inbox import PARTITION, InboxSource
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.records.messages import Partition, PartitionBatch
from kref.records.totals import add
from kref.runtime.worker.ledger import Ledger
from kref.schemas.settings import Settings
from kref.schemas.summary import Totals
from kref.state.inbox import Inbox
from kref.state.leader import LeaderState
from tests.support.traffic import encoded, records

SETTINGS = Settings()
RECORDS = records(100)
MESSAGES = encoded([*RECORDS, b"{", None])


@pytest.fixture(scope="module")
def pipeline():
    pipeline = Pipeline(SETTINGS)
    pipeline.use(fit_records(RECORDS, SETTINGS))
    return pipeline


def store_spans(ledger, pipeline, *spans, **marks):
    """One checkpoint of these spans of offsets. Returns the first id."""
    parts = [
        PartitionBatch(Partition("orders", 0), range(start, end), MESSAGES[start:end], **marks)
        for start, end in spans
    ]
    pending = [pipeline.process(ledger.batch([part])) for part in parts]
    ledger.store(pending)
    return pending[0].batch.ids[0]


def totals_in(store):
    totals = Totals()
    for entry in LeaderState(store).unfolded():
        add(totals, entry.summary.totals)
    return totals


def test_replays_in_differently_cut_batches_count_once(connect, pipeline):
    one, other = Ledger(connect(), SETTINGS), Ledger(connect(), SETTINGS)
    store_spans(one, pipeline, (0, 40))
    store_spans(other, pipeline, (0, 25), (25, 70))
    store_spans(one, pipeline, (40, 60))
    store_spans(one, pipeline, (60, 101), (55, 102))
    store_spans(other, pipeline, (70, 102))
    totals = totals_in(connect())
    assert (totals.projected, totals.rejected, totals.tombstones) == (100, 1, 1)
    assert totals.nominal["zone"].categories == Counter(record["zone"] for record in RECORDS)
    assert totals.numeric["ms"].mean == pytest.approx(sum(r["ms"] for r in RECORDS) / 100)


def test_a_topic_made_again_gets_new_ids_and_counts_afresh(connect, pipeline):
    one, other = Ledger(connect(), SETTINGS), Ledger(connect(), SETTINGS)
    assert store_spans(one, pipeline, (0, 50), topic_id="old") == "orders:0:0"
    again = store_spans(other, pipeline, (0, 30), topic_id="new")
    assert again.startswith("orders~")
    assert store_spans(one, pipeline, (0, 50), topic_id="old") == "orders:0:0"
    assert store_spans(one, pipeline, (0, 30), topic_id="new") == again
    assert totals_in(connect()).projected == 80


@pytest.mark.parametrize("before", ["first-at:1", None])
def test_upgraded_brokers_change_neither_ids_nor_counts(connect, pipeline, before):
    one, other = Ledger(connect(), SETTINGS), Ledger(connect(), SETTINGS)
    store_spans(one, pipeline, (0, 50), topic_id=before)
    assert store_spans(other, pipeline, (40, 70), topic_id="id", same_topic=True) == "orders:0:40"
    assert store_spans(one, pipeline, (60, 90), topic_id="id") == "orders:0:60"
    assert totals_in(connect()).projected == 90


def test_the_inbox_has_one_reader_and_keeps_what_is_not_committed(connect):
    one, other = InboxSource(connect()), InboxSource(connect())
    assert Inbox(connect()).add([b"a", b"\xff"]) == range(2)
    assert one.poll(0)[0].values == [b"a", b"\xff"]
    one.commit({PARTITION: 2})
    assert Inbox(connect()).add([b"c"]) == range(2, 3)
    assert one.poll(0)[0].values == [b"c"]
    assert other.poll(0) == []
    one.close()
    [part] = InboxSource(connect()).poll(0)
    assert (part.offsets, part.values) == ([2], [b"c"])


def test_values_outside_the_chosen_fields_are_not_stored(store):
    settings = Settings(field=("ms", "kb"))
    pipeline = Pipeline(settings)
    pipeline.use(fit_records(RECORDS, settings))
    store_spans(Ledger(store, settings), pipeline, (0, 100))
    [entry] = LeaderState(store).unfolded()
    assert [s.record for s in entry.summary.sample] == [r | {"zone": True} for r in RECORDS]
