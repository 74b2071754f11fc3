import random

import pytest

from tests.support.scoring import Fitted
from tests.support.traffic import records

USUAL = {"ms": 50, "kb": 4, "zone": "a"}


@pytest.fixture(scope="module")
def traffic():
    return Fitted(records(1000))


def reasons(fitted, record):
    assert fitted.flags([record]).all()
    return fitted.why([record])[0]


def test_a_wild_value_comes_first_with_its_usual_range(traffic):
    (reason,) = reasons(traffic, USUAL | {"ms": 900})
    assert (reason.field, reason.value, reason.given) == ("ms", 900, None)
    assert reason.usual == pytest.approx([26.7, 73.3], abs=2)
    assert reason.share > 0.9


def test_two_wild_values_share_the_score(traffic):
    why = reasons(traffic, USUAL | {"ms": 9000, "kb": 20})
    assert [reason.field for reason in why] == ["ms", "kb"]
    assert 0.95 < why[0].share + why[1].share <= 1


def test_an_unseen_category_is_named_with_the_usual_ones(traffic):
    reason = reasons(traffic, USUAL | {"zone": "moon"})[0]
    assert (reason.field, reason.value, reason.usual) == ("zone", "moon", ["a", "b", "c"])


@pytest.mark.parametrize("field", ["ms", "zone"])
def test_a_field_that_is_normally_present_is_named_when_missing(traffic, field):
    reason = reasons(traffic, USUAL | {field: None})[0]
    assert (reason.field, reason.value) == (field, None)
    assert reason.usual


def test_what_is_often_missing_or_new_is_no_anomaly():
    sample = records(1000)
    for at in range(0, 1000, 25):
        del sample[at]["kb"]
        sample[at + 1]["zone"] = f"new {at}"
    assert not Fitted(sample).flags([USUAL | {"kb": None}, USUAL | {"zone": "moon"}]).any()


@pytest.fixture(scope="module")
def orders():
    draw = random.Random(0)
    sample = []
    for _ in range(2000):
        country, currency = draw.choice([("DE", "EUR"), ("FR", "EUR"), ("US", "USD")])
        items, size = draw.gauss(100, 10), draw.choice(["small", "large"])
        sample.append(
            {
                "items": items,
                "bytes": 50 * items + draw.gauss(0, 50),
                "country": country,
                "currency": currency,
                "size": size,
                "kg": draw.gauss(2 if size == "small" else 20, 0.5),
            }
        )
    return Fitted(sample)


ORDER = {"items": 100, "bytes": 5000, "country": "DE", "currency": "EUR", "size": "small", "kg": 2}


def test_a_broken_relation_names_both_fields_with_what_is_usual_given_the_other(orders):
    assert not orders.flags([ORDER | {"items": n, "bytes": 50 * n} for n in (85, 115)]).any()
    why = {r.field: r for r in reasons(orders, ORDER | {"items": 115, "bytes": 4250})}
    assert why.keys() == {"items", "bytes"}
    assert (why["bytes"].value, why["bytes"].given) == (4250, ["items"])
    assert why["bytes"].usual == pytest.approx([5600, 5900], abs=100)
    assert why["items"].usual == pytest.approx([82, 88], abs=2)


def test_a_wild_value_takes_the_blame_for_the_relations_that_it_breaks(orders):
    assert [(r.field, r.given) for r in reasons(orders, ORDER | {"items": 400})] == [
        ("items", None)
    ]


def test_a_usual_range_given_other_fields_is_one_that_the_field_has_had():
    draw = random.Random(1)

    def record(major, minor, error):
        return {"major": major, "minor": minor, "sum": major + 0.3 * minor + error}

    sample = [record(draw.gauss(0, 1), draw.gauss(0, 1), draw.gauss(0, 0.03)) for _ in range(1000)]
    why = reasons(Fitted(sample), record(-1, 0, 2.5))
    assert {reason.field for reason in why} == {"major", "sum"}
    assert all(-3.5 < reason.usual[0] < reason.usual[1] < 3.5 for reason in why)


def test_a_relation_between_categories_is_explained(orders):
    why = {r.field: r for r in reasons(orders, ORDER | {"currency": "USD"})}
    assert (why["currency"].usual, why["currency"].given) == (["EUR"], ["country"])
    assert (why["country"].usual, why["country"].given) == (["US"], ["currency"])


def test_a_relation_between_a_category_and_a_number_is_explained(orders):
    why = {r.field: r for r in reasons(orders, ORDER | {"kg": 20})}
    assert why["size"].usual == ["large"]
    assert why["kg"].usual == pytest.approx([1, 3.3], abs=0.7)
