import numpy as np

from kref.projection.anomaly.values import fit_values
from kref.projection.anomaly.whitening import Whitener, fit_whitening
from tests.support.scoring import numeric


def whitener(numbers):
    values = fit_values(numeric(numbers))
    whitening = fit_whitening(values, numbers.T)
    return Whitener(values, whitening), whitening


def under_load(random):
    return random.normal(size=(2000, 1)) + 0.2 * random.normal(size=(2000, 20))


def test_independent_fields_have_no_factors():
    assert whitener(np.random.default_rng(0).normal(size=(2000, 20)))[1].factors == []


def test_all_fields_rising_together_count_for_less_than_half_of_them_doing_so():
    whiten, _ = whitener(under_load(np.random.default_rng(0)))
    together, apart = np.abs(whiten(np.array([[1.5] * 20, [1.5, 0] * 10]).T)).sum(axis=0)
    assert together < apart / 2


def test_missing_values_do_not_put_the_others_out_of_step():
    whiten, _ = whitener(under_load(np.random.default_rng(0)))
    whole, partial = np.abs(whiten(np.array([[1.5] * 20, [1.5, np.nan] * 10]).T)).sum(axis=0)
    assert partial < whole
