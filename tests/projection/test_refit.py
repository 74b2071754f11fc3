import numpy as np
import pytest

from kref.projection.quality import movement
from tests.support.maps import agreement, columns_of, fit, mixed, pca, place, table


@pytest.fixture(scope="module")
def first():
    return fit(mixed(1000))


def largest_move(old, new, records):
    return max(movement(old, new, columns_of(records)).values())


def handedness(before, after):
    return np.linalg.det((before - before.mean(axis=0)).T @ after)


def lead_over_pca(frame, records):
    features, kref, _ = place(frame, records)
    return agreement(features, kref) - agreement(features, pca(features))


def test_refits_on_a_steady_stream_barely_move_and_never_mirror(first):
    judged, old = mixed(300, seed=9), first
    for seed in (1, 2, 3):
        new = fit(mixed(1000, seed), old)
        assert new.id != old.id
        assert largest_move(old, new, judged) < 0.02
        old = new
    assert largest_move(first, old, judged) < 0.05
    for before, after in zip(place(first, judged)[1:], place(old, judged)[1:], strict=True):
        assert handedness(before, after) > 0


@pytest.mark.parametrize("draw", ["normal", "lognormal"])
def test_a_stream_with_no_best_direction_does_not_chase_its_noise(draw):
    one, two = map(table, getattr(np.random.default_rng(0), draw)(size=(2, 600, 10)))
    old = fit(one)
    assert largest_move(old, fit(two, old), two) < 0.05


def test_manhattan_refits_stay_put_too():
    old = fit(mixed(400), distance="manhattan")
    assert largest_move(old, fit(mixed(400, 1), old, distance="manhattan"), mixed(200, 2)) < 0.05


def test_one_huge_value_does_not_move_the_others(first):
    records = mixed(1000, seed=1)
    records[7]["n1"] = 1e9
    assert largest_move(first, fit(records, first), records[8:]) < 0.05


def test_a_new_field_that_says_little_is_adopted_without_a_jump(first):
    records = [r | {"retry": float(at % 50 == 0)} for at, r in enumerate(mixed(1000, seed=1))]
    second = fit(records, first)
    assert second.features == [*first.features, "retry"]
    assert largest_move(first, second, records) < 0.05


def test_the_map_keeps_its_bearings_when_a_field_goes(first):
    records = [{k: v for k, v in r.items() if k != "n3"} for r in mixed(600, seed=1)]
    second = fit(records, first)
    assert "n3" not in second.features
    assert largest_move(first, second, records) < 0.25
    assert lead_over_pca(second, records) > -0.005


def test_the_map_follows_when_other_fields_take_over(first):
    random = np.random.default_rng(0)
    records = mixed(600, seed=1)
    for record, flips in zip(records, random.integers(0, 2, (600, 2)).tolist(), strict=True):
        record |= {f"flag{at}": flips[at % 2] + random.random() / 9 for at in range(6)}
    second = fit(records, first)
    assert largest_move(first, second, records) > 0.2
    assert lead_over_pca(second, records[:300]) > -0.005
    assert handedness(place(first, records).kref, place(second, records).kref) > 0


def test_renaming_every_field_gives_a_whole_new_map(first):
    records = [{f"v2.{k}": v for k, v in record.items()} for record in mixed(400, seed=1)]
    second = fit(records, first)
    assert lead_over_pca(second, records) > 0
    assert largest_move(first, second, mixed(400, seed=1)) < 2


def test_a_mix_that_follows_plain_distances_lies_the_same_way_round():
    records = mixed(400)
    old = fit(records, placement="corners")
    before, after = place(old, records).kref, place(fit(records, old), records).kref
    assert min(np.corrcoef(before[:, at], after[:, at])[0, 1] for at in range(3)) > 0.3


def test_a_frame_in_which_nothing_varied_does_not_hold_the_next_one_back():
    records = mixed(200)
    assert fit(records, fit(records[:1] * 60)).references == fit(records).references


@pytest.mark.parametrize(
    "settings",
    [{"placement": "corners", "axes": "even"}, {"references": 5}, {"nominal_encoding": "overlap"}],
)
def test_a_frame_with_other_settings_does_not_hold_the_next_one_back(settings):
    records = mixed(600)
    assert lead_over_pca(fit(records, fit(records, **settings)), records[:300]) > -0.01


def test_a_map_that_began_with_five_records_ends_as_true_as_a_first_fit():
    records, frame = mixed(2560), None
    for count in 5 * 2 ** np.arange(10):
        frame = fit(records[:count], frame, axes="even")
    judged = mixed(400, seed=1)
    assert not frame.provisional
    assert lead_over_pca(frame, judged) > lead_over_pca(fit(records), judged) - 0.005


def test_a_cloud_that_drifts_is_brought_back_in_steps(first):
    records = [record for record in mixed(4000, seed=1) if record["n0"] > 1][:1000]
    frames = [first, second := fit(records, first), fit(records, second)]
    offsets = [np.linalg.norm(place(frame, records).kref.mean(axis=0)) for frame in frames]
    assert offsets == sorted(offsets, reverse=True)
    assert offsets[0] > 0.4
    assert movement(second, frames[2], columns_of(records))["kref"] < 0.15


def test_the_points_for_plain_distances_stay_while_they_are_as_good():
    old = fit(mixed(400), references=5)
    assert fit(mixed(400, 1), old, references=5).references == old.references
