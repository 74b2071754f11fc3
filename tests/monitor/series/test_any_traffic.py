"""Whatever happens to a stream, and whatever an operator does, its incidents are well formed."""

import numpy as np
import pytest

from benchmarks.traffic import fleet, shop
from kref.monitor.series import Incidents
from kref.schemas.settings import Settings


def troubled(random):
    """About 150 windows of traffic, with gaps and faults at random."""
    window = int(random.choice([60, 300, 3600]))
    length, seed = 150 * window, int(random.integers(1000))
    traffic = shop(random.uniform(0.5, 30) / window, length, seed)
    if random.random() < 0.5:
        traffic = fleet(int(random.integers(1, 9)), 2, window, length, seed)
    columns = traffic.columns
    for _ in range(random.integers(2, 9)):
        values = zip(columns.nominal, map(random.choice, columns.categories), strict=True)
        slice = {field: value for field, value in values if random.random() < 0.3}
        start = random.uniform(0, length)
        rows = traffic.rows(start, start + random.exponential(length / 6), **slice)
        rows = traffic.some(rows, random.choice([0.3, 1]))
        match random.integers(4):
            case 0:
                traffic.keep(~rows)
            case 1:
                traffic.scale(rows, columns.numeric[0], random.choice([-1, 0, 0.2, 9, 1e30]))
            case 2:
                traffic.flag(rows, columns.numeric[-1])
            case 3:
                at = random.integers(len(columns.nominal))
                traffic.set(rows, columns.nominal[at], random.choice(columns.categories[at]))
    return traffic


@pytest.mark.parametrize("seed", range(8))
def test_incidents_are_well_formed_and_outlive_a_restart(seed):
    random, settings = np.random.default_rng(seed), Settings(normal_after_seconds=20_000)
    traffic, incidents = troubled(random), Incidents(settings)
    for rows in np.array_split(np.arange(len(traffic.times)), 12):
        if not len(rows):
            continue
        incidents.absorb([traffic.tally(rows, incidents.window)])
        for each in incidents.advance(int(traffic.times[rows[-1]])):
            assert each.start <= min(each.opened, each.end) and each.count >= 0
            assert np.isfinite([each.observed, each.expected]).all()
            assert not {"nan", "inf", "None"} & set(each.title.split())
            incidents.chart(each.id)
        for each in incidents.listed:
            if random.random() < 0.15:
                (incidents.take_back if each.resolution == "accepted" else incidents.accept)(
                    each.id
                )
        listed, incidents = incidents.listed, Incidents(settings, incidents.dump())
        assert incidents.listed == listed
    assert len({each.id for each in incidents.listed}) == len(incidents.listed)
