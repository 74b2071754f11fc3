import base64
import random

import pytest

from kref.projection.fields import choose_fields
from kref.schemas.settings import Settings


def choice(operations, value=lambda rng: rng.random(), **settings):
    rng = random.Random(0)
    records = [{"__op": rng.choice(operations), "x": value(rng)} for _ in range(300)]
    return choose_fields(records, Settings(**settings))


def test_the_operation_is_left_out_while_the_sample_has_a_snapshot():
    assert "snapshot" in choice("r").left_out["__op"]
    assert "snapshot" in choice("rcu").left_out["__op"]
    assert choice("cu").kinds["__op"] == choice("r", field=("__op",)).kinds["__op"] == "nominal"


@pytest.mark.parametrize(("least", "size"), [(300, 2), (70_000, 3)])
def test_decimals_in_base64_get_the_remedy(least, size):
    def decimal(rng):
        return base64.b64encode(rng.randrange(least, 9 * least).to_bytes(size)).decode()

    assert "decimal.handling.mode" in choice("c", decimal).left_out["x"]


def test_short_codes_are_not_taken_for_decimals():
    assert choice("c", lambda rng: f"AB{rng.randrange(10, 50)}").kinds["x"] == "nominal"
