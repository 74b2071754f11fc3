import base64
import json

import pytest

from kref.pipeline.delivery import deliver
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.records.batch import Batch
from kref.records.messages import Partition, PartitionBatch
from kref.schemas.settings import Settings
from tests.support.traffic import encoded, records

GOOD = {"ms": 50, "kb": 4, "zone": "a"}


class Outputs(dict):
    largest = 1000

    def send(self, outlet, values, keys):
        assert all(
            len(v) + len(k or b"") <= self.largest for v, k in zip(values, keys, strict=True)
        )
        self[outlet] = list(zip(keys, map(json.loads, values), strict=True))


@pytest.fixture(scope="module")
def frame():
    return fit_records(records(1000), Settings())


def outputs(frame, messages, **settings):
    pipeline, sink, count = Pipeline(Settings(**settings)), Outputs(), len(messages)
    pipeline.use(frame)
    keys = [b"k%d" % n for n in range(count)]
    part = PartitionBatch(
        Partition("t", 3), range(10, 10 + count), encoded(messages), keys, [7000] * count
    )
    deliver(pipeline.process_within(Batch([part], ["t:3:"]), sink.largest), sink)
    return sink


def test_each_message_goes_to_its_outlet_with_its_own_key_and_id(frame):
    sent = outputs(frame, [GOOD, b'{"ms":', None, {"ms": None}, GOOD | {"ms": 900}])
    places = {outlet: [(key, value["id"]) for key, value in sent[outlet]] for outlet in sent}
    assert places == {
        "points": [(b"k0", "t:3:10"), (b"k4", "t:3:14")],
        "anomalies": [(b"k4", "t:3:14")],
        "rejects": [(b"k1", "t:3:11"), (b"k3", "t:3:13")],
    }
    assert base64.b64decode(sent["rejects"][0][1]["original"]) == b'{"ms":'
    assert "frame's fields (ms, kb, zone)" in sent["rejects"][1][1]["reason"]


def test_a_point_has_optional_parts_only_when_they_say_something(frame):
    sent = outputs(frame, [GOOD, {"ms": "fast", "kb": 4, "host": "web-3"}], keep=("host",))
    (_, plain), (_, sparse) = sent["points"]
    assert plain.keys() == {"id", "ts", "frame", "kref", "hov3", "score", "anomaly", "cluster"}
    assert (sparse["missing"], sparse["keep"]) == (["ms", "zone"], {"host": "web-3"})


def test_a_point_does_not_depend_on_its_batch_or_the_order_of_its_keys(frame):
    [(_, alone)] = outputs(frame, [GOOD])["points"]
    _, among = outputs(frame, [*records(499), dict(reversed(GOOD.items()))])["points"][-1]
    for part in ("kref", "hov3"):
        assert among[part] == pytest.approx(alone[part], abs=1e-7)
    assert among["score"] == pytest.approx(alone["score"], rel=1e-5)


def test_a_reject_too_large_for_its_topic_is_cut_to_fit(frame):
    [(_, reject)] = outputs(frame, [b"x" * 5000])["rejects"]
    assert (reject["size"], reject["truncated"]) == (5000, True)
    assert base64.b64decode(reject["original"]).startswith(b"x" * 400)


def test_a_point_too_large_for_its_topic_becomes_a_reject(frame):
    sent = outputs(frame, [GOOD | {"note": "x" * 990}, GOOD], keep=("note",))
    assert [point["id"] for _, point in sent["points"]] == ["t:3:11"]
    [(_, reject)] = sent["rejects"]
    assert (reject["id"], "--keep" in reject["reason"]) == ("t:3:10", True)


@pytest.mark.parametrize("keep", [("log.template",), ("log",), ("log", "log.template")])
def test_a_derived_field_is_kept_when_it_is_named(frame, keep):
    [(_, point)] = outputs(frame, [GOOD | {"log": "Job 7 done"}], keep=keep)["points"]
    both = {"log": "Job 7 done", "log.template": "Job <*> done"}
    assert point["keep"] == {name: both[name] for name in keep}


def test_events_have_their_message_s_key_and_are_numbered_after_its_offset(frame):
    long = GOOD | {"note": "x" * 2000}
    sent = outputs(frame, [[GOOD], {"events": [GOOD, 7, long, GOOD]}, b"{", GOOD], keep=("note",))
    places = {outlet: [(key, value["id"]) for key, value in sent[outlet]] for outlet in sent}
    assert places == {
        "points": [(b"k0", "t:3:10"), (b"k1", "t:3:11:0"), (b"k1", "t:3:11:3"), (b"k3", "t:3:13")],
        "rejects": [(b"k1", "t:3:11:1"), (b"k1", "t:3:11:2"), (b"k2", "t:3:12")],
    }
    assert base64.b64decode(sent["rejects"][0][1]["original"]) == b"7"


@pytest.mark.parametrize(("lines", "rejected"), [(30, True), (900, False)])
def test_lines_of_text_are_strays_unless_the_first_frame_saw_many(lines, rejected):
    pipeline = Pipeline(Settings())
    messages = [b"ms=%d zone=a" % n for n in range(lines)] + encoded(records(1000 - lines))
    batch = Batch([PartitionBatch(None, range(1000), messages)], [""])
    frame = fit_records(pipeline.screen(batch).decoded.records(range(1000)), Settings())
    pipeline.use(frame)
    assert "__line" not in frame.kinds and frame.records == 1000 - lines * rejected
    assert len(pipeline.process(batch).rejects) == lines * rejected


@pytest.mark.parametrize(
    ("times", "duration"),
    [
        ({"startTime": "2026-01-01T00:00:00Z", "endTime": "2026-01-01T01:00:01.5+01:00"}, 1500),
        ({"started_at": 1767225600, "finished_at": 1767225600.25}, 250),
        ({"begin_us": 1767225600 * 10**6, "end_us": "1767225600000500"}, 0.5),
        ({"start": 5, "end": 10}, None),
        ({"trial_start": 1767225600, "plan_end": 1767225601}, None),
    ],
)
def test_a_start_and_an_end_give_a_duration(times, duration):
    batch = Batch([PartitionBatch(None, [1], encoded([times]))], [""])
    (record,) = Pipeline(Settings()).screen(batch).decoded.records([0])
    assert record.get(f"{list(times)[1]}.duration_ms") == duration


def test_a_quiet_topic_of_text_is_read_beside_a_busy_one_of_json():
    settings = Settings(topic=("orders", "logs"))
    parts = [
        PartitionBatch(Partition("orders", 0), range(970), encoded(records(970))),
        PartitionBatch(Partition("logs", 0), range(30), [b"at=info kb=%d" % n for n in range(30)]),
    ]
    pipeline, batch = Pipeline(settings), Batch(parts, ["", ""])
    frame = fit_records(pipeline.screen(batch).decoded.records(range(1000)), settings)
    pipeline.use(frame)
    assert not pipeline.process(batch).rejects
    assert "__line" in frame.left_out
