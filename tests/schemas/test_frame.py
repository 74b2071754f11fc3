import json
import re

import pytest
from msgspec.structs import replace

from kref.schemas.errors import KrefError
from kref.schemas.frame import FORMAT, decode_frame, encode_frame, identified
from tests.support.maps import fit, mixed


@pytest.fixture(scope="module")
def frame():
    return fit(mixed(40, numbers=2), axis_off=("n0", "n1", "zone"))


def test_a_frame_is_plain_json_named_by_its_content(frame):
    assert re.fullmatch("[0-9a-f]{12}", frame.id)
    assert json.loads(encode_frame(frame))["format"] == FORMAT
    assert decode_frame(encode_frame(frame), "f.json") == frame
    assert identified(replace(frame, records=41)).id != frame.id


def test_features_follow_the_input_and_kinds_follow_the_columns(frame):
    assert frame.features == ["n0", "zone", "n1", "tier"]
    assert list(frame.kinds) == ["n0", "n1", "zone", "tier"]


def test_a_frame_survives_tools_that_respell_json(frame):
    def as_javascript(text):
        number = float(text)
        return int(number) if number.is_integer() and abs(number) < 1e15 else number

    frame = identified(replace(frame, axes=[(-0.0, 1.0)] * 4))
    document = json.loads(encode_frame(frame), parse_float=as_javascript)
    assert decode_frame(json.dumps(document, indent=2, sort_keys=True).encode(), "f") == frame


@pytest.mark.parametrize("data", [b"", b"[1]", b"{}", b'{"format": 1}', b"\xff", b"[" * 100_000])
def test_what_is_no_frame_is_refused(data):
    with pytest.raises(KrefError, match=r"f\.json is not a frame.*kref fit"):
        decode_frame(data, "f.json")


def test_a_newer_format_is_refused_before_its_content_is_read():
    with pytest.raises(KrefError, match=r"format 99.*Upgrade"):
        decode_frame(b'{"format": 99, "fields": "anything"}', "f.json")


def test_an_edited_frame_is_refused(frame):
    with pytest.raises(KrefError, match="was edited"):
        decode_frame(encode_frame(replace(frame, records=41)), "f.json")


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda f: {"axes": f.axes[1:]}, "axes"),
        (lambda f: {"axes": [(1e300, 0.0)] * 4}, "axes"),
        (lambda f: {"references": f.references[:2]}, "references"),
        (lambda f: {"references": [[0.0]] * 3}, "reference point"),
        (lambda f: {"fields": [f.fields[0], *f.fields[:3]]}, "twice"),
        (lambda f: {"fields": [replace(f.fields[0], high=-1e9), *f.fields[1:]]}, "bounds"),
        (lambda f: {"fields": [*f.fields[:3], replace(f.fields[3], other=[])]}, "category"),
        (lambda f: {"fields": [replace(f.fields[0], name="x"), *f.fields[1:]]}, "baseline"),
    ],
)
def test_an_inconsistent_frame_is_refused_even_with_a_matching_id(frame, damage, complaint):
    with pytest.raises(KrefError, match=complaint):
        decode_frame(encode_frame(identified(replace(frame, **damage(frame)))), "f.json")
