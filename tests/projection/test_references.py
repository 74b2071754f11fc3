import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.distance import cdist, pdist

from kref.projection.references import corner_references
from kref.schemas.errors import SettingsError
from kref.schemas.settings.map import MapSettings
from tests.support import traffic
from tests.support.maps import fit, mixed, place

OWN = ("0,0,1", "0,1,0", "1,0,0")


@pytest.mark.parametrize("placement", ["fitted", "corners"])
@pytest.mark.parametrize(
    ("distance", "metric", "count"), [("euclidean", "euclidean", 12), ("manhattan", "cityblock", 4)]
)
def test_coordinates_are_distances_to_the_reference_points(placement, distance, metric, count):
    records = mixed(80)
    frame = fit(records, placement=placement, distance=distance, references=count)
    features, kref, _ = place(frame, records)
    assert kref.shape == (80, count)
    assert kref == pytest.approx(cdist(features, frame.references, metric))


def test_corners_are_the_papers_triangle_with_jitter():
    corners = corner_references(3)
    assert corners.round().tolist() == np.eye(3).tolist()
    assert 0 < abs(corners - np.eye(3)).min() < abs(corners - np.eye(3)).max() <= 0.1
    assert not np.array_equal(corners, corner_references(3, seed=1))


@pytest.mark.parametrize("width", [2, 3, 5, 40])
@pytest.mark.parametrize("count", [3, 4, 6])
def test_corners_stay_far_apart_and_off_one_line(width, count):
    corners = corner_references(width, count)
    assert pdist(corners).min() > 0.3
    assert np.linalg.matrix_rank(corners - corners[0], tol=0.2) >= 2


def test_corners_stay_put_at_a_refit():
    first = fit(traffic.records(100), placement="corners")
    assert fit(traffic.records(100, 1), first, placement="corners").references == first.references


def test_a_users_reference_points_are_used_as_given():
    frame = fit(traffic.records(50), reference_point=(*OWN, "[2, 2, 2]"))
    assert frame.references == [[0, 0, 1], [0, 1, 0], [1, 0, 0], [2, 2, 2]]


def test_a_users_coordinates_stay_with_their_fields_as_fields_come_and_go():
    first = fit(traffic.records(50), reference_point=OWN)
    later = [{"new": r["ms"], "kb": r["kb"], "zone": r["zone"]} for r in traffic.records(50, 1)]
    second = fit(later, first, reference_point=OWN)
    assert second.features == ["kb", "zone", "new"]
    assert [point[:2] for point in second.references] == [[0, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize(
    ("points", "complaint"),
    [
        (("0,0", "1,1"), "at least 3"),
        (("0,0", "1,0", "0,0"), "1 and 3 are coincident"),
        (("0,0,0", "0.1,0.2,0.3", "0.3,0.6,0.9", "-1,-2,-3"), "collinear"),
        (("0,0", "1,0", "0,1,1"), "one length"),
        (("0,0", "1,0", "0,nan"), "expected numbers"),
        (("0,0", "1e9,0", "0,1e9"), "within"),
    ],
)
def test_reference_points_that_cannot_triangulate_are_refused(points, complaint):
    with pytest.raises(ValidationError, match=complaint):
        MapSettings(reference_point=points)


@pytest.mark.parametrize("settings", [{"references": 2}, {"references": 5, "reference_point": OWN}])
def test_a_wrong_number_of_reference_points_is_refused(settings):
    with pytest.raises(ValidationError, match="references"):
        MapSettings(**settings)


def test_reference_points_of_the_wrong_length_get_the_list_of_features():
    with pytest.raises(SettingsError, match=r"2 numbers.*3 features: 'ms', 'kb', 'zone'"):
        fit(traffic.records(20), reference_point=("0,0", "1,0", "0,1"))
