import hashlib
import struct

from msgspec import Struct

from kref.schemas.fingerprint import fingerprint


class Today(Struct):
    low: float
    names: list[str]


class Later(Struct):
    names: list[str]
    low: float
    extra: dict[str, str] = {}
    wide: bool = False


def test_the_spelling_that_stored_frames_depend_on():
    spelt = b"o2:s3:lowd" + struct.pack("<d", 0.5) + b"s5:namesa1:s2:ms"
    assert fingerprint(Today(0.5, ["ms"])) == hashlib.sha256(spelt).hexdigest()[:12]


def test_a_field_added_later_counts_only_once_it_leaves_its_default():
    assert fingerprint(Later(["ms"], 0.5)) == fingerprint(Today(0.5, ["ms"]))
    assert fingerprint(Later(["ms"], 0.5, wide=True)) != fingerprint(Today(0.5, ["ms"]))


def test_equal_numbers_are_one_however_they_are_written():
    assert fingerprint({"a": 1, "b": [0, 2]}) == fingerprint({"b": (-0.0, 2.0), "a": 1.0})


def test_different_content_is_told_apart():
    values = [["ab", "c"], ["a", "bc"], [[1], [2]], [[1, 2]], [1, 2], [1, 2 + 1e-15], "1", 1, None]
    assert len(set(map(fingerprint, values))) == len(values)
