"""Each field on its own: its usual values, and a common scale for comparing fields."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kref.projection.anomaly.tails import TINY, TailTable, brief, fit_tails, wander
from kref.records.columns import MISSING, Columns, Floats, Indices, Mask
from kref.schemas.baseline import CategoryField, NumberField, Tails

_NEVER = 30.0
"""The surprise of what all but never happens, which is more than a sample can measure."""
_ALL_BUT_NEVER = 0.001
"""The share of records that all such things may have between them."""
_TOLERANCE = 4.0
"""A value is a finding if it is this much more surprising than a record's oddest usually is."""
_SQUARABLE = 1e150
_MOST_CATEGORIES = 256
_WANDER = 4.0
"""A field's unit on the common scale grows by this much of its wandering."""
_LINEAR = 2.0
"""The common scale is linear up to about this many spreads, and logarithmic beyond."""


@dataclass(frozen=True)
class Batch:
    """Records as the checks read them: a row for each field and a column for each record."""

    numbers: Floats
    scaled: Floats
    """`numbers` on the common scale."""
    slots: Indices
    """Positions in each nominal field's `counts`."""

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, records: Indices | slice) -> "Batch":
        return Batch(self.numbers[:, records], self.scaled[:, records], self.slots[:, records])


class Findings(NamedTuple):
    """The checks that records failed. Most records fail none, so only these are worked out."""

    check: Indices
    record: Indices
    excess: Floats
    """Surprise beyond what is tolerated, in nats."""


class Values:
    """Lays records out as a Batch, and finds the values that are surprising on their own."""

    def __init__(
        self, numbers: list[NumberField], categories: list[CategoryField], records: int
    ) -> None:
        self.numbers, self.categories, self.records = numbers, categories, records
        self.numeric = tuple(field.name for field in numbers)
        self.nominal = tuple(field.name for field in categories)
        self._tails = TailTable([field.tails for field in numbers])
        self._spread = np.array([field.spread for field in numbers])
        self._gain = 1 / np.where(self._spread > 0, _LINEAR * self._spread.clip(TINY), np.inf)
        self._slots = [{name: at for at, name in enumerate(f.categories)} for f in categories]
        # Events are a numeric field's being missing, then each slot of each nominal field.
        events = [[field.missing for field in numbers], *(_as_rare(f.counts) for f in categories)]
        counts = np.array([count for each in events for count in each], np.intp)
        measured = np.log(records / counts.clip(1))
        self._events = np.where(_all_but_never(counts, records), _NEVER, measured)
        self._events[np.flatnonzero([field.step is not None for field in numbers])] = 0
        self._first_event = np.cumsum([len(each) for each in events])[:-1, None]
        self._tolerance = math.log(len(numbers) + len(categories)) + _TOLERANCE
        self._low, self._high = (side[:, None] for side in self._tails.bounds(self._tolerance))

    def lay_out(self, columns: Columns) -> Batch:
        columns = columns.select(self.numeric, self.nominal)
        numbers = np.ascontiguousarray(columns.numbers.T)
        slots = np.empty((len(self._slots), len(columns)), np.intp)
        for at, (known, names) in enumerate(zip(self._slots, columns.categories, strict=True)):
            other = len(known)
            # MISSING is −1, and so reads the last entry.
            slot_of_code = np.array([*(known.get(name, other) for name in names), other + 1])
            slots[at] = slot_of_code[columns.codes[:, at]]
        return Batch(numbers, self.scale(numbers), slots)

    def scale(self, numbers: Floats) -> Floats:
        """Put numbers, a row for each field, on the common scale."""
        scaled: Floats = numbers - self._tails.median[:, None]
        scaled *= self._gain[:, None]
        scaled = asinh(scaled)
        scaled *= _LINEAR
        return scaled

    def unscale(self, field: Indices, scaled: Floats) -> Floats:
        """From the common scale back to the units of the field beside each value."""
        offset = np.sinh(scaled.clip(-100, 100) / _LINEAR) * _LINEAR * self._spread[field]
        numbers: Floats = self._tails.median[field] + offset
        return numbers

    def surprise(self, field: Indices, scaled: Floats) -> Floats:
        """The surprise of values on the common scale, each in the field beside it."""
        return self._tails.surprise(field, self.unscale(field, scaled))

    def findings(self, batch: Batch) -> Findings:
        """Each field is a check: the numeric ones, then the nominal ones."""
        within = (batch.numbers >= self._low) & (batch.numbers <= self._high)
        field, record = np.divmod(np.flatnonzero(~within), len(batch))
        values = batch.numbers[field, record]
        surprise = np.where(
            np.isnan(values), self._events[field], self._tails.surprise(field, values)
        )
        nominal = self._events[batch.slots + self._first_event].ravel()
        rare = np.flatnonzero(nominal > self._tolerance)
        return Findings(
            np.concatenate([field, rare // len(batch) + len(self.numbers)]),
            np.concatenate([record, rare % len(batch)]),
            np.maximum(np.concatenate([surprise, nominal[rare]]) - self._tolerance, 0),
        )


def asinh(numbers: Floats) -> Floats:
    """As numpy's, which is three times slower on processors without AVX-512."""
    sizes = np.abs(numbers).clip(max=_SQUARABLE)
    roots: Floats = sizes * sizes
    roots += 1
    np.sqrt(roots, out=roots)
    roots += sizes
    return np.copysign(np.log(roots, out=roots), numbers, out=roots)


def fit_values(columns: Columns, rates: Mapping[str, float] | None = None) -> Values:
    """Learn each field of a sample in stream order. No single value has much effect."""
    numbers = np.ascontiguousarray(columns.numbers.T)
    strays = _strays(numbers)
    tails = [fit_tails(row, strays=strays) for row in numbers]
    plausible = TailTable([replace(each, freedom=None) for each in tails]).bounds(12.0)
    fields = map(_fit_number, columns.numeric, numbers, tails, *plausible)
    return Values(
        [_as_rate(f, rates[f.name]) if rates and f.name in rates else f for f in fields],
        list(map(_fit_category, columns.nominal, columns.codes.T, columns.categories)),
        len(columns),
    )


def _strays(numbers: Floats) -> int:
    """How often a field may have moved and still count as constant: less, if many have moved."""
    medians = np.sort(numbers, axis=1)[:, [numbers.shape[1] // 2]]
    moves = (np.abs(numbers - medians) > 0).sum(axis=1)
    return int(moves[_all_but_never(moves, numbers.shape[1])].max(initial=1))


def _fit_number(name: str, values: Floats, tails: Tails, low: float, high: float) -> NumberField:
    """Values beyond `low` and `high` are not learnt from."""
    present = values[~np.isnan(values)]
    ordered, missing = np.sort(present), len(values) - len(present)
    plausible = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
    if not len(plausible):
        plausible = np.array([tails.median])
    usual, extent = (
        (float(plausible[edge]), float(plausible[-1 - edge]))
        for edge in (len(plausible) // 40, len(plausible) // 200)
    )
    offsets = np.abs(present.clip(plausible[0], plausible[-1]) - tails.median)
    # The mean deviation of a field that seldom moves is tiny beside the size of its moves.
    moves = np.count_nonzero(offsets)
    spread = offsets.sum() * math.sqrt(math.pi / 2 / moves / len(offsets)) if moves else 0.0
    spread += _WANDER * wander(present)
    return NumberField(name, tails, usual, extent, brief(spread), missing)


def _as_rate(field: NumberField, step: float) -> NumberField:
    """A count more or less is an accident of timing, however regular the counter has been."""
    below, above = (
        replace(side, scale=max(side.scale, step))
        for side in (field.tails.below, field.tails.above)
    )
    tails = replace(field.tails, below=below, above=above)
    return replace(field, tails=tails, spread=field.spread and max(field.spread, step), step=step)


def _fit_category(name: str, codes: Indices, categories: Sequence[str]) -> CategoryField:
    """Categories seen once count as others, which says how often a new one will come."""
    counts = np.bincount(codes[codes != MISSING], minlength=len(categories))
    repeated = np.flatnonzero(counts > 1).tolist()
    known = sorted(repeated, key=lambda code: (-counts[code], categories[code]))[:_MOST_CATEGORIES]
    rest = [int(counts.sum() - counts[known].sum()), int(len(codes) - counts.sum())]
    return CategoryField(name, [categories[code] for code in known], counts[known].tolist() + rest)


def _as_rare(counts: list[int]) -> list[int]:
    """For each slot, how many records had something at least as rare."""
    *known, other, missing = counts
    rarer = _with_rarer(np.array(known, np.intp)) + other
    return [*rarer.tolist(), other, missing]


def _all_but_never(counts: Indices, records: int) -> Mask:
    """Which are so rare that, even with all that are as rare, they are few."""
    return _with_rarer(counts) <= _ALL_BUT_NEVER * records


def _with_rarer(counts: Indices) -> Indices:
    """For each count, the sum of all that are no greater."""
    ordered = np.sort(counts)
    return np.asarray(np.cumsum(ordered)[ordered.searchsorted(counts, "right") - 1])
