import subprocess
import sys

import numpy as np
import pytest
from numpy.linalg import norm

from kref.projection.projector import Projector
from kref.records.columns import Columns
from kref.schemas.frame import decode_frame, encode_frame
from tests.support import traffic
from tests.support.maps import columns_of, fit, mixed, place, radius


@pytest.fixture(scope="module")
def projector():
    return Projector(fit(traffic.records(2000)))


@pytest.mark.parametrize(
    "settings", [{}, {"reference_point": ("1e6,0,0", "0,1e6,0", "0.5,0.5,0.6")}]
)
def test_a_point_depends_only_on_its_record_and_frame(settings):
    records = traffic.records(500)
    records[3]["ms"] = 1e90
    frame = fit(records, **settings)
    together = Projector(frame).project(columns_of(records))
    restarted = Projector(decode_frame(encode_frame(frame), "frame"))
    for at in (0, 3, 250, 499):
        reordered = {"extra": 1, **dict(reversed(records[at].items()))}
        alone = restarted.project(columns_of([reordered]))
        assert abs(alone.kref[0] - together.kref[at]).max() < 1e-6 * radius(together.kref[4:])
        assert abs(alone.hov3[0] - together.hov3[at]).max() < 1e-6 * radius(together.hov3[4:])
        assert alone.score[0] == pytest.approx(together.score[at])


def test_a_batch_larger_than_the_cache_gives_the_same_points():
    frame, records = fit(mixed(60)), mixed(100, seed=1)
    records[5].pop("n4")
    whole = place(frame, records * 90)
    assert np.hstack(whole)[-100:] == pytest.approx(np.hstack(place(frame, records)))


def test_a_field_that_the_batch_lacks_is_imputed(projector):
    features = projector.place(columns_of([{"kb": 4}])).features[0]
    ms, _, zone = projector.frame.fields
    assert [features[0], features[2]] == [ms.missing, *zone.missing]


def test_an_empty_batch_has_no_points(projector):
    projection = projector.project(Columns.of([], projector.frame.kinds))
    assert [part.shape for part in projection[:5]] == [(0, 3), (0, 3), (0, 2), (0,), (0,)]


def test_strange_records_are_flagged_and_explained(projector):
    columns = columns_of([{"ms": ms, "kb": 4, "zone": "a"} for ms in (50, 900)])
    assert projector.project(columns).anomaly.tolist() == [False, True]
    assert projector.explain(columns)[1][0].field == "ms"


def test_anomalies_stand_above_the_cloud_and_ordinary_records_do_not_move(projector):
    # The last is odd only in its new zone, which the features hardly show.
    odd = [{"ms": ms, "kb": 4, "zone": zone} for ms, zone in [(900, "a"), (9e9, "a"), (50, "new")]]
    columns = columns_of(traffic.records(1000, seed=1) + odd)
    placed, shown = projector.place(columns).kref, projector.project(columns)
    height, cloud = projector.frame.mix.height, shown.kref[~shown.anomaly]
    assert shown.anomaly[-3:].all()
    assert shown.kref[shown.anomaly, 2].min() >= height > np.quantile(norm(cloud, axis=1), 0.99)
    assert shown.kref[-2, 2] > shown.kref[-3, 2]
    assert np.array_equal(shown.kref[:, :2], placed[:, :2])
    assert np.mean(shown.kref[:, 2] == placed[:, 2]) > 0.97


def test_plain_distances_are_never_raised():
    plain = Projector(fit(traffic.records(500), placement="corners"))
    columns = columns_of([{"ms": 900, "kb": 4, "zone": "a"}])
    assert plain.project(columns).anomaly.all()
    assert np.array_equal(plain.project(columns).kref, plain.place(columns).kref)


def test_out_of_bounds_counts_far_values_and_new_categories_but_not_missing_ones(projector):
    records = [{"ms": 900, "zone": "a"}, {"ms": -5, "zone": "new"}, {"ms": 50}, {"kb": 4}]
    assert projector.out_of_bounds(columns_of(records)) == {"ms": 0.5, "kb": 0, "zone": 0.25}


def test_fitting_and_projecting_do_not_load_the_slow_parts_of_scipy():
    check = "import sys, kref.pipeline.fitting; sys.exit('scipy.spatial' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
