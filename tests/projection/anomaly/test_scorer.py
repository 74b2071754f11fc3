import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kref.projection.anomaly import Scorer, fit_baseline
from kref.projection.anomaly.scorer import point_columns
from kref.records.columns import LARGEST, Columns
from kref.schemas.baseline import Baseline
from kref.schemas.settings import Settings
from tests.support.scoring import Fitted, numeric
from tests.support.traffic import records

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def twelve(random, count):
    numbers = random.normal(size=(count, 12))
    numbers[:, 1] = 0.99 * numbers[:, 0] + 0.141 * numbers[:, 1]
    return numbers


@pytest.fixture(scope="module")
def fitted():
    return Fitted(numeric(twelve(np.random.default_rng(0), 1000)))


def test_one_field_moved_by_eight_deviations_is_flagged_and_named(fitted):
    random = np.random.default_rng(1)
    numbers, moved = twelve(random, 1000), random.integers(12, size=1000)
    numbers[np.arange(1000), moved] += 8 * random.choice([-1, 1], 1000)
    assert fitted.flags(numeric(numbers)).mean() >= 0.99
    firsts = [int(why[0].field[1:]) for why in fitted.why(numeric(numbers))]
    assert np.mean(firsts == moved) >= 0.95


def test_a_broken_relation_is_flagged(fitted):
    numbers = twelve(np.random.default_rng(2), 500)
    numbers[:, :2] = 2, -2
    assert fitted.flags(numeric(numbers)).all()


def test_every_field_a_little_high_is_flagged(fitted):
    assert fitted.flags(numeric(twelve(np.random.default_rng(3), 500) + 2.5)).mean() >= 0.95


def test_a_long_tailed_field_does_not_drown_a_well_behaved_one():
    random = np.random.default_rng(4)
    fitted = Fitted(numeric(np.c_[random.lognormal(0, 2, 2000), random.normal(size=2000)]))
    assert fitted.flags(numeric(np.array([[100.0, 0], [1, 8]]))).tolist() == [False, True]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_score_keeps_growing_and_stays_finite(fitted, sign):
    numbers = np.zeros((12, 12))
    numbers[:, 5] = sign * np.array([1, 3, 5, 8, 20, 1e2, 1e3, 1e6, 1e9, 1e30, 1e99, LARGEST])
    scores = fitted.score(numeric(numbers))
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0.001).all()


@pytest.mark.parametrize("fields", [12, 140])
def test_batch_mates_change_neither_score_nor_reasons(fields):
    random = np.random.default_rng(5)
    loadings = random.normal(size=(3, fields))
    numbers = random.normal(size=(900, 3)) @ loadings + 0.2 * random.normal(size=(900, fields))
    fitted, batch = Fitted(numeric(numbers[:300])), numeric(numbers[300:])
    batch.numbers[random.random(batch.numbers.shape) < 0.01] = np.nan
    batch.numbers[random.random(batch.numbers.shape) < 0.01] *= -3
    scores, reasons = fitted.score(batch), fitted.why(batch)
    for at in range(0, 600, 23):
        alone = batch.take(slice(at, at + 1))
        assert fitted.score(alone)[0] == pytest.approx(scores[at], rel=1e-9)
        assert fitted.why(alone) == [reasons[at]]


def test_an_empty_batch_has_no_scores_or_reasons(fitted):
    empty = numeric(np.empty((0, 12)))
    assert fitted.score(empty).shape == (0,)
    assert fitted.why(empty) == []


def test_the_order_of_fields_and_their_units_do_not_matter():
    sample, later = records(600), records(50, seed=1)
    reordered = [dict(reversed(record.items())) for record in sample]
    assert Fitted(reordered).baseline == Fitted(sample).baseline

    def in_seconds(items):
        return [record | {"ms": record["ms"] / 1024} for record in items]

    scaled = Fitted(in_seconds(sample)).score(in_seconds(later))
    assert scaled == pytest.approx(Fitted(sample).score(later), abs=0.1)


@pytest.mark.parametrize("constant", [0.0, 5.0, -1e12])
def test_a_constant_field_that_jumps_is_flagged_but_a_rounding_error_is_not(constant):
    fitted = Fitted([record | {"level": constant} for record in records(1000)])
    usual = {"ms": 50, "kb": 4, "zone": "a"}
    levels = [constant, constant * (1 + 2e-16), constant * 1.1 + 1, constant * 0.9 - 1]
    later = [usual | {"level": level} for level in levels]
    assert fitted.flags(later).tolist() == [False, False, True, True]
    assert fitted.why(later)[2][0].usual == [constant, constant]


@pytest.mark.parametrize("count", [500, 1000, 4000])
def test_one_spike_in_a_constant_field_leaves_it_constant(count):
    sample = [record | {"level": 1.0} for record in records(count)]
    sample[7]["level"] = 4294967295.0
    assert Fitted(sample).flags([sample[7], sample[8] | {"level": 2}]).all()


def test_a_format_1_baseline_may_score_the_point_alone():
    random = np.random.default_rng(6)
    sample = numeric(random.normal(size=(1000, 6)))
    of_points = fit_baseline(point_columns(sample.numbers[:, :3]), Settings(), seed=0)
    scorer = Scorer(replace(fit_baseline(sample, Settings(), seed=0), point=of_points.fields))
    later = numeric(np.array([[20.0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 20]]))
    assert scorer.flag(scorer.score(later, later.numbers[:, :3])).tolist() == [True, False]
    assert scorer.explain(later)[0][0].field == "f00"


NUMBERS = st.none() | st.sampled_from([0, 1, 1e-320, LARGEST, -LARGEST]) | st.floats(-1e9, 1e9)
RECORDS = st.lists(
    st.fixed_dictionaries({"a": NUMBERS, "b": NUMBERS, "c": st.sampled_from([None, "x", "y"])}),
    min_size=1,
    max_size=6,
)
KINDS = {"a": "numeric", "b": "numeric", "c": "nominal"}


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(RECORDS, st.sampled_from([1, 40, 420]), RECORDS, st.sampled_from(["a", "c", "abc"]))
def test_any_sample_gives_finite_scores_and_a_reason(sample, copies, later, names):
    kinds = {name: KINDS[name] for name in names}
    fitted = Fitted(Columns.of((sample * copies)[:420], kinds))
    batch = Columns.of(later, kinds)
    assert np.isfinite(fitted.score(batch)).all()
    for why in fitted.why(batch):
        assert why
        assert 0 <= sum(reason.share for reason in why) <= 1 + 1e-9
        assert all(isinstance(u, str) or np.isfinite(u) for reason in why for u in reason.usual)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["crowd"]["levels"].pop(),
        lambda model: model["crowd"]["levels"][0].pop(),
        lambda model: model["crowd"]["slots"][0].__setitem__(0, 99),
        lambda model: model["categories"][0]["counts"].pop(),
        lambda model: model["relations"][0]["terms"][0].__setitem__(0, 99),
        lambda model: model["numbers"][0]["tails"][1].__setitem__(1, 0),
    ],
)
def test_a_damaged_baseline_is_refused(damage):
    baseline = Fitted([record | {"twice": 2 * record["ms"]} for record in records(200)]).baseline
    document = msgspec.json.decode(msgspec.json.encode(baseline))
    damage(document["fields"])
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(document, Baseline)
