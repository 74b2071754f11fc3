import gzip
import io
import json
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kref.connectors.files import Reader, read_parts
from kref.records.tabular import Rows
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from tests.support.decoding import decode, records_of

RECORDS = [
    {"ms": at / 2, "http": {"zone": f'Zürich "{at}" ]}}', "v": [1, None]}} for at in range(90)
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)

SAVED = {
    "lines": LINES,
    "gzip": gzip.compress(LINES.encode()),
    "gzip in parts": gzip.compress(LINES[:99].encode()) + gzip.compress(LINES[99:].encode()),
    "byte-order marks": LINES.replace('{"ms"', '\ufeff{"ms"'),
    "utf-16": LINES.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": "\n" + LINES.replace("\n", " \n\t\n  "),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
    "array with a last comma": "[\n" + LINES.replace("\n", ",\n") + "]",
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_json_reads_the_same_however_it_was_saved(read, small_blocks, content):
    records, rejects, _ = read(content)
    assert (records, rejects) == (RECORDS, {})


@pytest.mark.parametrize("before", [0, 1])
@pytest.mark.parametrize("line", [b'{"ms":', b"\xff\xff\xfd", b"[1,2]", b'{"a":1}{"a":2}', b"oops"])
def test_a_broken_line_is_a_reject_with_its_bytes_and_line(read, line, before):
    records, rejects, _ = read(LINES.encode() * before + b"\n" + line + b"\n" + LINES.encode())
    ((number, (original, reason)),) = rejects.items()
    assert (records, number, original) == (RECORDS * (before + 1), 90 * before + 1, line)
    assert reason.startswith(f"line {90 * before + 2} is not")


def test_nan_is_left_to_the_decoder(read):
    assert read('{"ms":NaN,"kb":1}\n').records[0]["kb"] == 1


def test_an_array_item_that_is_no_object_is_a_reject(read):
    records, rejects, _ = read('[{"ms":1},\n25,\n{"ms":2}]')
    assert (len(records), rejects) == (2, {2: (b"25", "line 2: the item is not a JSON object")})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"ms":1},\n{"ms":},\n{"ms":2}]', "line 2: cannot read on as JSON"),
        ('[{"ms":1},\n{"ms":2}', "ends before the array does"),
        ('[{"a":' + "[" * 50_000, "nested too deeply"),
        (gzip.compress(LINES.encode())[:-20], "damaged or cut short"),
        (b"PK\x03\x04" + bytes(range(256)), r"not text \(application/zip\)"),
        (bytes(range(256)) * 9, "is not text"),
        (b"PAR1\x15\x04" + bytes(99), "starts as Parquet but cannot be read"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_gets_the_cause(read, content, message):
    with pytest.raises(KrefError, match=message):
        read(content)


def test_an_endless_line_is_refused(read, monkeypatch, small_blocks):
    monkeypatch.setattr("kref.formats.text.LONGEST", 5000)
    with pytest.raises(KrefError, match="line 91: expected a record a line"):
        read(LINES + "x" * 6000)


def test_an_endless_item_is_refused_at_the_limit(read, monkeypatch):
    monkeypatch.setattr("kref.connectors.files.reader.BLOCK", 1000)
    monkeypatch.setattr("kref.formats.json_records._MOST_PARSED", 2000)
    monkeypatch.setattr("kref.formats.json_records.LONGEST", 70_000)
    with pytest.raises(KrefError, match=r"line 2: .* a record is longer than"):
        read('[{"ms":1},\n{"note":"' + "x" * 80_000 + '"}]')


@pytest.mark.parametrize("most", range(1, 8))
def test_a_long_item_ends_at_its_own_bracket(read, monkeypatch, most):
    monkeypatch.setattr("kref.formats.json_records._MOST_PARSED", most)
    sent = [{"path": 'é\\\\"}]\\', "v": [[], {"[": 1}]}, *RECORDS[:3]]
    content = json.dumps([*sent, "]" * 30], ensure_ascii=False).replace(', "]', ',\n"]')
    records, rejects, _ = read(content)
    assert (records, rejects[5][1]) == (sent, "line 2: the item is not a JSON object")
    with pytest.raises(KrefError, match="ends before this record does"):
        read(content[:-3])


@pytest.mark.parametrize("form", ['[{"ms":1},\n%s,\n{"ms":2}]', '{"ms":1}\n%s\n{"ms":2}'])
def test_a_long_record_is_passed_on_unparsed(tmp_path, monkeypatch, form):
    monkeypatch.setattr("kref.formats.json_records._MOST_PARSED", 10_000)
    record = '{"a":[' + "[]," * 300_000 + "NaN]}"
    (path := tmp_path / "long").write_text(form % record)
    tracemalloc.start()
    try:
        values = [v for part in read_parts(path, Settings(encoding="utf-8")) for v in part.values]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert values == [b'{"ms":1}', record.encode(), b'{"ms":2}']
    assert peak < 10 * len(record)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(KrefError, match=r"Cannot read .*absent\.csv: No such file"):
        next(read_parts(tmp_path / "absent.csv", Settings()))


def test_a_long_file_comes_in_bounded_runs(tmp_path):
    (path := tmp_path / "long.jsonl").write_bytes(LINES.encode() * 400)
    sizes = [len(part.values) for part in read_parts(path, Settings())]
    assert sum(sizes) == 36_000
    assert max(sizes) < 6_000


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_parquet_keeps_nesting_and_types(read, packed):
    table = pa.table(
        {
            "ms": [1.5, float("nan")] * 1500,
            "price": [Decimal("1.25")] * 3000,
            "at": [datetime(2026, 1, 2, tzinfo=UTC)] * 3000,
            "http": [{"zone": "a\nb", "v": [1, 2]}] * 3000,
        }
    )
    pq.write_table(table, content := io.BytesIO(), row_group_size=700)
    rest = {"price": 1.25, "at": "2026-01-02T00:00:00Z", "http": {"zone": "a\nb", "v": [1, 2]}}
    assert (
        read(packed(content.getvalue())).records
        == [{"ms": 1.5, **rest}, {"ms": None, **rest}] * 1500
    )


def test_flat_parquet_comes_as_columns_that_mean_what_its_json_would(tmp_path):
    columns = {
        "ms": [1.5, float("nan"), float("inf")],
        "kb": pa.array([0.1, None, 3], pa.float32()),
        "id": [2**62 + 1, None, 3],
        "zone": pa.array(["a", None, "é"]).dictionary_encode(),
        "ok": [True, False, None],
        "at": [datetime(2026, 1, 2, tzinfo=UTC)] * 3,
        "note": ["a\nb", "", None],
    }

    def read(**more):
        pq.write_table(pa.table(columns | more), path := tmp_path / "input")
        with Reader(path, Settings()) as reader:
            [part] = reader.parts()
        decoded = decode(part.values, keep=("id", "kb"), time="at")
        return type(part.values), records_of(decoded), decoded.kept, decoded.times

    flat, nested = read(), read(list=pa.array([None] * 3, pa.list_(pa.int8())))
    assert (flat[0], nested[0], flat[1:]) == (Rows, list, nested[1:])
    assert flat[2][0] == {"id": 2**62 + 1, "kb": 0.1}
    assert read(inner=['{"n": 7}'] * 3)[1][0]["inner.n"] == 7


@pytest.mark.parametrize("stray", ["\ud8f6", "\udc41"])
@pytest.mark.parametrize("form", ["ms,zone\n1,a\n2,{}\n3,c\n", '{{"ms":1}}\n"{}"\n{{"ms":3}}\n'])
def test_half_a_utf16_character_costs_only_its_line(read, form, stray):
    records, rejects, _ = read(
        form.format(stray).encode("utf-16", "surrogatepass"), encoding="utf-16"
    )
    assert [int(record["ms"]) for record in records] == [1, 3]
    [(original, reason)] = rejects.values()
    assert stray.encode("utf-16-le", "surrogatepass") in original
    assert "not valid utf-16" in reason
