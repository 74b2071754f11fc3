import json

import pytest

from kref.pipeline.fitting import fit_records
from kref.pipeline.originals import Originals
from kref.records.policy import FieldPolicy
from kref.schemas.settings import Settings
from tests.support.traffic import encoded, records

SETTINGS = Settings(ignore=("user.street", "a.b"))


@pytest.fixture(scope="module")
def originals():
    return Originals(SETTINGS, fit_records(records(20), Settings()))


def test_a_record_with_nothing_to_hide_keeps_its_spelling_on_one_line(originals):
    for _ in range(2):  # The first batch teaches the decoder their shape.
        sent, *_ = originals([b'{"ms": 1.50,\n "id": 9007199254740993}'] * 100)
    assert bytes(sent) == b'{"ms":1.50,"id":9007199254740993}'


def test_it_is_always_json_and_hides_nothing_behind_a_repeated_key(originals):
    odd = [b'{"ms": NaN}', b'{"zone": "ann@example.org", "zone": "a"}']
    for _ in range(2):
        *_, nan, twice = map(bytes, originals(encoded(records(100)) + odd))
    assert (nan, twice) == (b'{"ms":null}', b'{"zone":"a"}')


@pytest.mark.parametrize(
    "secret",
    [
        {"password": "hunter2"},
        {"user": {"street": "1 Main St", "age": 3}},
        {"a.b": 1},
        {"notes": ["fine", "mail ann@example.org"]},
        {"users": {"ann@example.org": {"age": 3}}},
        {"card": 4111111111111111},
    ],
)
def test_one_record_among_many_is_redacted_as_it_would_be_alone(originals, secret):
    sent = records(200)
    sent[150] |= secret
    for _ in range(3):
        shown = [json.loads(bytes(record)) for record in originals(encoded(sent))]
        assert shown == list(map(FieldPolicy(SETTINGS).record, sent)) != sent


def test_a_line_and_a_carried_record_are_shown_opened_and_redacted():
    lines = [f"mail to u{n}@example.org failed".encode() for n in range(50)]
    carried = encoded([{"log": json.dumps({"ms": n, "pwd": "x"})} for n in range(50)])
    originals = Originals(SETTINGS, None)
    for _ in range(3):
        assert {bytes(raw) for raw in originals(lines)} == {b'{"message":"mail to *** failed"}'}
        assert bytes(originals(carried)[7]) == b'{"log":{"ms":7,"pwd":"***"}}'
        assert bytes(originals([b"{", b'[{"a":1},{"a":2}]', b'{"a":3}'])[2]) == b'{"a":3}'
