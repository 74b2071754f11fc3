import numpy as np
import pytest
from msgspec.structs import replace
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr
from sklearn.manifold import trustworthiness as reference_trustworthiness

from kref.projection.projector import Projector
from kref.projection.quality import measure_quality, movement, pearson_quality, trustworthiness
from tests.support.maps import agreement, columns_of, fit, mixed, pca, place, radius

RECORDS = mixed(200, seed=1)


@pytest.fixture(scope="module")
def frame():
    return fit(mixed(200))


def least_stress(original, shown):
    return minimize_scalar(lambda a: ((original - a * shown) ** 2).sum() / (original**2).sum()).fun


def test_every_measure_of_every_view_matches_scipy_and_scikit_learn(frame):
    features, kref, hov3 = place(frame, RECORDS)
    views = {"kref": kref, "hov3": hov3, "pca3": pca(features), "pca2": pca(features, 2)}
    measured = measure_quality(Projector(frame), columns_of(RECORDS))
    assert measured.keys() == views.keys()
    for name, view in views.items():
        original, shown = pdist(features), pdist(view)
        assert measured[name].pearson == pytest.approx(pearsonr(original, shown).statistic)
        assert measured[name].stress == pytest.approx(least_stress(original, shown))
        assert measured[name].trustworthiness == pytest.approx(
            reference_trustworthiness(features, view, n_neighbors=10)
        )


def test_manhattan_kref_is_judged_by_manhattan_distance():
    frame = fit(RECORDS, distance="manhattan", placement="corners", axes="even")
    features, kref, _ = place(frame, RECORDS)
    expected = pytest.approx(agreement(features, kref, "cityblock"))
    assert measure_quality(Projector(frame), columns_of(RECORDS))["kref"].pearson == expected
    assert pearson_quality(Projector(frame), columns_of(RECORDS)) == expected


def test_a_subsample_gives_nearly_the_whole_figure(frame):
    records = mixed(1500, seed=2)
    features, kref, _ = place(frame, records)
    assert pearson_quality(Projector(frame), columns_of(records)) == pytest.approx(
        agreement(features, kref), abs=0.02
    )


def test_duplicates_are_not_false_neighbours():
    pairs = pdist(np.repeat(np.arange(4.0), 30)[:, None])
    assert trustworthiness(pairs, pairs) == 1


@pytest.mark.parametrize("records", [[], RECORDS[:2], RECORDS[:1] * 50])
def test_too_few_distinct_records_have_no_quality(frame, records):
    assert measure_quality(Projector(frame), columns_of(records)) == {}
    assert pearson_quality(Projector(frame), columns_of(records)) is None


def test_a_view_that_is_one_dot_has_the_worst_figures(frame):
    dot = replace(frame, axes=[(0, 0)] * len(frame.axes))
    quality = measure_quality(Projector(dot), columns_of(RECORDS[:3]))["hov3"]
    assert (quality.pearson, quality.stress) == (0, 1)


def test_movement_is_the_median_move_in_radii_of_the_old_cloud(frame):
    doubled = replace(frame, axes=[(2 * x, 2 * y) for x, y in frame.axes])
    hov3 = place(frame, RECORDS).hov3
    assert movement(frame, doubled, columns_of(RECORDS)) == pytest.approx(
        {"kref": 0, "hov3": np.median(np.hypot(*hov3.T)) / radius(hov3)}
    )
