import re
import subprocess

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from kref.api.metrics import MAX_FIELD_LABELS, OfReplica, OfStream, Snapshot
from kref.schemas.report import (
    FieldHealth,
    FieldStats,
    FrameEntry,
    FrameHistory,
    Incident,
    Overview,
    PartitionProgress,
    Quality,
    Stats,
    Status,
    Tick,
    ViewQuality,
    WorkerReport,
)
from tests.support.servers import ROOT, program

AWKWARD = 'a "quoted"\\\nfield'


def report(*partitions, lag=5):
    owned = [PartitionProgress(topic="t", partition=p, lag=lag, latest=9500) for p in partitions]
    return WorkerReport(projected=10, rejected=1, stage_seconds={"decode": 0.25}, partitions=owned)


def tick(second, records, anomalies):
    return Tick(
        time=second * 1000, records=records, anomalies=anomalies, rejects=0, quality=None, frame="b"
    )


def stream(extra_fields=0):
    fields = {f"f{i}": FieldStats(kind="nominal", count=9, missing=0) for i in range(extra_fields)}
    fields["zone"] = FieldStats(kind="nominal", count=9, missing=2, categories={"eu": 2}, other=7)
    views = {"kref": 0.9, "pca3": 0.8, "hov3": 0.7, "pca2": 0.6}
    overview = Overview(
        watermark=1_767_225_600_000,
        stats=Stats(projected=500, fields=fields),
        quality=Quality(
            frame="b",
            records=100,
            held_out=True,
            views={view: ViewQuality(pearson, 0.5, 0.1) for view, pearson in views.items()},
            fields={AWKWARD: FieldHealth(drift=0.4, drifting=True, out_of_bounds=0.1)},
        ),
        incidents=[
            Incident(id=i, start=0, end=0, count=1, ongoing=i == 0, peak=9, fields={}, points=[])
            for i in range(3)
        ],
        timeline=[tick(900, 100, 100), tick(950, 100, 0), tick(999, 100, 50)],
        alerts={0: "http://localhost/#incident=0"},
        undelivered={"webhook": 0},
        leading_fields={"zone": 3},
    )
    entries = [
        FrameEntry(id="a", time=1000, reason="first", records=5),
        FrameEntry(id="b", time=2000, reason="drift", records=5, movement={"kref": 0.02}),
    ]
    return overview, FrameHistory(current="b", frames=entries)


def exposition(reports=(), stream=None):
    status = Status(
        state="running",
        detail="",
        stream="t",
        frame="b",
        pinned=False,
        warmup_records=0,
        warmup_target=0,
    )
    snapshot = Snapshot(
        now=1000, status=status, healthy=True, ready=True, viewers=0, reports=reports, stream=stream
    )
    return generate_latest(snapshot).decode()


def values(text, name):
    """A metric's values, by their labels' values."""
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    found = [(tuple(s.labels.values()), s.value) for s in samples if s.name == f"kref_{name}"]
    assert len(dict(found)) == len(found), "a series appears twice"
    return dict(found)


def test_counters_are_summed_over_workers():
    text = exposition([report(0), report(1)])
    assert values(text, "records_total") == {
        ("projected",): 20,
        ("rejected",): 2,
        ("tombstone",): 0,
    }
    assert values(text, "stage_seconds_total") == {("decode",): 0.5}


def test_only_owned_partitions_have_a_lag_and_each_has_one():
    text = exposition([report(0, 1), report(1), report(2, lag=None)])
    assert values(text, "partition_lag_records") == {("0", "t"): 5, ("1", "t"): 5}
    assert values(exposition([report(0)]), "partition_lag_records") == {("0", "t"): 5}


def test_pca_stands_under_the_labels_of_the_view_that_it_is_compared_with():
    text = exposition(stream=stream())
    ours, pca = values(text, "projection_quality"), values(text, "pca_quality")
    assert ours.keys() == pca.keys()
    assert (ours["pearson", "hov3"], pca["pearson", "hov3"]) == (0.7, 0.6)


def test_the_stream_is_described_as_it_is_now():
    text = exposition(stream=stream())
    assert values(text, "anomaly_ratio") == {(): 0.25}
    assert values(text, "incidents_ongoing") == {(): 1}
    assert values(text, "frame_info") == {("b",): 1}
    assert values(text, "frame_timestamp_seconds") == {(): 2}


def test_a_field_name_stays_text_and_no_category_becomes_a_label():
    text = exposition(stream=stream())
    assert values(text, "field_drift") == {(AWKWARD,): 0.4}
    assert '"eu"' not in text


@pytest.mark.parametrize(
    "name", ["field_category_overflow_total", "field_missing_total", "field_anomalies_total"]
)
def test_the_cap_on_field_labels_keeps_the_field_that_matters(name):
    shown = values(exposition(stream=stream(extra_fields=2000)), name)
    assert len(shown) == MAX_FIELD_LABELS
    assert shown["zone",] > 0


def test_promtool_accepts_every_metric():
    text = exposition([report(0)], stream())
    assert text.count("# TYPE") == len(OfReplica.__members__) + len(OfStream.__members__)
    command = [program("promtool", "Run scripts/install-tools.sh."), "check", "metrics"]
    linted = subprocess.run(command, input=text, text=True, capture_output=True)
    assert linted.returncode == 0, linted.stderr


def test_the_docs_list_each_metric_under_its_scope():
    sections = (ROOT / "docs/metrics.md").read_text().split("\n## ")
    for section, scope in (sections[1], OfReplica), (sections[2], OfStream):
        rows = [
            (f"kref_{m.name}", m.value.type, ", ".join(m.value.labels), m.value.help) for m in scope
        ]
        listed = re.findall(r"^\| `(kref_\w+)` \| (\w+) \| (.*) \| (.*) \|$", section, re.M)
        assert [(*row[:2], row[2].replace("`", ""), row[3]) for row in listed] == rows
    assert f"at most {MAX_FIELD_LABELS} fields" in sections[2]


def test_a_key_that_no_frame_has_judged_is_no_label():
    overview, history = stream()
    overview.stats.fields["users.ann.visits"] = FieldStats(kind="numeric", count=1, missing=499)
    overview.stats.left_out["users.ann.visits"] = "new"
    assert "users.ann" not in exposition(stream=(overview, history))
