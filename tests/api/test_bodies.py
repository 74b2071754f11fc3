import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.exceptions import HTTPException

from kref.api.bodies import MAX_BODY_BYTES, decompress, split_records
from kref.runtime.service import MAX_RECORDS
from kref.schemas.errors import TooLarge

A, B = b'{"ms": 1.50}', b'{"zone":"a,]}\\"\\\\"}'

texts = st.text(alphabet='ab"\\[]{},: \né', max_size=6)
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
records = st.lists(st.dictionaries(texts, values, max_size=3), min_size=1, max_size=4)


def refusal(call, *arguments):
    with pytest.raises(HTTPException) as raised:
        call(*arguments)
    return raised.value.status_code, raised.value.detail


@pytest.mark.parametrize(
    "body",
    [
        b"[%b,%b]" % (A, B),
        b"\xef\xbb\xbf [\r\n  %b ,\r\n  %b\r\n]\r\n" % (A, B),
        b"%b\n%b\n" % (A, B),
        b"\n%b\r\n\r\n  \n%b" % (A, B),
        A + B,
    ],
    ids=["array", "array from Windows", "lines", "blank lines", "lines joined by curl -d"],
)
def test_each_record_keeps_its_bytes(body):
    assert split_records(body) == [A, B]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(records, st.sampled_from([None, 0, 2]))
def test_cuts_where_a_json_parser_would(sent, indent):
    array = json.dumps(sent, indent=indent)
    sequence = "\n".join(json.dumps(record, indent=indent) for record in sent)
    for body in array, sequence:
        assert [json.loads(record) for record in split_records(body.encode())] == sent


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(alphabet='a1"\\[]{},: \r\n', max_size=14))
def test_any_body_is_cut_without_loss_or_refused(text):
    def content(data):
        return data.translate(None, b"[], \r\n")

    try:
        pieces = split_records(text.encode())
    except HTTPException as error:
        assert error.status_code == 400
    else:
        assert content(b"".join(pieces)) == content(text.encode())


@pytest.mark.parametrize("bad", [b'{"ms":NaN}', b'{"z":"\xff"}', b"7", b"[" * 9999 + b"]" * 9999])
def test_a_bad_item_leaves_the_rest_of_an_array_alone(bad):
    assert split_records(b"[%b,%b,%b]" % (A, bad, B)) == [A, bad, B]


@pytest.mark.parametrize("bad", [b'{"ms":', b'{"zone":"a', b"\xff\xfe\xfd", b"[1,2]", b"{}{}"])
def test_a_bad_line_leaves_the_other_lines_alone(bad):
    for lines in [bad, A, B], [A, bad, B], [A, B, bad]:
        assert split_records(b"\n".join(lines)) == lines


def test_an_empty_array_has_no_records_and_an_empty_body_is_a_mistake():
    assert split_records(b"[ ]") == []
    assert refusal(split_records, b" \n")[0] == 400


@pytest.mark.parametrize("body", [b"[%b,%b" % (A, B), b"[\n%b,\n" % A, b"[%b] x" % A])
def test_an_array_that_is_cut_short_is_refused_whole(body):
    status, detail = refusal(split_records, body)
    assert status == 400 and "do not close" in detail


@pytest.mark.parametrize("layout", [(b"[", b",", b"]"), (b"", b"\n", b""), (b"", b"", b"")])
def test_the_limit_on_records_is_exact(layout):
    start, between, end = layout
    most = between.join([b"{}"] * MAX_RECORDS)
    assert len(split_records(start + most + end)) == MAX_RECORDS
    with pytest.raises(TooLarge, match="100,000 records"):
        split_records(start + most + between + b"{}" + end)


def test_gzip_is_read_within_the_limit_on_size():
    assert decompress(gzip.compress(A), "gzip") == A
    assert refusal(decompress, gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), "gzip")[0] == 413
    assert refusal(decompress, gzip.compress(A)[:-6], "gzip")[0] == 400
    assert refusal(decompress, A, "br")[0] == 415


def test_text_gives_a_message_a_line_unless_its_lines_belong_together():
    lines = [b"[main] ready", b"[main] done"]
    assert split_records(b"\n".join(lines)) == lines
    for whole in (b"#fields\tms\n1\n2\n", b"\n\x04\x12\x02\x12\x00", gzip.compress(b"a\nb\n" * 99)):
        assert split_records(whole) == [whole]
