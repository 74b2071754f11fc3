"""Exact running totals, within caps that keep their size bounded."""

from collections.abc import Callable, Collection, Mapping
from itertools import compress, filterfalse

import numpy as np

from kref.records.columns import Columns
from kref.schemas.frame import Frame
from kref.schemas.report import FieldStats, Stats
from kref.schemas.stored.summary import Counts, Moments, Totals

CATEGORIES_PER_FIELD = 1000
CATEGORIES = 100_000
"""Over all fields."""
OTHER_FIELDS = 1000
"""Fields that are counted although the frame lacks them."""
_RARE = 0.01


def totals_of(columns: Columns) -> Totals:
    """The totals of each field in these columns."""
    totals = Totals.empty()
    if not len(columns):
        return totals
    # Fields as rows: numpy reduces along contiguous memory several times faster.
    numbers = np.array(columns.numbers.T, order="C")
    absent = np.isnan(numbers)
    count = len(columns) - np.count_nonzero(absent, axis=1)
    low, high = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
    numbers[absent] = 0
    mean = numbers.sum(axis=1) / np.maximum(count, 1)
    numbers -= mean[:, None]
    numbers[absent] = 0
    squares = np.einsum("ij,ij->i", numbers, numbers)
    parts = (part.tolist() for part in (count, low, high, mean, squares))
    named = zip(columns.numeric, map(Moments, *parts), strict=True)
    totals.numeric = {name: moments for name, moments in named if moments.count}
    for name, codes, names in zip(
        columns.nominal, columns.codes.T, columns.categories, strict=True
    ):
        counts = np.bincount(codes + 1)[1:].tolist()
        if found := dict(compress(zip(names, counts, strict=False), counts)):
            totals.nominal[name] = Counts(found, other=0)
    return totals


def add(totals: Totals, more: Totals, wanted: Collection[str] = ()) -> None:
    """Add `more` into `totals`. The `wanted` fields are counted however many others there are."""
    totals.projected += more.projected
    totals.rejected += more.rejected
    totals.tombstones += more.tombstones
    totals.anomalies += more.anomalies
    for name, count in more.leading_fields.items():
        totals.leading_fields[name] = totals.leading_fields.get(name, 0) + count

    if len(totals.numeric) + len(totals.nominal) >= len(wanted) + OTHER_FIELDS and not (
        more.numeric.keys() <= totals.numeric.keys()
        and more.nominal.keys() <= totals.nominal.keys()
    ):
        _make_room(totals, wanted)

    def admits(name: str) -> bool:
        held = len(totals.numeric) + len(totals.nominal)
        return name in wanted or held < len(wanted) + OTHER_FIELDS

    for name, moments in more.numeric.items():
        if name in totals.numeric:
            totals.numeric[name] = _merged(totals.numeric[name], moments)
        elif admits(name):
            totals.numeric[name] = moments
    room = CATEGORIES - sum(len(counts.categories) for counts in totals.nominal.values())
    for name, counts in more.nominal.items():
        if name in totals.nominal or admits(name):
            room -= _add_counts(totals.nominal.setdefault(name, Counts({}, other=0)), counts, room)


def forget(totals: Totals, unwanted: Callable[[str], bool]) -> None:
    """Drop all that is known of some fields."""
    for table in totals.numeric, totals.nominal, totals.leading_fields:
        for name in [name for name in table if unwanted(name)]:
            del table[name]


def stats_of(totals: Totals, frame: Frame | None) -> Stats:
    """The totals as users see them, the frame's fields first."""
    kinds = frame.kinds if frame else {}
    found = [(name, _numeric_stats(moments)) for name, moments in totals.numeric.items()]
    found += [(name, _nominal_stats(counts)) for name, counts in totals.nominal.items()]
    # Where a field has been read both ways, the frame's way wins, or else the more common one.
    found.sort(key=lambda item: (kinds.get(item[0]) == item[1].kind, item[1].count))
    best = {name: FieldStats(kind=kind, count=0, missing=0) for name, kind in kinds.items()}
    best |= dict(found)
    for name in best.keys() - (frame.counters.rates if frame else ()):
        best[name].missing = max(totals.projected - best[name].count, 0)
    others = sorted(best.keys() - kinds.keys())
    left_out: Mapping[str, str] = frame.left_out if frame else {}
    return Stats(
        projected=totals.projected,
        rejected=totals.rejected,
        tombstones=totals.tombstones,
        anomalies=totals.anomalies,
        fields={name: best[name] for name in [*kinds, *others]},
        left_out={**dict.fromkeys(others, "new: a later frame adopts it if it lasts"), **left_out},
    )


def _make_room(totals: Totals, wanted: Collection[str]) -> None:
    """Evict the rarest of the other fields. One that comes back is counted from then on."""
    counts = [(moments.count, name) for name, moments in totals.numeric.items()]
    # A field whose categories overflowed stays, since a metric names it.
    counts += [(sum(c.categories.values()), n) for n, c in totals.nominal.items() if not c.other]
    rare = sorted(c for c in counts if c[0] < _RARE * totals.projected and c[1] not in wanted)
    evicted = {name for _, name in rare[: OTHER_FIELDS // 4]}
    forget(totals, evicted.__contains__)


def _merged(a: Moments, b: Moments) -> Moments:
    count = a.count + b.count
    # Chan's pairwise update, which does not cancel as a sum of squares would.
    step = b.mean - a.mean
    return Moments(
        count,
        min(a.min, b.min),
        max(a.max, b.max),
        a.mean + step * b.count / count,
        a.squares + b.squares + step * step * a.count * b.count / count,
    )


def _add_counts(counts: Counts, more: Counts, room: int) -> int:
    """Returns how many categories were new."""
    known, before = counts.categories, len(counts.categories)
    limit = min(CATEGORIES_PER_FIELD, before + room)
    counts.other += more.other
    found = more.categories
    admitted = list(known.keys() & found.keys())
    if before < limit and len(admitted) < len(found):
        # The commonest go first, so that it is the rare ones that share the bucket.
        new = sorted(filterfalse(known.__contains__, found), key=found.__getitem__, reverse=True)
        admitted += new[: limit - before]
    for category in admitted:
        known[category] = known.get(category, 0) + found[category]
    counts.other += sum(found.values()) - sum(map(found.__getitem__, admitted))
    return len(known) - before


def _numeric_stats(moments: Moments) -> FieldStats:
    return FieldStats(
        kind="numeric",
        count=moments.count,
        missing=0,
        min=moments.min,
        max=moments.max,
        mean=moments.mean,
        variance=moments.squares / max(moments.count - 1, 1),
    )


def _nominal_stats(counts: Counts) -> FieldStats:
    return FieldStats(
        kind="nominal",
        count=sum(counts.categories.values()) + counts.other,
        missing=0,
        categories=dict(sorted(counts.categories.items(), key=lambda item: (-item[1], item[0]))),
        other=counts.other,
    )
