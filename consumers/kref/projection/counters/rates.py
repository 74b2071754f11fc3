"""A counter's rate: its change since the previous reading of the same series, per second."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from kref.projection.groups.keys import group_keys
from kref.records.columns import Columns, Floats, Indices, Mask
from kref.records.timestamps import to_times
from kref.schemas.counters import RATE, READING, Counters
from kref.schemas.groups import Key
from kref.schemas.record import Kind, Record, TimeFormat

MOST_SERIES = 250_000
MOST_READINGS = 4_000_000
"""Series times counters. Each takes 16 bytes."""

_PATIENCE = 20
"""A full cache forgets the series that this many times its size in records have gone by without."""
_LONGEST_GAP = 3
"""In a sample, readings that are more reporting intervals apart than this give no rate."""


class Steps(NamedTuple):
    """From the previous reading to each record's, a column for each counter; NaN without one."""

    change: Floats
    seconds: Floats

    def rates(self) -> Floats:
        """NaN after a reset, and for a reading that is repeated or out of order."""
        forward = (self.change >= 0) & (self.seconds > 0)
        return self.change / np.where(forward, self.seconds, np.nan)


class Rates:
    """A bounded cache of each series' last readings.

    A reading is compared with the one that came before it, whatever their times. So a late or
    wrongly dated reading spoils no later rate, and it does not matter how batches are cut.
    """

    def __init__(self, counters: Counters, most: int = MOST_SERIES) -> None:
        self.counters = counters
        self._most = min(most, MOST_READINGS // max(len(counters.fields), 1))
        self._slots: dict[int, int] = {}
        """By the hash of a series' key, which is smaller than the key."""
        self._last = np.empty((2, 0, len(counters.fields)))
        """Readings and their times, by slot and counter."""
        self._seen = np.empty(0, np.intp)
        self._records = self._swept = 0

    @property
    def kinds(self) -> dict[str, Kind]:
        """The fields to read."""
        fields = self.counters.fields
        labels = [*self.counters.by, *filter(None, (counter.where for counter in fields))]
        kinds: dict[str, Kind] = {counter.name: "numeric" for counter in fields}
        return kinds | dict.fromkeys(labels, "nominal")

    def readings(self, columns: Columns) -> Floats:
        """A column for each counter, with NaN where a record has none."""
        fields = self.counters.fields
        readings = columns.select(tuple(counter.name for counter in fields), ()).numbers.copy()
        for column, counter in zip(readings.T, fields, strict=True):
            if counter.where:
                metrics, among = columns.select((), (counter.where,)), set(counter.among)
                counted = np.array([*map(among.__contains__, metrics.categories[0]), False])
                column[~counted[metrics.codes[:, 0]]] = np.nan
        return readings

    def advance(self, columns: Columns, times: Floats) -> Steps:
        """Take the next records, with their times in milliseconds."""
        readings = self.readings(columns)
        readings[np.isnan(times)] = np.nan
        steps = np.full((2, *readings.shape), np.nan)
        rows = np.flatnonzero(~np.isnan(readings).all(axis=1))
        if len(rows):
            series, keys = group_keys(columns.take(rows), self.counters.by)
            self._records += len(rows)
            slots = self._place(keys)
            cached = slots >= 0
            last = np.full((2, len(keys), readings.shape[1]), np.nan)
            last[:, cached] = self._last[:, slots[cached]]
            steps[:, rows], last = follow(series, readings[rows], times[rows], last)
            self._last[:, slots[cached]] = last[:, cached]
            self._seen[slots[cached]] = self._records
        return Steps(steps[0], steps[1] / 1000)

    def inherit(self, earlier: "Rates") -> None:
        """Take over the cache of an earlier frame, as far as it has the same series."""
        old, new = earlier.counters, self.counters
        if (old.by, old.time) == (new.by, new.time) and len(earlier._slots) <= self._most:
            known = {counter.name: at for at, counter in enumerate(old.fields)}
            self._slots, self._records = earlier._slots, earlier._records
            self._seen = earlier._seen[: len(self._slots)]
            self._last = np.full((2, len(self._slots), len(new.fields)), np.nan)
            for at, counter in enumerate(new.fields):
                if counter.name in known:
                    self._last[:, :, at] = earlier._last[:, : len(self._slots), known[counter.name]]

    def _place(self, keys: list[Key]) -> Indices:
        """Each series' slot, or −1 if there is no room: those in the cache keep their rates."""
        if len(self._slots) == self._most and self._records - self._swept >= self._most:
            self._sweep()
        hashes = np.fromiter(map(hash, keys), np.int64, len(keys))
        slots = np.fromiter(map(self._slots.get, hashes.tolist(), repeat(-1)), np.intp, len(keys))
        used = len(self._slots)
        new = np.flatnonzero(slots < 0)[: self._most - used]
        slots[new] = used + np.arange(len(new))
        self._slots.update(zip(hashes[new].tolist(), slots[new].tolist(), strict=True))
        if len(self._slots) > len(self._seen):
            more = min(2 * len(self._slots), self._most) - len(self._seen)
            self._seen = np.pad(self._seen, (0, more))
            self._last = np.pad(self._last, ((0, 0), (0, more), (0, 0)), constant_values=np.nan)
        return slots

    def _sweep(self) -> None:
        self._swept = self._records
        live = self._seen > self._records - _PATIENCE * self._most
        if not live.all():
            hashes = np.fromiter(self._slots, np.int64, len(live))[live].tolist()
            self._slots = dict(zip(hashes, range(len(hashes)), strict=True))
            self._last, self._seen = self._last[:, live], self._seen[live]


def follow(series: Indices, readings: Floats, times: Floats, last: Floats) -> tuple[Floats, Floats]:
    """The steps in value and time to each reading, and then each series' last readings and times.

    Series are numbered from 0, and `last` holds what they had before.
    """
    known, width = last.shape[1:]
    both = np.concatenate([last, np.broadcast_arrays(readings, times[:, None])], axis=1)
    labels = np.concatenate([np.arange(known), series])
    order = np.argsort(labels, kind="stable")
    both = both.take(order, axis=1)
    # Each series now starts with its row of `last`, which stops the search for an earlier reading.
    present: Mask = ~np.isnan(both[0]) | (order < known)[:, None]
    latest = both
    if not present.all():
        cells = np.arange(present.size).reshape(-1, width)
        latest = both.reshape(2, -1).take(np.maximum.accumulate(cells * present), axis=1)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    steps = (both[:, 1:] - latest[:, :-1]).take(place[known:] - 1, axis=1)
    return steps, latest.take(np.cumsum(np.bincount(labels)) - 1, axis=1)


def milliseconds(cells: Iterable[object], form: TimeFormat) -> Floats:
    """A time field's values, with NaN for what is no time."""
    return np.array(to_times(list(cells), form), np.float64)


def as_they_came(records: Sequence[Record], counters: Counters) -> Sequence[Record]:
    """Sampled records with the readings that a worker moved aside put back."""
    moved = {counter.name + READING: counter.name for counter in counters.fields if counter.where}
    if not moved:
        return records
    return [
        each
        if moved.keys().isdisjoint(each)
        else dict(zip(map(moved.get, each, each), each.values(), strict=True))
        for each in records
    ]


def with_rates(records: Sequence[Record], counters: Counters) -> Sequence[Record]:
    """A sample in stream order, as if workers had known of these counters from the start."""
    if not (counters.fields and records):
        return records
    rates = Rates(counters)
    changed = [dict(record) for record in as_they_came(records, counters)]
    columns = Columns.of(changed, rates.kinds)
    times = milliseconds((each.get(counters.time or "") for each in changed), counters.time_format)
    steps = rates.advance(columns, times)
    found = steps.rates()
    # Over a long gap in the sample, a rate would look far steadier than workers will find it.
    if len(gaps := steps.seconds[steps.seconds > 0]):
        found[steps.seconds > _LONGEST_GAP * np.quantile(gaps, 0.05)] = np.nan
    for counter, readings, own in zip(
        counters.fields, rates.readings(columns).T, found.T, strict=True
    ):
        rate, reading = counter.name + RATE, counter.name + READING
        rows = np.flatnonzero(~np.isnan(own))
        for row, value in zip(rows.tolist(), own[rows].tolist(), strict=True):
            changed[row].setdefault(rate, value)
        for row in np.flatnonzero(~np.isnan(readings)).tolist() if counter.where else ():
            changed[row][reading] = changed[row].pop(counter.name)
    return changed
