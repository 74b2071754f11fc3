import itertools

import numpy as np
import pytest

from kref.monitor.slices import find_slices
from kref.records.columns import MISSING

CODES = np.array(list(itertools.product(range(3), range(4), range(5), range(2))))
SEEDS = range(20)


def where(codes):
    return (CODES[:, list(codes)] == list(codes.values())).all(axis=1)


def found(seed, factor, noise=0.0):
    random = np.random.default_rng(seed)
    expected = random.lognormal(5, 0.7, len(CODES))
    observed = random.poisson(expected * factor * random.lognormal(0, noise, len(CODES)))
    return [each.codes for each in find_slices(CODES, observed.astype(float), expected)]


@pytest.mark.parametrize("cause", [{1: 2}, {0: 1, 3: 0}, {0: 2, 1: 0, 2: 4}])
@pytest.mark.parametrize("factor", [0, 0.3, 4])
def test_the_cause_of_a_rise_or_a_fall_is_named_exactly(cause, factor):
    firsts = [found(seed, np.where(where(cause), factor, 1))[:1] for seed in SEEDS]
    assert firsts.count([cause]) >= 18


def test_noisy_leaves_neither_narrow_a_cause_nor_add_one():
    results = [found(seed, np.where(where({1: 2}), 5, 1), noise=0.2) for seed in SEEDS]
    assert results.count([{1: 2}]) >= 17


def test_two_causes_come_in_order_of_size():
    assert found(0, np.select([where({0: 0}), where({0: 2})], [3, 5], 1)) == [{0: 2}, {0: 0}]


@pytest.mark.parametrize("factor", [0.5, 1, 3])
def test_no_slice_is_blamed_for_what_is_everywhere_or_nowhere(factor):
    assert [found(seed, factor, noise=0.1) for seed in SEEDS].count([]) >= 18


def test_a_fault_that_adds_failures_is_not_pinned_on_the_leaves_that_seldom_failed():
    totals = np.full(len(CODES), 5000.0)
    expected = totals * np.where(where({3: 0}), 0.001, 0.2)
    observed = expected + totals * 0.03 * where({1: 2})
    (cause,) = find_slices(CODES, observed, expected, totals)
    assert cause.codes == {1: 2}
    assert cause.observed - cause.expected == pytest.approx(150 * cause.leaves.sum())


def test_a_value_never_seen_before_can_be_the_cause_and_a_missing_one_cannot():
    observed, expected = np.array([100.0, 100, 40]), np.array([100.0, 100, 0])
    assert find_slices(np.array([[0], [1], [2]]), observed, expected)[0].codes == {0: 2}
    assert find_slices(np.array([[0], [1], [MISSING]]), observed, expected) == []


def test_no_leaves_or_no_fields_give_no_slices():
    assert find_slices(np.empty((0, 2), np.intp), np.empty(0), np.empty(0)) == []
    assert find_slices(np.empty((1, 0), np.intp), np.array([9.0]), np.array([1.0])) == []
