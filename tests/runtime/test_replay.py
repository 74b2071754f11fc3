import random
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from benchmarks.playback import play, run_of
from kref.runtime.replay import replay
from kref.schemas.errors import KrefError
from kref.schemas.point import Point
from kref.schemas.settings import Settings
from tests.support.traffic import records

QUICK = {"placement": "corners", "axes": "even"}
"""Where the map is not the subject, the paper's layout saves fitting it."""


def played(items, frame=None, **options):
    return play([run_of(items)], Settings(**QUICK | options), frame)


def reasons(result):
    return [entry.reason for entry in result.replayed.history]


def slow(count, seed):
    return [record | {"ms": record["ms"] + 500} for record in records(count, seed)]


@pytest.mark.parametrize("spike_at", [10, 1500])
def test_a_spike_is_flagged_and_hides_nothing_after_it(spike_at):
    items = records(2000) + [{"ms": ms, "kb": 4, "zone": "a"} for ms in (25, 400)]
    items[spike_at]["ms"] = 4294967295
    result = played(items)
    assert result.flags[[spike_at, -2, -1]].tolist() == [True, False, True]
    assert result.flags.mean() < 0.007
    (reason,) = result.points[-1].why
    assert (reason.field, reason.value) == ("ms", 400)
    assert 20 < reason.usual[0] < reason.usual[1] < 80


def test_a_field_that_was_constant_in_warm_up_is_flagged_when_it_jumps():
    items = [record | {"errors": 0} for record in records(1200)]
    items[1100]["errors"] = 3
    point = played(items).points[1100]
    assert point.anomaly
    assert (point.why[0].field, point.why[0].usual) == ("errors", [0, 0])


def test_a_steady_stream_is_refitted_only_while_its_sample_grows():
    result = played(records(20_000))
    assert reasons(result) == ["first frame", "the sample grew", "the sample grew"]
    assert result.flags.mean() <= 0.005
    assert result.replayed.overview.quality.held_out


def test_a_burst_is_one_incident_and_does_not_become_the_baseline():
    items = records(3000) + slow(10_000, 1) + records(4000, 2) + slow(200, 3)
    result = played(items)
    assert result.flags[3000:13_000].all()
    assert result.flags[13_000:17_000].mean() < 0.005
    assert result.flags[17_000:].all()
    second, first = result.replayed.overview.incidents
    assert (first.ongoing, second.ongoing) == (False, True)
    assert first.count == pytest.approx(10_000, abs=10)
    assert next(iter(first.fields)) == "ms"
    assert set(reasons(result)) == {"first frame", "the sample grew"}


def test_a_lasting_change_is_adopted_after_the_set_time():
    result = played(records(3000) + slow(7000, 1), adopt_after_records=4000)
    assert "adopted a lasting change: ms" in reasons(result)
    assert result.flags[3000:7000].all()
    assert result.flags[7000:].mean() < 0.005
    assert result.points[6999].frame != result.points[7000].frame


def test_a_lasting_change_in_a_small_part_of_the_traffic_is_adopted_too():
    items = records(11_000)
    for record in items[4000::8]:
        record["zone"] = "new"
    result = played(items, adopt_after_records=4000)
    assert result.flags[4000:8000:8].all()
    assert result.flags[8000:].mean() < 0.005


def test_periods_follow_the_records_own_time():
    items = records(2000) + slow(3000, 1)
    for at, record in enumerate(items):
        record["at"] = 1_767_225_600_000 + 1000 * at
    result = played(items, time="at")
    assert result.flags[2000:3000].all()
    assert result.flags[4000:].mean() < 0.005


def test_a_short_burst_across_two_long_steps_is_not_adopted():
    items = records(5900) + slow(200, 1) + records(2000, 2)
    for at, record in enumerate(items):
        record["at"] = 1_767_225_600_000 + 2000 * at
    assert set(reasons(played(items, time="at"))) == {"first frame", "the sample grew"}


def test_a_young_stream_that_wanders_adopts_a_change_sooner():
    items = records(4000) + slow(3000, 1)
    for at, record in enumerate(items):
        record["kb"] += np.sin(at / 500).item()
    result = played(items)
    assert result.flags[4000:5000].all()
    assert result.flags[6000:].mean() < 0.02


@pytest.mark.parametrize("field", ["kb", "zone"])
def test_drift_that_raises_no_alarm_still_moves_the_frame(field):
    items = records(16_000)
    for record in items[5000:]:
        changed = {
            "kb": record["kb"] * 0.5 + 2.6,
            "zone": {"a": "b", "b": "a", "c": "c"}[record["zone"]],
        }
        record[field] = changed[field]
    result = played(items)
    assert f"drift: {field}" in reasons(result)
    assert result.flags.mean() < 0.01
    assert result.replayed.history[-1].movement["kref"] >= 0


def test_a_new_field_is_adopted_if_it_lasts():
    draw = random.Random(0)
    items = records(10_000)
    for record in items[4000:4500]:
        record["passing"] = draw.random()
    for record in items[6000:]:
        record["cpu"] = draw.random()
    assert played(items).replayed.frame.kinds.keys() == {"ms", "kb", "zone", "cpu"}


def test_a_field_that_goes_is_an_incident_and_is_then_dropped():
    items = records(8000)
    for record in items[3000:]:
        del record["kb"]
    result = played(items, adopt_after_records=3000)
    assert result.points[3500].why[0].field == "kb"
    assert result.replayed.frame.kinds.keys() == {"ms", "zone"}
    assert result.flags[7000:].mean() < 0.005


class Outlets(dict):
    largest = 2**20

    def send(self, outlet, values, keys):
        self.setdefault(outlet, []).extend(values)

    def flush(self):
        pass


def test_a_stream_whose_fields_are_all_renamed_comes_back():
    renamed = [{f"v2.{name}": value for name, value in r.items()} for r in records(3000, 1)]
    sink = Outlets()
    result = replay([run_of(records(2000) + renamed)], sink, Settings(**QUICK))
    assert result.frame.kinds.keys() == {"v2.ms", "v2.kb", "v2.zone"}
    assert len(sink["points"]) == 5000 and "rejects" not in sink
    assert msgspec.json.decode(sink["points"][-1], type=Point).id == "5000"


def test_the_points_do_not_depend_on_how_the_input_is_cut():
    items = records(2500) + slow(2500, 1)
    settings = Settings(**QUICK, adopt_after_records=1000)
    whole = play([run_of(items)], settings)
    cuts = [0, 1, 2, 999, 1001, 1700, 3000, 4321, 5000]
    pieces = play([run_of(items[a:b], a + 1) for a, b in pairwise(cuts)], settings)
    assert len(whole.replayed.history) > 2
    assert [p.frame for p in pieces.points] == [p.frame for p in whole.points]
    assert pieces.scores == pytest.approx(whole.scores, rel=1e-6)
    assert (pieces.flags == whole.flags).all()


def test_a_given_frame_is_held_fixed():
    frame = played(records(1000)).replayed.frame
    result = played(slow(3000, 1), frame, adopt_after_records=500)
    assert {point.frame for point in result.points} == {frame.id}
    assert result.flags.all()


def test_a_file_shorter_than_the_warm_up_is_projected_and_not_flagged():
    result = played([*records(4), {"ms": 1e9, "kb": 4, "zone": "a"}])
    assert [point.id for point in result.points] == ["1", "2", "3", "4", "5"]
    assert not result.flags.any()


def test_a_file_with_nothing_to_map_says_so():
    with pytest.raises(KrefError, match="--field"):
        played([{"other": 1}] * 5, field=("ms",))
