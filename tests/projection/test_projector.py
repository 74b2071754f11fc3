import subprocess
import sys

import numpy as np
import pytest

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


def test_out_of_bounds_counts_far_values_and_new_categories_but_not_missing_ones(projector):
    records = [{"ms": 900, "zone": "a"}, {"ms": -5, "zone": "new"}, {"ms": 50}, {"kb": 4}]
    assert projector.out_of_bounds(columns_of(records)) == {"ms": 0.5, "kb": 0, "zone": 0.25}


def test_a_worker_does_not_load_the_optimiser():
    check = "import sys, kref.projection.projector; sys.exit('scipy.optimize' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
