import random

import pytest

from kref.projection.fields import choose_fields
from kref.schemas.settings import Settings
from tests.support.kinds import events, flat, readings, requests
from tests.support.traffic import records


def found(sample, **options):
    return [(field.name, field.role) for field in choose_fields(sample, Settings(**options)).by]


def test_a_category_that_explains_nothing_is_no_group():
    assert found(records(1000)) == []


def test_a_field_that_explains_a_number_names_kinds_and_says_so():
    [field] = choose_fields(requests(500), Settings()).by
    assert (field.name, field.role) == ("route", "kind")
    assert field.reason.endswith("% of the spread of ms")


def test_an_outcome_is_no_kind_however_much_it_explains():
    assert found([{"status": r["route"], "ms": r["ms"]} for r in requests(500)]) == []


def test_values_that_come_in_turn_explain_nothing():
    draw = random.Random(0)
    sample = [{"shift": "abcd"[at // 250], "level": at + draw.random()} for at in range(1000)]
    assert found(sample) == []


@pytest.mark.parametrize("key", ["host", "device_id", "gerät"])
def test_entities_are_found_by_their_name_or_by_their_effect(key):
    assert found(readings(30, 20, key=key)) == [(key, "entity")]


def test_a_metrics_name_and_its_host_are_a_pair():
    sample = [
        {"what": metric, "box": r["host"], "value": r[metric] * unit}
        for r in readings(20, 20)
        for metric, unit in (("cpu", 1), ("load", 1e6))
    ]
    assert found(sample) == [("what", "kind"), ("box", "entity")]


def test_eighty_metric_names_are_a_category():
    draw = random.Random(0)
    metrics = [draw.randrange(80) for _ in range(1500)]
    sample = [{"name": f"m{m}", "value": (m + 1) * draw.gauss(10, 0.1)} for m in metrics]
    assert choose_fields(sample, Settings()).kinds["name"] == "nominal"


@pytest.mark.parametrize("named", [True, False])
def test_the_fields_of_many_kinds_are_not_keys_that_are_data(named):
    choice = choose_fields(flat(events(2000, 40, named=named)), Settings())
    assert not choice.left_out
    assert sum(name.startswith("payload.") for name in choice.kinds) == 120


def test_by_overrules_what_would_be_found():
    assert found(records(500), by=["zone"]) == [("zone", "kind")]
    assert found(requests(500), by=["none"]) == []
