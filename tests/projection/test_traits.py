import numpy as np
import pytest
from scipy.stats import ks_2samp

from kref.projection.traits import traits_of


def test_fields_are_ranked_by_how_far_their_distributions_differ():
    rng = np.random.default_rng(0)
    inside = [
        {"ms": rng.lognormal(6), "kb": rng.normal(), "zone": "eu", "id": f"a{n}"}
        for n in range(200)
    ]
    outside = [
        {"ms": rng.lognormal(2), "kb": rng.normal(), "zone": ["eu", "us"][n % 2], "id": f"b{n}"}
        for n in range(300)
    ]
    ms, zone, kb, id = traits_of(inside, outside)
    sides = [[record["ms"] for record in side] for side in (inside, outside)]
    assert ms.separation == pytest.approx(ks_2samp(*sides).statistic)
    assert [ms.inside, ms.outside] == list(map(np.median, sides))
    assert ms.bins.logarithmic
    assert np.argmax(ms.bins.inside) > np.argmax(ms.bins.outside)
    assert sum(ms.bins.inside) == pytest.approx(1, abs=0.01)
    assert (zone.category, zone.inside, zone.outside, zone.separation) == ("eu", 1, 0.5, 0.5)
    assert (kb.field, id.field, id.separation) == ("kb", "id", 0)


def test_a_missing_value_sets_records_apart_too():
    ms, zone = traits_of([{"ms": None}] * 5, [{"ms": 3, "zone": "a"}] * 5)
    assert (ms.separation, ms.inside, ms.outside) == (1, None, 3)
    assert (zone.separation, zone.category, zone.inside) == (1, None, 1)
    assert traits_of([], [{"ms": 3}]) == []
