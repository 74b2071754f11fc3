import numpy as np
import pytest

from kref.monitor import reservoir
from kref.monitor.reservoir import MOST, Reservoir
from kref.schemas.stored.summary import Sampled, Summary


def ranked(first, count, population=None, age=0.0, record=None):
    sample = [Sampled(str(first + at), record or {"n": first + at}, False) for at in range(count)]
    summary = Summary.of(sample, population=population or count)
    return reservoir.ranked(summary, [False] * count, first, age, np.random.default_rng(first))


def share_from(reservoir, order):
    return np.mean([member.order >= order for member in reservoir])


def test_it_is_bounded_and_keeps_stream_order():
    reservoir = Reservoir(ranked(0, 10_000))
    numbers = [record["n"] for record in reservoir.records()]
    assert len(numbers) == MOST
    assert numbers == sorted(numbers)
    assert share_from(reservoir, 5000) == pytest.approx(0.5, abs=0.03)


def test_wide_records_get_fewer_places():
    wide = dict.fromkeys(map(str, range(500)), 1)
    assert len(Reservoir(ranked(0, 5000, record=wide))) == 2000


def test_a_record_that_is_offered_twice_has_one_place():
    assert len(Reservoir(ranked(0, 10) + ranked(5, 10))) == 15


@pytest.mark.parametrize("later", [{"population": 90_000}, {"age": np.log(3)}])
def test_records_weigh_as_many_as_they_stand_for_and_more_when_recent(later):
    reservoir = Reservoir(ranked(0, 30_000) + ranked(30_000, 30_000, **later))
    assert share_from(reservoir, 30_000) == pytest.approx(0.75, abs=0.03)


def test_a_change_gets_its_share_at_a_refit_and_keeps_it():
    reservoir = Reservoir(ranked(0, 5000, population=500_000))
    renewed = reservoir.renewed(ranked(500_000, 2000), 500_000, old_per_new=2)
    assert len(renewed) == MOST
    assert share_from(renewed, 500_000) == pytest.approx(1 / 3, abs=0.01)
    renewed.offer(ranked(600_000, 3000))
    assert share_from(renewed, 500_000) >= 1 / 3


def test_a_handful_of_new_records_is_made_up_with_old_ones():
    renewed = Reservoir(ranked(0, 3000)).renewed(ranked(3000, 100), 3000, old_per_new=0)
    assert (len(renewed), share_from(renewed, 3000)) == (500, 0.2)
