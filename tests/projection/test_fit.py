import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.manifold import trustworthiness

from kref.projection.fit import fit_frame
from kref.projection.fitted.sample import Pairs
from kref.projection.principal import principal_axes
from kref.records.columns import Columns
from kref.schemas.errors import KrefError
from kref.schemas.frame import decode_frame, encode_frame
from kref.schemas.settings import Settings
from tests.support import traffic
from tests.support.maps import agreement, fit, mixed, pca, place, radius, table


def test_both_views_beat_pca_on_records_they_have_not_seen():
    features, kref, hov3 = place(fit(mixed(1000)), mixed(500, seed=1))
    assert agreement(features, kref) > agreement(features, pca(features))
    assert agreement(features, hov3) > agreement(features, pca(features, 2))
    trust = [trustworthiness(features, view, n_neighbors=10) for view in (kref, pca(features))]
    assert trust[0] > trust[1] - 0.01


@pytest.mark.parametrize("count", [3, 30, 500])
def test_the_cloud_is_centred_with_a_radius_of_1(count):
    kref = place(fit(mixed(count)), mixed(count)).kref
    assert [*kref.mean(axis=0), radius(kref)] == pytest.approx([0, 0, 0, 1], abs=0.02)


def test_a_wide_noisy_sample_is_not_overfitted():
    random = np.random.default_rng(0)
    values = random.normal(size=(800, 6)) @ random.normal(size=(6, 120))
    records = table(values + 2 * random.normal(size=values.shape))
    frame = fit(records[:400])
    features, kref, _ = place(frame, records[400:])
    flat = pca(features, fitted_to=place(frame, records[:400]).features)
    assert agreement(features, kref) > agreement(features, flat) - 0.01


def test_fitted_points_beat_corners_under_manhattan_distance():
    records, quality = mixed(300), {}
    for placement in ("fitted", "corners"):
        features, kref, _ = place(fit(records, distance="manhattan", placement=placement), records)
        shown = pdist(kref, "cityblock" if placement == "corners" else "euclidean")
        quality[placement] = np.corrcoef(pdist(features, "cityblock"), shown)[0, 1]
    assert quality["fitted"] > quality["corners"] + 0.05


@pytest.mark.parametrize(("width", "count"), [(1, None), (3, None), (1, 3), (3, 3), (3, 7), (4, 5)])
def test_no_more_fields_than_reference_points_lose_nothing(width, count):
    records = table(np.random.default_rng(0).random((100, width)))
    frame = fit(records, references=count)
    features, kref, _ = place(frame, records)
    assert agreement(features, kref) > 0.999
    assert pdist(frame.references).min() > 0.001


def test_three_records_that_share_few_fields_give_three_finite_points():
    records = [{"ms": 12}, {"ms": 40}, {"ms": 20, "kb": 7}]
    _, kref, hov3 = place(fit(records), records)
    assert pdist(kref).min() > 0
    assert pdist(hov3).min() > 0
    assert np.isfinite(np.hstack([kref, hov3])).all()


@pytest.mark.parametrize("settings", [{}, {"distance": "manhattan", "measure": "std*cv"}])
@pytest.mark.parametrize(
    "records",
    [
        [{"ms": 1}],
        [{"zone": "a"}],
        [{"ms": 1, "zone": "a"}] * 60,
        [{"zone": "a"}, {"zone": "b"}] * 30,
        [{"ms": 1}] * 59 + [{"ms": 2}],
        [{"ms": -1e100, "kb": 1e-300}, {"ms": 1e100, "kb": 0}] * 30,
        table(np.eye(30)),
    ],
)
def test_degenerate_samples_give_valid_frames_and_refits(records, settings):
    first = fit(records, **settings)
    for frame in (first, fit(records, first, **settings), fit(traffic.records(30), first)):
        assert decode_frame(encode_frame(frame), "frame") == frame
        assert np.isfinite(np.hstack(place(frame, records + traffic.records(3)))).all()


def test_a_frame_needs_a_record():
    with pytest.raises(KrefError, match="at least one record"):
        fit_frame(Columns.of([], {"ms": "numeric"}), Settings())


def test_the_same_records_give_the_same_frame():
    assert fit(mixed(150)).id == fit(mixed(150)).id != fit(mixed(150, seed=1)).id


def test_the_order_of_keys_and_of_records_does_not_change_the_map():
    records = mixed(200)
    first = place(fit(records), records)
    second = place(fit([dict(reversed(record.items())) for record in records[::-1]]), records)
    assert abs(first.kref - second.kref).max() < 1e-4 * radius(first.kref)
    assert abs(first.hov3 - second.hov3).max() < 1e-4 * radius(first.hov3)


@pytest.mark.parametrize(("make", "field"), [(traffic.records, "ms"), (mixed, "n2")])
def test_a_spike_in_the_first_sample_leaves_the_other_points_their_spread(make, field):
    records = make(1000)
    clean = place(fit(records), records[1:400])
    spiked = place(fit([records[0] | {field: 4294967295}, *records[1:]]), records[1:400])
    for before, after in zip(clean, spiked, strict=True):
        assert agreement(before, after) > 0.99
        assert radius(after) == pytest.approx(radius(before), rel=0.1)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_the_pull_is_along_the_gradient_of_the_quality(distance):
    random = np.random.default_rng(0)
    points = random.normal(size=(12, 5))
    pairs, placed = Pairs(points, distance), points[:, :3]
    steps = 0.01 * np.eye(placed.size).reshape(-1, *placed.shape)
    slope = [pairs.pearson(placed + step) - pairs.pearson(placed - step) for step in steps]
    assert np.corrcoef(slope, pairs.pull(placed).ravel())[0, 1] > 0.9999


@pytest.mark.parametrize("width", [8, 450])
def test_principal_axes_match_scikit_learn(width):
    random = np.random.default_rng(0)
    features = random.normal(size=(150, 5)) @ random.normal(size=(5, width))
    features += random.normal(size=features.shape)
    assert pdist(features @ principal_axes(features, 3)) == pytest.approx(pdist(pca(features)))
