import csv
import gzip
import io
from operator import length_hint

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kref.formats.tables.rows import split_rows
from kref.schemas.errors import KrefError

ROWS = "41.5,1200,Zürich\n-3,,Genève\n0.25,7,Zürich\n12,35000,Zürich\n"
CLEAN = "ms,kb,zone\n" + ROWS
RECORDS = [
    {"ms": 41.5, "kb": 1200, "zone": "Zürich"},
    {"ms": -3, "kb": None, "zone": "Genève"},
    {"ms": 0.25, "kb": 7, "zone": "Zürich"},
    {"ms": 12, "kb": 35000, "zone": "Zürich"},
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("35000", "35 000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "declared separator": "sep=;\n" + GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "title": "Latency report, May\n\n" + CLEAN,
    "padded title": "Latency report,,\nRows,4,\n,,\n" + CLEAN,
    "comments": "# from the probe\n# ms, kb\n" + CLEAN,
    "group header": "Request,,Place\n" + CLEAN,
    "units": "ms,kb,zone\n(ms),(kB),\n" + ROWS,
    "underline": "ms,kb,zone\n--,--,----\n" + ROWS,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "padded cells": CLEAN.replace(",", " , ").replace("Genève", '"Genève" '),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": "ms,kb,zone\n" + ROWS.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ", ?,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "decomposed accents": CLEAN.replace("7,Zürich", "7,Zu\u0308rich"),
    "accountancy": CLEAN.replace("-3", "(3)").replace("41.5", "$41.50").replace("0.25", ".25"),
    "typography": CLEAN.replace("-3", "−3").replace(",7,", ",7 kB,"),
    "header again": CLEAN.replace("0.25", "ms,kb,zone\n0.25"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    records, rejects, _ = read(content)
    assert (records, rejects) == (RECORDS, {})


def test_what_was_inferred_is_told(read):
    assert read(CLEAN).notes == []
    assert read(("Bericht\n" + GERMAN).encode("cp1252")).notes == [
        "the text is windows-1252",
        "cells are separated by ';'",
        "numbers have decimal commas",
        "the header is on line 2",
    ]


def test_every_column_gets_a_name_of_its_own(read):
    (record,) = read(",ms,ms,ms_2, 5 % \n1,2,3,4,5\n").records
    assert record == {"column_1": 1, "ms": 2, "ms_3": 3, "ms_2": 4, "5 %": 5}


def test_the_first_row_is_a_record_if_it_looks_like_one(read):
    assert read("5,1.5,a\n7,2.5,b\n").records[0] == {
        "column_1": 5,
        "column_2": 1.5,
        "column_3": "a",
    }
    assert read("land,2024,2025\nfr,3,9\n").records == [{"land": "fr", "2024": 3, "2025": 9}]
    assert read("a,b\nc,d\n").records == [{"a": "c", "b": "d"}]
    assert len(read("a,b\nc,d\n", header_line=0).records) == 2


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (",a\n", ["column_1", "a"]),
        ('"round\ntrip",kb\n', ["round trip", "kb"]),
        ("ms,kb\n\nNA,NA\n", ["ms", "kb"]),
        ("ms,kb\nx,y,z\n", ["ms", "kb"]),
        ('ms,kb\n"1,2\n', ["ms", "kb"]),
        ("Rows,9\n\nms,kb\n", ["ms", "kb"]),
    ],
)
def test_the_header_is_found_among_odd_rows(read, top, names):
    assert read(top + "3,4\n" * 9).records[-9:] == [dict(zip(names, [3, 4], strict=True))] * 9


def test_columns_may_be_lined_up_with_spaces(read):
    assert read("ms   kb\n 3    4\n").records == [{"ms": 3, "kb": 4}]


def test_a_bad_first_record_is_not_taken_for_the_header(read):
    records, rejects, _ = read("ms,kb\nfast,big\n" + "3,4\n" * 5)
    assert (records[0], len(records), rejects) == ({"ms": "fast", "kb": "big"}, 6, {})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"1,2", "line 7 has 2 cells, but the table has 3 columns"),
        (b"1,,2,", "line 7 has 4 cells, but the table has 3 columns"),
        (b'1,2,"Bern', "line 7 opens a quote that is never closed"),
    ],
)
def test_a_broken_row_is_a_reject_and_spoils_no_other(read, line, reason):
    after = ROWS.replace("Genève", '"Genève"')
    records, rejects, _ = read(f"{CLEAN}\n".encode() + line + f"\n{after}".encode())
    assert (records, rejects) == (RECORDS * 2, {5: (line, reason)})


def test_a_reject_has_the_bytes_of_the_file(read):
    assert read(f"{CLEAN}Genève\n".encode("cp1252")).rejects[5][0] == b"Gen\xe8ve"
    original, reason = read(CLEAN.encode() + b"1,2,\xff\n", encoding="utf-8").rejects[5]
    assert original == b"1,2,\xff"
    assert "line 6 is not valid utf-8" in reason


def test_a_stray_byte_in_utf_8_costs_only_its_line(read):
    records, rejects, _ = read(CLEAN.encode() + b"1,2,Gen\xe8ve\n" + ROWS.encode())
    assert (records, list(rejects)) == (RECORDS * 2, [5])


def test_a_closing_row_of_totals_is_not_a_record(read):
    records, rejects, _ = read("zone,ms\na,1\nb,2\nTotal,3\n\n")
    assert (len(records), rejects) == (2, {3: (b"Total,3", "line 4 is a row of totals")})
    assert len(read("zone,ms\na,1\nTotal,3\nb,2\n").records) == 3


def test_an_ambiguous_number_asks_for_the_decimal_mark(read):
    content = "ms;kb\n3;5\n1,250;6\n"
    with pytest.raises(KrefError, match=r"line 3: '1,250' in column 'ms'.*--decimal-mark"):
        read(content)
    assert read(content, decimal_mark="comma").records[1]["ms"] == 1.25
    assert read(content, decimal_mark="point").records[1]["ms"] == 1250


def test_a_header_that_does_not_fit_the_rows_is_an_error(read):
    with pytest.raises(KrefError, match=r"header has 1.*--separator"):
        read("ms\n1,5\n2,25\n")
    assert read("ms\n1,5\n2,25\n", separator=";").records == [{"ms": 1.5}, {"ms": 2.25}]


def test_text_that_only_looks_special_stays_text(read):
    content = "region,zip,grade,version,size\nEU,02134,a,1.10,5 kB\nNA,10001,A,1.1,5 MB\n" * 1
    records = read(content, keep=("version",)).records
    assert records[0] == {
        "region": "EU",
        "zip": "02134",
        "grade": "a",
        "version": "1.10",
        "size": "5 kB",
    }
    assert (records[1]["region"], records[1]["grade"]) == ("NA", "A")


@pytest.mark.parametrize("pattern", ["app", "*"])
def test_a_column_kept_by_a_pattern_is_kept_as_written(read, pattern):
    records = read("app.version,app.net\n" + "1.10,TCP\n1.1,tcp\n" * 2, keep=(pattern,)).records
    assert [list(record.values()) for record in records] == [["1.10", "TCP"], [1.1, "tcp"]] * 2


def test_a_table_of_too_many_columns_is_refused_whole(read):
    assert read(CLEAN, max_record_values=3).records == RECORDS
    with pytest.raises(KrefError, match=r"at most 2 columns, got 3 .*--max-record-values"):
        read(CLEAN, max_record_values=2)


def test_a_stray_quote_may_hold_back_more_than_the_longest_cell(read, small_blocks, monkeypatch):
    limit = csv.field_size_limit()
    monkeypatch.setattr("kref.formats.tables.table.LONGEST", 1000)
    try:
        records, rejects, _ = read("ms,kb\n" + "1,2\n" * 200 + '"1,2\n' + "1,2\n" * 1200)
    finally:
        csv.field_size_limit(limit)
    assert (len(records), list(rejects)) == (1400, [201])


def test_a_stray_quote_holds_back_bounded_text_and_lets_it_go_in_slices(monkeypatch):
    monkeypatch.setattr("kref.formats.tables.rows.LONGEST", 10**6)
    line = "a" * 10_000 + ",b"
    blocks = iter([['"' + line], *[[line]] * 500])
    split = (rows for rows in split_rows(blocks, ",", {2}, skip=0) if rows.cells)
    first = next(split)
    assert first.cells[:2] == [None, line.split(",")]
    assert len(first.cells) < 50
    assert length_hint(blocks) > 300
    assert len(first.cells) + sum(len(rows.cells) for rows in split) == 501


def test_missing_values_can_be_named(read):
    records = read("ms,zone\n-999,?\n4,b\n", missing_value=("-999",)).records
    assert records[0] == {"ms": None, "zone": "?"}


def test_numbers_beyond_a_float_do_not_break_the_record(read):
    records = read(f"ms,ok\n1e999,TRUE\n{'9' * 400},false\n3,True\n4,true\n5,true\n").records
    assert records[:2] == [{"ms": "1e999", "ok": True}, {"ms": "9" * 400, "ok": False}]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.text('ab ,;"\n%é', max_size=12), min_size=1, max_size=30))
def test_quoted_text_comes_back_wherever_the_blocks_end(read, small_blocks, texts):
    rows = [[at, f"<{text}>"] for at, text in enumerate(["x"] * 60 + texts)]
    content = io.StringIO()
    csv.writer(content).writerows([["n", "text"], *rows])
    records, rejects, _ = read(content.getvalue(), encoding="utf-8")
    assert ([list(record.values()) for record in records], rejects) == (rows, {})


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('a1,;.\t"\n\r {}[]\0-', max_size=60))
def test_any_text_gives_records_rejects_or_a_message(read, content):
    try:
        records, rejects, _ = read(content)
    except KrefError as error:
        assert "input" in str(error)
    else:
        assert all(isinstance(record, dict) or record in content for record in records)
        assert all("line" in reason or "expected" in reason for _, reason in rejects.values())
