import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kref.projection.features import Scaler
from kref.projection.scaling import minmax_field, robust_field


def scaled(field, values):
    return Scaler([field])(np.array(values, float)[:, None])[:, 0]


def latencies(count=2000, seed=0):
    return np.random.default_rng(seed).uniform(20, 80, count)


def test_minmax_runs_from_the_least_value_to_the_greatest():
    field = minmax_field("ms", np.array([10, np.nan, 35, 60, 110]))
    assert scaled(field, [10, 35, 60, 110]) == pytest.approx([0, 0.25, 0.5, 1])


def test_clean_bounded_values_are_scaled_as_minmax_would():
    values = latencies()
    assert robust_field("ms", values) == minmax_field("ms", values)


@pytest.mark.parametrize("spike", [4294967295, -1e9, 400])
@pytest.mark.parametrize(("count", "spikes"), [(8, 1), (50, 1), (2000, 1), (2000, 15)])
def test_isolated_values_do_not_stretch_the_bounds(spike, count, spikes):
    values = latencies(count)
    values[:spikes] = spike
    field = robust_field("ms", values)
    assert 20 <= field.low < field.high <= 80
    assert np.ptp(scaled(field, values[spikes:])) > 0.9


def test_a_sentinel_in_a_few_records_of_every_hundred_does_not_stretch_the_bounds():
    values = latencies()
    values[::25] = 4294967295
    assert robust_field("ms", values).high <= 80


@pytest.mark.parametrize("ones", [0.1, 0.5, 0.9])
def test_a_spike_does_not_flatten_a_flag(ones):
    values = (np.arange(1000) < 1000 * ones).astype(float)
    values[0] = 1e9
    assert scaled(robust_field("up", values), [0, 1]).tolist() == [0, 1]


def test_a_lasting_shift_stretches_the_bounds():
    old = robust_field("ms", latencies())
    new = robust_field("ms", np.concatenate([latencies(1600), latencies(400) + 300]), old)
    assert new.high > 370


def test_bounds_close_in_again_when_the_values_do():
    old = robust_field("ms", latencies() * 10)
    assert robust_field("ms", latencies(), old).high <= 80


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal"])
def test_a_scale_survives_another_sample_of_the_same_values(draw):
    first, second = getattr(np.random.default_rng(0), draw)(size=(2, 1000))
    old = robust_field("x", first)
    new = robust_field("x", second, old)
    assert (new.low, new.high, new.warp) == (old.low, old.high, old.warp)


@pytest.mark.parametrize("fit", [robust_field, minmax_field])
def test_beyond_the_bounds_farther_stays_farther_with_no_kink(fit):
    field = fit("ms", latencies())
    features = scaled(field, [-1e100, -1e9, 0, 20.5, 79.5, 81, 400, 1e9, 1e10, 1e100])
    assert (np.diff(features) > 0.01).all()
    assert features[-3] < 3
    inside, outside = np.diff(scaled(field, field.high + np.array([-1e-3, 0, 1e-3])))
    assert outside == pytest.approx(inside, rel=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("sigma", [1.5, 2.5, 4])
def test_a_heavy_tail_leaves_the_bulk_room(sigma, sign):
    sizes = sign * np.random.default_rng(0).lognormal(10, sigma, 2000).round()
    features = scaled(robust_field("bytes", sizes), sizes)
    assert np.diff(np.percentile(features, [25, 50, 75])).min() > 0.07
    assert abs(features).max() < 1.5


@pytest.mark.parametrize("busy", [1, 3, 12, 200])
def test_a_mostly_zero_field_shows_its_other_values(busy):
    values = np.zeros(1000)
    values[:busy] = np.linspace(50, 5, busy)
    zero, some, most = scaled(robust_field("errors", values), [0, 20, 50])
    assert zero == 0
    assert 0.2 < some < most < 1.3


@pytest.mark.parametrize("fit", [robust_field, minmax_field])
@pytest.mark.parametrize("values", [[7.0] * 5, [0.3, 0.1 + 0.2], [np.nan], [0, 1e-300]])
def test_a_constant_field_adds_nothing_even_when_it_moves(fit, values):
    assert not scaled(fit("x", np.array(values)), [7, -1e100, 1e100, np.nan]).any()


def test_a_missing_value_gets_the_mean_of_the_bulk():
    values = np.append(latencies(), [np.nan, 1e9])
    assert scaled(robust_field("ms", values), [np.nan])[0] == pytest.approx(0.5, abs=0.02)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=60))
def test_any_values_scale_to_finite_features_in_the_same_order(values):
    features = scaled(robust_field("x", np.array(values)), [-1e100, *sorted(values), 1e100])
    assert np.isfinite(features).all()
    assert (np.diff(features) >= 0).all()
