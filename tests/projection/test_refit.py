from itertools import pairwise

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
        assert largest_move(old, new, judged) < 0.05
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


def test_a_map_that_must_be_redrawn_moves_no_farther_than_it_needs_and_then_stays():
    one, two = map(table, np.random.default_rng(0).random((2, 400, 3)))
    old = fit(one, placement="corners")
    new = fit(one, old)
    assert lead_over_pca(old, one) < -0.02
    assert lead_over_pca(new, one) > -0.01
    assert largest_move(old, new, one) < 10
    assert largest_move(new, fit(two, new), two) < 0.05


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


def test_a_map_that_began_with_a_few_records_grows_into_a_good_one():
    records = mixed(1000)
    frames = [fit(records[:5])]
    for count in (10, 20, 40, 80, 300, 1000):
        frames.append(fit(records[:count], frames[-1]))
    judged = mixed(300, seed=1)
    assert max(largest_move(old, new, judged) for old, new in pairwise(frames)) < 2
    assert lead_over_pca(frames[-1], judged) > max(-0.005, lead_over_pca(frames[0], judged))
