"""Finds a sample's counters, and the labels under which each one only rises.

Too many labels do no harm, as long as a series still has several readings, whereas too few mix
different hosts' readings up. So the search starts with all of them, and drops what it can.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kref.projection.anomaly.tails import brief
from kref.projection.counters.rates import follow, milliseconds
from kref.projection.groups.keys import combine
from kref.projection.groups.presence import sums_by
from kref.projection.groups.roles import hinted_role
from kref.records.columns import Columns, Floats, Indices, Mask, as_number
from kref.records.flat import by_field
from kref.records.names import hints, words
from kref.records.paths import Paths
from kref.records.times import epoch_span, is_time_text
from kref.schemas.counters import RATE, READING, Counter, Counters
from kref.schemas.record import Kind, Record, Scalar
from kref.schemas.settings import Settings

_CONVINCING = 20
"""A gauge rises this many times without a fall about once in a million tries."""
_RESETS, _STILL = 0.02, 0.25
"""Falls for each rise that a new counter may have, and one that is in use."""
_TRIES = 5
_MOST_PATHS = 2000
_SHALLOW = 4
"""A host that is named deeper in a record than this is not the one that sent it."""

_LABELLED = frozenset(words("tags tag labels attributes dimensions"))
_ANY_METRIC = frozenset(words("value val v reading measurement int double count counter sum"))
_POSITIONS = frozenset(words("offset index idx row line tick step t hour day week month year"))


def find_counters(
    records: Sequence[Record], settings: Settings, before: Counters, serials: Collection[str] = ()
) -> Counters:
    """Search a sample in stream order. Close calls go as `before`.

    `serials` were found to number the records, which a thinner sample can no longer show.
    """
    kinds, clock = _sort_fields(records, settings, before, serials)
    if "numeric" not in kinds.values():
        return Counters()
    times = np.arange(len(records), dtype=np.float64)
    if clock:
        times = milliseconds((record.get(clock) for record in records), settings.time_format)
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    search = _Search(Columns.of(records, kinds).take(order), times[order], bool(clock), before)
    by, found = search.run()
    asked = settings.derived(RATE) - {counter.name for counter in found}
    found += [Counter(name, "its rate is asked for") for name in sorted(asked) if name in kinds]
    if not found:
        return Counters()
    by = search.fewest(by, found)
    found = [replace(counter, step=search.step(by, counter.name)) for counter in found]
    return Counters(fields=found, by=by, time=clock, time_format=settings.time_format)


class _Moves(NamedTuple):
    """How often each of some quantities moved from one reading of a series to the next."""

    rises: Floats
    falls: Floats
    pairs: Floats
    fractions: Floats


class _Search:
    """A sample in order of time, with its numbers and its labels."""

    def __init__(self, columns: Columns, times: Floats, timed: bool, before: Counters) -> None:
        self._columns, self._times, self._timed = columns, times, timed
        self._codes = dict(zip(columns.nominal, columns.codes.T, strict=True))
        self._values = dict(zip(columns.nominal, columns.categories, strict=True))
        self._known = {(c.name, metric) for c in before.fields for metric in c.among or [""]}
        self._before = before.by

    def run(self) -> tuple[list[str], list[Counter]]:
        """Labels that seldom repeat, such as a request's id, are given up until counters show."""
        by = sorted(self._codes, key=lambda path: (len(self._values[path]), path))
        by = [path for path in by if len(self._values[path]) < len(self._times) - 1]
        tries = [by[:end] for end in range(len(by), max(len(by) - _TRIES, -1), -1)]
        for labels in tries:
            if found := self._counters(labels):
                return labels, found
        return by, []

    def fewest(self, by: list[str], counters: list[Counter]) -> list[str]:
        """Without the labels that the counters do not need."""
        numbers = self._columns.select(tuple(counter.name for counter in counters), ()).numbers
        hosts = [
            path for path in by if hinted_role(path) == "entity" and path.count(".") < _SHALLOW
        ]
        # A sample may have seen only one of the hosts so far.
        needed = {*self._before, *sorted(hosts, key=len)[:1], *(c.where for c in counters)}
        kept = by
        most = self._moves(by, numbers).falls.sum(axis=0)
        for path in (path for path in by if path not in needed):
            others = [other for other in kept if other != path]
            alike = len(self._values[path]) == 1 and (self._codes[path] == 0).all()
            if alike or (self._moves(others, numbers).falls.sum(axis=0) <= most).all():
                kept = others
        return sorted(kept)

    def step(self, by: list[str], name: str) -> float:
        """One count in one reporting interval, if that is known and the counter counts."""
        change, elapsed = self._steps(by, self._columns.select((name,), ()).numbers)
        intervals = elapsed[elapsed > 0]
        whole = np.count_nonzero(np.abs(change) % 1 > 0) == 0
        if not (self._timed and whole and len(intervals)):
            return 0.0
        return brief(min(1000 / np.quantile(intervals, 0.05), 1))

    def _counters(self, by: list[str]) -> list[Counter]:
        names, moves = self._columns.numeric, self._moves(by, self._columns.numbers)
        totals = _Moves(*(each.sum(axis=0) for each in moves))
        whole = self._judge(names, totals, [(name, "") for name in names])
        found = []
        for at, name in enumerate(names):
            own = np.stack([each[:, at] for each in moves], axis=1)
            found_by = self._by_metric(name, by, own) if words(name)[-1] in _ANY_METRIC else ()
            # A list of metrics leaves room for gauges to come; a list of hosts would lack new ones.
            parts = [c for c in found_by if not whole[at] or hinted_role(c.where or "") == "kind"]
            if parts:
                found.append(parts[0])
            elif whole[at]:
                found.append(Counter(name, _reason(totals.rises[at], totals.falls[at])))
        return found

    def _by_metric(self, name: str, by: list[str], moves: Floats) -> Iterator[Counter]:
        """For messages of one metric each: the labels that may name it, the likeliest first."""
        for path in sorted(by, key=lambda path: (hinted_role(path) != "kind", -by.index(path))):
            metrics = self._values[path]
            labelled = self._codes[path] >= 0
            totals = sums_by(self._codes[path][labelled], moves[labelled], len(metrics))
            counted = self._judge(metrics, _Moves(*totals.T), [(name, each) for each in metrics])
            if counted.any():
                among = sorted(metrics[at] for at in np.flatnonzero(counted).tolist())
                yield Counter(name, _reason(*totals[counted, :2].sum(axis=0)), path, among)

    def _judge(self, names: Sequence[str], moves: _Moves, keys: list[tuple[str, str]]) -> Mask:
        """Beside sure counters, a name is enough: `5xx` may not have moved in the whole sample."""
        named = np.array([_is_tally(name) for name in names], np.bool_)
        gauge = np.array([hints(name).measure for name in names], np.bool_)
        known = np.array([key in self._known for key in keys], np.bool_)
        # Without times, a table that is sorted by some measurement would pass for counting.
        plausible = named | (self._timed & ~gauge & (moves.fractions == 0))
        sure = plausible & (moves.rises >= _CONVINCING) & (moves.falls <= _RESETS * moves.rises + 1)
        sure |= known & (moves.falls <= _STILL * moves.rises + 1)
        likely = named & (moves.falls == 0) & (moves.pairs > 0)
        counted: Mask = sure | (likely & (sure.any() or moves.rises[likely].sum() >= _CONVINCING))
        return counted

    def _steps(self, by: list[str], numbers: Floats) -> Floats:
        series: Indices = combine(
            np.zeros(len(numbers), np.intp), *map(self._codes.__getitem__, by)
        )
        nothing = np.full((2, series.max(initial=-1) + 1, numbers.shape[1]), np.nan)
        return follow(series, numbers, self._times, nothing)[0]

    def _moves(self, by: list[str], numbers: Floats) -> _Moves:
        """By record. Two values at one time contradict a counter, as a fall does."""
        change, elapsed = self._steps(by, numbers)
        falls = (change < 0) | ((change > 0) & (elapsed == 0))
        moves = (change > 0) & ~falls, falls, ~np.isnan(change), np.abs(change) % 1 > 0
        return _Moves(*(each.astype(np.float32) for each in moves))


def _sort_fields(
    records: Sequence[Record], settings: Settings, before: Counters, serials: Collection[str]
) -> tuple[dict[str, Kind], str | None]:
    """The numbers that might be counters and the labels, and then the field with the time."""
    columns = by_field(records)
    ignored, wanted = Paths(settings.ignore), Paths(settings.field or ["*"])
    asked, raw = settings.derived(RATE), {*settings.field, *settings.nominal, settings.label}
    known = {*asked, *before.by, *(counter.name for counter in before.fields)}
    kinds: dict[str, Kind] = {}
    clocks: dict[str, tuple[bool, int]] = {}
    for path in sorted(columns, key=lambda path: -len(columns[path]))[:_MOST_PATHS]:
        values, name = columns[path], hints(path)
        derived = path.endswith((RATE, READING)) and path.rpartition(".")[0] in columns
        if derived or path in ignored or path == settings.time or isinstance(values[0], bool):
            continue
        if len(values) == 1 and path not in known:  # Keys that are data come by the thousand.
            continue
        some = values[:: len(values) // 50 + 1]
        numbers = np.array([number for number in map(as_number, some) if number == number])
        text = 2 * len(numbers) < len(some)
        if is_time_text(str(some[0])) if text else name.time and epoch_span(numbers):
            clocks[path] = name.stamp and 2 * len(values) > len(records), len(set(values))
        elif path in asked:
            kinds[path] = "numeric"
        elif text or path in settings.by or _is_label(path, some[0]):
            kinds[path] = "nominal"
        elif path in wanted and path not in raw and not _is_position(path, values, numbers):
            serial = path in serials and not _is_tally(path)
            whole = (numbers == np.rint(numbers)).all() and not name.measure
            if not serial and (whole or _is_tally(path) or words(path)[-1] in _ANY_METRIC):
                kinds[path] = "numeric"
    moving = [path for path, (_, distinct) in clocks.items() if distinct > 1]
    best = max(moving, key=lambda path: (path == before.time, clocks[path]), default=None)
    return kinds, settings.time_field or best


def _is_label(path: str, value: Scalar) -> bool:
    """For a field of numbers."""
    name = hints(path)
    coded = name.identifier or name.code or name.status or hinted_role(path) == "entity"
    return coded or (isinstance(value, str) and not _LABELLED.isdisjoint(words(path)))


def _is_position(path: str, values: list[Scalar], some: Floats) -> bool:
    """Whether numbers say when or where a record is."""
    name = hints(path)
    if not _POSITIONS.isdisjoint(words(path)[-1:]) or name.serial or name.time:
        return words(path)[-1] != "total"
    if (span := epoch_span(some)) and span[1] - span[0] < 0.01 * span[0] and not _is_tally(path):
        return not name.size
    steps = np.diff([as_number(value) for value in values[:100]])
    return len(steps) > 0 and bool((steps == 1).all())


def _is_tally(name: str) -> bool:
    return hints(name).tally or words(name)[-1] == "total"


def _reason(rises: float, falls: float) -> str:
    if rises or falls:
        return f"it rose {rises:,.0f} times and fell {falls:,.0f}"
    return "it has not moved, but is named as a counter is, and stands beside others"
