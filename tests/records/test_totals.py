import numpy as np
import pytest

from kref.records.columns import Columns
from kref.records.totals import CATEGORIES_PER_FIELD, OTHER_FIELDS, add, stats_of, totals_of
from kref.schemas.stored.summary import Totals


def total(batches, kinds, wanted=()):
    totals = Totals.empty()
    for batch in batches:
        more = totals_of(Columns.of(batch, kinds))
        more.projected = len(batch)
        add(totals, more, wanted)
    return stats_of(totals, None)


def test_moments_are_exact_however_the_records_are_batched():
    values = 1e9 + np.random.default_rng(0).normal(size=1000)
    items = [{"ms": value} for value in values.tolist()] + [{}] * 7
    stats = total([items[:1], items[1:600], [], items[600:]], {"ms": "numeric"}).fields["ms"]
    assert (stats.count, stats.missing, stats.min, stats.max) == (1000, 7, min(values), max(values))
    assert stats.mean == pytest.approx(values.mean(), abs=1e-5)
    assert stats.variance == pytest.approx(values.var(ddof=1), rel=1e-6)


def test_past_the_cap_rare_categories_share_a_bucket_and_nothing_is_lost():
    first = [{"zone": f"z{at}"} for at in range(3000)] + [{"zone": "common"}] * 5
    stats = total([first, [{"zone": "common"}, {"zone": "late"}]], {"zone": "nominal"}).fields[
        "zone"
    ]
    assert len(stats.categories) == CATEGORIES_PER_FIELD
    assert (stats.categories["common"], stats.count) == (6, 3007)
    assert stats.other == 3007 - sum(stats.categories.values())


def test_the_number_of_fields_is_capped_but_the_frames_own_are_always_counted():
    kinds = {f"k{at}": "numeric" for at in range(OTHER_FIELDS + 500)} | {"ms": "numeric"}
    stats = total([[dict.fromkeys(kinds, 1)]], kinds, wanted={"ms"})
    assert len(stats.fields) <= OTHER_FIELDS + 2
    assert stats.fields["ms"].count == 1


def test_one_off_fields_make_way_for_one_that_lasts():
    totals = Totals.empty()
    totals.projected = 10_000
    for names in [f"k{at}" for at in range(OTHER_FIELDS)], ["cpu"]:
        add(
            totals,
            totals_of(Columns.of([dict.fromkeys(names, 1)], dict.fromkeys(names, "numeric"))),
        )
    assert "cpu" in totals.numeric
    assert len(totals.numeric) <= OTHER_FIELDS
