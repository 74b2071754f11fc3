import gc
import sys

import pytest

from kref.formats import Decoder, plan
from kref.formats.plan import MOST_CANDIDATES, MOST_RARE
from kref.schemas.settings import Settings
from tests.support.decoding import decode, encoded, frame_of, kinds_of, records_of, rows_of

EVENT = {"id": "e1", "ms": 3, "code": 200, "user": {"name": "ann", "age": 7}, "tags": ["a", "b"]}


def test_the_frames_fields_come_first_with_its_kinds_then_other_candidates():
    frame = frame_of(["ms", "kb"], ["code"], left_out=["id", "tags.*"])
    decoded = decode(encoded(EVENT), frame)
    assert decoded.columns.numeric == ("ms", "kb", "user.age")
    assert decoded.columns.nominal == ("code", "user.name")
    assert {"id", "tags.1"} < records_of(decoded)[0].keys()


def test_a_frames_field_is_read_even_among_keys_that_are_data():
    frame = frame_of(["users.total"], left_out=["users.*"])
    records = [{"users": {f"u{n}": 1, **({"total": 5} if n == 7 else {})}} for n in range(400)]
    rows = rows_of(decode(encoded(*records), frame).columns)
    assert {n: row for n, row in enumerate(rows) if row} == {7: {"users.total": 5}}


def test_ignored_fields_are_in_neither_columns_nor_samples_nor_kept_objects():
    decoded = decode(encoded(EVENT), ignore=("user.name", "tags"), keep=("user",))
    row = {"id": "e1", "ms": 3, "code": 200, "user.age": 7}
    assert rows_of(decoded.columns) == records_of(decoded) == [row]
    assert decoded.kept == [{"user": {"age": 7}}]


def test_only_named_fields_are_columns_and_the_label_is_not():
    decoded = decode(encoded(EVENT), field=("user", "code"), nominal=("code",), label="user.name")
    assert kinds_of(decoded.columns) == {"user.age": "numeric", "code": "nominal"}
    assert decoded.kept == [{"user.name": "ann"}]
    assert records_of(decoded)[0]["user.name"] == "ann"


def test_kept_values_are_as_they_came_batch_after_batch():
    record = {**EVENT, "big": 2**63 + 1, "note": "x" * 999, "at": {"x": None, "y": "1"}}
    decoder = Decoder(Settings(keep=("big", "note", "at", "tags", "user.age", "absent")))
    expected = {key: record[key] for key in ("big", "note", "at", "tags")} | {"user.age": 7}
    for _ in range(2):
        assert decoder.decode(encoded(record, {}), None).kept == [expected, {}]


def test_a_guessed_kind_follows_most_values_and_then_stays():
    decoder = Decoder(Settings())
    assert decoder.decode(encoded({"ms": None}), None).columns.numeric == ()
    assert decoder.decode(encoded({"ms": "NA"}, {"ms": "3"}, {"ms": 4}), None).columns.numeric
    assert decoder.decode(encoded({"ms": "NA"}), None).columns.numeric == ("ms",)


@pytest.mark.parametrize(
    ("value", "time"),
    [
        (1767225600, 1767225600000),
        (1767225600.123, 1767225600123),
        ("1767225600123", 1767225600123),
        (1767225600123999, 1767225600123),
        (1767225600123999999, 1767225600123),
        ("2026-01-01T00:00:00.123Z", 1767225600123),
        ("2026-01-01T00:00:00.123456789Z", 1767225600123),
        ("2026-01-01 01:00:00+01:00", 1767225600000),
        ("2026-01-01 00:00:00 UTC", 1767225600000),
        ("2026-01-01T01:00+01:00[Europe/Paris]", 1767225600000),
        ("2026-01-01T00:00Z[UTC]", 1767225600000),
        ("2026-01-01T00:00[Europe/Paris]", None),
        ("2026-01-01", 1767225600000),
        ("20260101T000000Z", 1767225600000),
        ("2026/01/02 00:00", 1767312000000),
        ("02.01.2026", 1767312000000),
        ("2 Jan 2026 12:00 AM", 1767312000000),
        ("January 2, 2026", 1767312000000),
        ("Fri, 02 Jan 2026 00:00:00 GMT", 1767312000000),
        ("[02/Jan/2026:01:00:00 +0100]", 1767312000000),
        ("Fri Jan 02 2026 01:00:00 GMT+0100 (CET)", 1767312000000),
        ("2026-01-02 01:00:00 +0100 CET", 1767312000000),
        ("2 Jan 2026 8:30 +9900", None),
        *((value, None) for value in ["02/01/2026", "08:30", "Jan 2 08:30", "2 Jan 2026 8:30 CST"]),
        *((value, None) for value in [None, "soon", "2026-13-01", True, 1e30, [1], ""]),
    ],
)
def test_event_times_become_milliseconds(value, time):
    assert decode(encoded({"meta": {"at": value}}, {}), time="meta.at").times == [time, None]


@pytest.mark.parametrize(
    ("form", "value", "misfit"),
    [
        ("day-first", "2/1/2026 12:00", "01/13/2026"),
        ("month-first", "01-02-26 12:00", "13/01/2026"),
        ("year-first", 20260102120000, 20261301),
        ("spreadsheet", 46024.5, 1767355200),
    ],
)
def test_a_time_format_settles_what_reads_two_ways(form, value, misfit):
    values = encoded({"at": value}, {"at": "2026-01-02T12:00"}, {"at": misfit})
    assert decode(values, time="at", time_format=form).times == [1767355200000] * 2 + [None]


def test_candidates_in_a_batch_are_bounded():
    wide = decode(encoded({f"k{n}": n for n in range(10_000)}))
    assert len(wide.columns.numeric) == MOST_CANDIDATES
    ragged = decode(encoded({"e": [1] * 10_000}, *[{"ms": 1}] * 99))
    assert len(ragged.columns.numeric) == MOST_RARE + 1
    assert "ms" in ragged.columns.numeric


@pytest.mark.parametrize("nested", [False, True])
def test_endless_new_keys_neither_grow_memory_nor_hide_a_real_new_field(nested, monkeypatch):
    monkeypatch.setattr(plan, "_MOST_REMEMBERED", 500)
    decoder, frame = Decoder(Settings()), frame_of(["ms"])

    def blocks_after(batches):
        for batch in batches:
            keys = {f"k{batch}-{n}": n for n in range(200)}
            decoder.decode(encoded({"ms": 1, **({"users": keys} if nested else keys)}), frame)
        gc.collect()
        return sys.getallocatedblocks()

    early = blocks_after(range(20))
    assert blocks_after(range(20, 120)) - early < 5000  # There were 20,000 new keys.
    records = [{"ms": 1, "kb": 2, f"k{n}": 3} for n in range(500)]
    rows = rows_of(decoder.decode(encoded(*records), frame).columns)
    assert rows == [{"ms": 1, "kb": 2}] * 500


def test_a_new_category_in_every_record_is_forgotten_with_its_batch():
    decoder, frame = Decoder(Settings()), frame_of(nominal=["zone"])
    for batch in range(3):
        zones = [f"z{batch}-{n}" for n in range(100)]
        columns = decoder.decode(encoded(*({"zone": zone} for zone in zones)), frame).columns
        assert sorted(columns.categories[0]) == sorted(zones)


def test_a_derived_field_is_in_the_columns_and_in_the_sample_beside_its_source():
    decoded = decode(encoded({"sent": 5, "ms": 1}, {"ms": 2}), frame_of(["sent.rate"]))
    decoded.derive("sent", "rate", [0.5, None])
    assert decoded.columns.numbers[0, 0] == 0.5
    assert [list(r.items()) for r in records_of(decoded)] == [
        [("sent", 5), ("sent.rate", 0.5), ("ms", 1)],
        [("ms", 2)],
    ]


def test_a_sample_has_the_keys_that_no_column_has():
    records = [{"ms": 1, f"k{n}": [n], "users": {f"u{n}": {"seen": n}}} for n in range(300)]
    decoder = Decoder(Settings())
    for frame in (None, frame_of(["ms"], left_out=["users.*"])):
        decoded = decoder.decode(encoded(*records), frame)
        assert {"k207.0", "users.u207.seen"}.isdisjoint(decoded.columns.numeric)
        assert decoded.records([207]) == [{"ms": 1, "k207.0": 207, "users.u207.seen": 207}]
