import numpy as np
import pytest
from scipy.spatial.distance import pdist

from kref.projection.encoding import MOST_CATEGORIES, MOST_FEATURES
from kref.schemas.errors import SettingsError
from tests.support.maps import fit, mixed, place


def zones(names):
    return [{"zone": name} if name != " " else {} for name in names]


def test_a_category_is_its_rate_an_unseen_one_is_zero_and_a_missing_one_the_mean():
    frame = fit(zones("aaaaaabbbc  "))
    assert place(frame, zones("abcz ")).features[:, 0] == pytest.approx([0.6, 0.3, 0.1, 0, 0.46])


def test_rare_categories_past_the_cap_share_a_bucket():
    frame = fit(zones(["common"] * 400 + [f"rare{at:03}" for at in range(600)]))
    assert len(frame.fields[0].categories) == MOST_CATEGORIES
    features = place(frame, zones(["common", "rare598", "rare599", "new"])).features
    assert features[:, 0].tolist() == [0.4, 0, 0, 0]


@pytest.mark.parametrize("encoding", ["rate", "overlap", "vdm"])
def test_a_constant_category_adds_nothing_even_when_it_changes(encoding):
    frame = fit(zones("aaaa"), labels=list("xyxy"), nominal_encoding=encoding)
    assert not place(frame, zones("az ")).features.any()


@pytest.mark.parametrize(
    ("distance", "metric"), [("euclidean", "euclidean"), ("manhattan", "cityblock")]
)
def test_overlap_puts_different_categories_one_apart(distance, metric):
    frame = fit(zones("aaaabbc"), nominal_encoding="overlap", distance=distance)
    assert frame.features == ["zone=a", "zone=b", "zone=c", "zone=*"]
    assert pdist(place(frame, zones("abcz")).features, metric) == pytest.approx([1] * 6)


def test_overlap_bounds_the_number_of_features():
    frame = fit(zones([f"z{at}" for at in range(300)]), nominal_encoding="overlap")
    assert len(frame.features) == MOST_FEATURES + 1


def test_vdm_is_the_mix_of_classes_in_a_category():
    frame = fit(zones("aaaabbb"), labels=[*"xxxyyy", None], nominal_encoding="vdm")
    assert frame.features == ["zone|x", "zone|y"]
    assert place(frame, zones("abz")).features.tolist() == [[0.75, 0.25], [0, 1], [0, 0]]


@pytest.mark.parametrize("labels", [None, [None] * 3])
def test_vdm_without_classes_names_the_setting_to_add(labels):
    with pytest.raises(SettingsError, match="--label"):
        fit(zones("aab"), labels=labels, nominal_encoding="vdm")


def test_labels_change_nothing_by_default():
    records = mixed(200)
    labels = [record["zone"] for record in records]
    shuffled = np.random.default_rng(0).permutation(labels).tolist()
    assert fit(records, labels=labels) == fit(records, labels=shuffled) == fit(records)
