import json
import tracemalloc

import pytest

from kref.formats import Decoder
from kref.formats.json_text import DEEPEST
from kref.formats.plan import LONGEST_PATH
from kref.records.scalars import LONGEST_TEXT
from kref.schemas.settings import Settings
from tests.support.decoding import decode, encoded, frame_of, records_of, rows_of

GOOD = b'{"ms":30,"kb":4,"zone":"a"}'
GOOD_ROW = {"ms": 30, "kb": 4, "zone": "a"}


@pytest.fixture(params=["new", "practised"])
def read(request):
    """Decodes with a decoder that has, or has not, learnt the shape of good messages."""
    decoder, frame = Decoder(Settings()), frame_of(["ms", "kb", "http.ms"], ["zone"])
    if request.param == "practised":
        decoder.decode([GOOD, b'{"http":{"ms":1}}'], frame)
    return lambda *values: decoder.decode(values, frame)


@pytest.mark.parametrize(
    "value",
    [
        *["NaN", "Infinity", "-Infinity", "1e999", "1e101", "null", '"fast"', '""', '"nan"', "{}"],
        *(
            pytest.param(sign + "9" * n, id=f"{sign}{n}")
            for n in (400, 4300, 5000)
            for sign in " -"
        ),
    ],
)
def test_one_unusable_number_leaves_the_record_and_its_batch_usable(read, value):
    decoded = read(GOOD, f'{{"ms":{value},"kb":4,"zone":"NaN"}}'.encode(), GOOD)
    assert rows_of(decoded.columns) == [GOOD_ROW, {"kb": 4, "zone": "NaN"}, GOOD_ROW]


def test_numbers_may_be_strings_integers_or_floats(read):
    decoded = read(b'{"http":{"ms":"41.5"}}', b'{"ms":3}', b'{"ms":3.5}')
    assert rows_of(decoded.columns) == [{"http.ms": 41.5}, {"ms": 3}, {"ms": 3.5}]


def test_broken_messages_are_rejected_each_at_its_own_position(read):
    pretty = json.dumps(GOOD_ROW, indent=2).encode()
    decoded = read(GOOD, b'{"ms":', b"\xff\xfe\xfd", b"[1,2]", GOOD + GOOD, pretty, b"", b"ms=3")
    assert decoded.rows.tolist() == [0, 5]
    assert rows_of(decoded.columns) == [GOOD_ROW, GOOD_ROW]
    causes = {
        1: "breaks off",
        2: "0xff",
        3: "an array",
        4: "one object a",
        6: "empty",
        7: "not JSON",
    }
    assert decoded.rejects.keys() == causes.keys()
    for position, reason in decoded.rejects.items():
        assert reason.startswith("expected ") and ", got " in reason and "; " in reason
        assert causes[position] in reason


def test_two_halves_in_adjacent_messages_do_not_make_a_record(read):
    assert read(b'{"ms":', b"3}").rejects.keys() == {0, 1}


def test_a_null_value_is_a_tombstone(read):
    decoded = read(None, GOOD, None)
    assert (decoded.rows.tolist(), decoded.tombstones, decoded.rejects) == ([1], 2, {})


def test_an_empty_batch_has_the_frames_columns(read):
    columns = read().columns
    assert (columns.numbers.shape, columns.codes.shape) == ((0, 3), (0, 1))


@pytest.mark.parametrize(
    ("message", "row"),
    [
        (b"\xef\xbb\xbf" + GOOD, GOOD_ROW),
        (b'{"ms":1,"ms":2}', {"ms": 2}),
        (b'{"http":{"ms":1},"http":{}}', {}),
        (b'{"zone":"a\\ud800","ms":1}', {"zone": "a\ufffd", "ms": 1}),
        (b'{"zone":"\\ud83d\\ude00","ms":NaN}', {"zone": "\U0001f600"}),
        (b'{"\\u006ds":1}', {"ms": 1}),
        (b'{"http.ms":1}', {"http.ms": 1}),
        (b'{"http.ms":1,"http":{"ms":2}}', {"http.ms": 2}),
        (b'{"http":{"ms":2},"http.ms":1}', {"http.ms": 2}),
        (b'{"http":{"ms":null},"http.ms":1}', {"http.ms": 1}),
        (b'{"at":[1,[2],{"x":3}]}', {"at.0": 1, "at.1.0": 2, "at.2.x": 3}),
    ],
)
def test_odd_but_readable_messages(read, message, row):
    decoded = read(message)
    assert rows_of(decoded.columns) == records_of(decoded) == [row]


def test_text_that_is_not_utf_8_is_rejected_rather_than_garbled(read):
    assert "0xfc at position 10" in read('{"zone":"Zürich"}'.encode("latin-1")).rejects[0]


def test_a_code_is_one_category_however_it_is_typed_but_true_is_not_1(read):
    decoded = read(*encoded(*({"zone": zone} for zone in [200, 200.0, "200", True, 1])))
    assert [row["zone"] for row in rows_of(decoded.columns)] == ["200"] * 3 + ["true", "1"]


def test_long_categories_are_cut_short_and_stay_distinct(read):
    decoded = read(*encoded({"zone": "x" * 999 + "a"}, {"zone": "x" * 999 + "b"}))
    one, other = (row["zone"] for row in rows_of(decoded.columns))
    assert one != other and len(one) == len(other) == LONGEST_TEXT
    assert records_of(decoded) == [{"zone": one}, {"zone": other}]


def test_a_huge_key_is_not_repeated_for_every_field_under_it(read):
    decoded = read(*encoded({"ms": 1, "k" * LONGEST_PATH: list(range(99))}))
    assert rows_of(decoded.columns) == records_of(decoded) == [{"ms": 1}]


@pytest.mark.parametrize("depth", [DEEPEST + 1, 100_000])
@pytest.mark.parametrize("key", [b"x", b"payload", b"specversion"])
def test_nesting_past_the_limit_is_refused(read, depth, key):
    message = b'{"%b":%b%b}' % (key, b"[" * (depth - 1), b"]" * (depth - 1))
    assert f"{DEEPEST} levels" in read(message).rejects[0]


def test_nesting_at_the_limit_is_read_and_brackets_in_text_do_not_count(read):
    deep = b'{"x":%b7%b}' % (b"[" * (DEEPEST - 1), b"]" * (DEEPEST - 1))
    decoded = read(deep, *encoded({"ms": 1, "note": '\\"[{,' * 50_000}))
    assert not decoded.rejects
    assert rows_of(decoded.columns)[0] == {"x" + ".0" * (DEEPEST - 1): 7}


@pytest.mark.parametrize(
    ("limit", "flag"),
    [
        ({"max_message_bytes": len(GOOD) - 1}, "--max-message-bytes"),
        ({"max_record_values": 2}, "--max-record-values"),
    ],
)
def test_limits_hold_even_for_messages_of_a_familiar_shape(limit, flag):
    decoder = Decoder(Settings(**limit))
    assert not decoder.decode(encoded({"ms": 1, "kb": 2}, {"zone": "a"}), None).rejects
    assert flag in decoder.decode([GOOD], None).rejects[0]


def test_objects_and_arrays_count_as_values():
    message = b'{"a": [ ], "b": {"c": [[""]]}}'
    assert not decode([message], max_record_values=5).rejects
    assert decode([message], max_record_values=4).rejects


def test_too_many_values_are_refused_without_being_parsed():
    message = b'{"x":[' + b'{"":[]},' * 60_000 + b"0]}"
    settings = Settings(max_record_values=1000)
    tracemalloc.start()
    rejects = Decoder(settings).decode([message], None).rejects
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "100,000 values in a message" in rejects[0]
    assert peak < 10 * len(message)  # Parsing it takes about thirty times its size.


def test_a_thousand_fields_beside_an_embedding_are_within_the_default_limits():
    record = {**{f"f{n}": n for n in range(1000)}, "e": [n / 7 for n in range(3072)]}
    (row,) = rows_of(decode(encoded(record)).columns)
    assert (len(row), row["f999"], row["e.3071"]) == (4072, 999, 3071 / 7)
