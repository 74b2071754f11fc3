import numpy as np
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale

from kref.projection.axes import star_axes
from kref.projection.exploration import search
from kref.projection.exploration.profiles import deciding_fields, traits
from kref.projection.exploration.search import assign, explore
from kref.records.columns import Columns

SOME = (None, "std", "std^3", "mean^3")


def explored(features, measures=SOME, **options):
    return explore(features, {"even": star_axes(features.shape[1])}, measures, **options)


def test_the_papers_measure_splits_wine_as_printed():
    wine, classes = load_wine(return_X_y=True)
    found = explored(minmax_scale(np.column_stack([classes, wine])), ["std^3"]).found
    assert np.bincount(found.labels).tolist() == [71, 59, 48]


def test_a_measure_brings_out_groups_that_noise_hides():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=200)
    features = rng.normal(0.5, 0.18, (200, 60))
    features[:, 0] = truth + rng.normal(0, 0.05, 200)
    exploration = explored(features)
    assert exploration.view.measure == "std^3"
    assert adjusted_rand_score(exploration.found.labels, truth) == 1


def test_clusters_that_no_view_parts_are_found_on_all_the_fields():
    features, truth = make_blobs(200, 12, centers=8, random_state=0)
    exploration = explore(features, {"blind": np.eye(12, 2) * [1, 0]}, [None])
    assert not exploration.in_view
    assert adjusted_rand_score(exploration.found.labels, truth) == 1


@pytest.mark.parametrize("shape", [(60, 3), (80, 80), (300, 6)])
@pytest.mark.parametrize("draw", ["uniform", "normal", "lognormal"])
def test_one_cloud_is_no_grouping(draw, shape):
    features = getattr(np.random.default_rng(0), draw)(size=shape)
    exploration = explored(minmax_scale(features))
    assert exploration.found is None
    assert list(exploration.checks) == list(range(2, 11))


def test_a_count_cuts_one_cloud_and_admits_it():
    found = explored(np.random.default_rng(0).random((100, 3)), count=4).found
    assert (found.count, found.apart) == (4, False)


def test_far_records_are_set_aside_and_unsampled_ones_join_their_cluster(monkeypatch):
    monkeypatch.setattr(search, "MOST", 150)
    features, truth = make_blobs(400, 4, centers=3, random_state=1)
    far = explored(features, [None]).examined[:2]
    features[far] = [[900, 0, 0, 0], [0, 900, 0, 0]]
    exploration = explored(features, [None])
    labels = assign(features, exploration)
    assert len(exploration.examined) == 148
    assert np.flatnonzero(labels < 0).tolist() == far.tolist()
    assert adjusted_rand_score(np.delete(labels, far), np.delete(truth, far)) == 1


@pytest.mark.parametrize("features", [np.ones((1, 2)), np.ones((30, 2)), np.eye(2), np.eye(3, 1)])
def test_too_few_different_records_are_no_grouping(features):
    assert explored(features).found is None


def test_profiles_name_what_sets_a_cluster_apart():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [60, 40])
    records = [
        {"noise": rng.random(), "ms": 10 + 90 * label + n % 3, "zone": ["eu", "us"][label]}
        for n, label in enumerate(labels.tolist())
    ]
    for record in records:
        record["ms"] += rng.random() / 1000
    columns = Columns.of(records, {"noise": "numeric", "ms": "numeric", "zone": "nominal"})
    ms, zone = traits(columns, labels, 1)
    assert (zone.field, zone.category, zone.inside, zone.outside) == ("zone", "us", 1, 0)
    assert (ms.field, round(ms.inside), round(ms.outside)) == ("ms", 101, 11)
    assert deciding_fields(columns, labels) == ["zone"]
