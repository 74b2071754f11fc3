"""Splits a record's score between its fields, and says in the user's units what was usual."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from kref.projection.anomaly.blame import Blamer, Breaks
from kref.projection.anomaly.checks import Checks
from kref.projection.anomaly.relations import ON
from kref.projection.anomaly.values import Batch
from kref.records.columns import Columns, Floats, Indices
from kref.schemas.baseline import CategoryField
from kref.schemas.point import Reason

_REASONS = 3
_MINOR = 0.2
"""A field with less than this much of the first one's share is not worth naming."""
_ORDINARY = 0.1
"""The weight of a number that is unlike the neighbours' but within its usual range."""
_CATEGORIES = 5
_TRIED = 12
_TRIED_AT_ONCE = 200
_COVERED = 0.95
"""The usual categories are the commonest that cover this share of records."""

Usual = list[float | str]


class Explainer:
    """Works on whole batches, since in an incident every record needs its reasons."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self._blamer = Blamer(checks.relations)
        values = checks.values
        self._names = values.numeric + values.nominal
        self._usual: list[Usual] = [
            [*field.usual] if field.missing < values.records else [] for field in values.numbers
        ]
        self._usual += map(_commonest, values.categories)
        self._ranges = np.array([field.usual for field in values.numbers]).reshape(-1, 2).T
        self._tried = np.tile(np.arange(_TRIED, dtype=float), (len(self._names), 1))
        """By field: numbers across its usual range, or the slots of its usual categories."""
        self._tried[: len(values.numbers)] = np.linspace(self._ranges[0], self._ranges[1], _TRIED).T
        for at in range(len(values.numbers), len(self._names)):
            self._tried[at] %= len(self._usual[at]) or 1
        self._digits = [2 - math.floor(math.log10(field.spread or 1)) for field in values.numbers]
        self._given = [
            {
                term.field: [self._names[f] for f in sorted(fields - {term.field})]
                for term in relation.terms
            }
            for relation in checks.relations.relations
            for fields in [{term.field for term in relation.terms}]
        ]

    def explain(self, columns: Columns) -> list[list[Reason]]:
        values = self._checks.values
        columns = columns.select(values.numeric, values.nominal)
        explained: list[list[Reason]] = []
        for batch in self._checks.batches(columns):
            start = len(explained)
            explained += self._explain(batch, columns.take(slice(start, start + len(batch))))
        return explained

    def _explain(self, batch: Batch, columns: Columns) -> list[list[Reason]]:
        shares, breaks = self._shares(batch)
        record, field, share = _leading(shares)
        fields = field.tolist()
        reasons = list(
            map(
                Reason,
                map(self._names.__getitem__, fields),
                _values(columns, record, field),
                map(self._usual.__getitem__, fields),
                (np.floor(share * 1000) / 1000).tolist(),
            )
        )
        if len(breaks.record):
            self._condition(reasons, record, field, breaks)
        odd = list(map(is_odd, reasons))
        counts = np.bincount(record[np.array(odd)], minlength=len(batch))
        ends, kept = np.cumsum(counts).tolist(), list(compress(reasons, odd))
        explained = list(map(kept.__getitem__, map(slice, [0, *ends], ends)))
        combinations = np.flatnonzero(counts == 0).tolist()
        for start in range(0, len(combinations), _TRIED_AT_ONCE):
            rows = combinations[start : start + _TRIED_AT_ONCE]
            ranked = np.argsort(-shares[:, rows], axis=0, kind="stable")
            usual = self._better_values(batch.take(np.array(rows)), ranked[0])
            for at, values, given in zip(rows, usual, ranked[1:_REASONS].T.tolist(), strict=True):
                explained[at] = [reason := reasons[record.searchsorted(at)]]
                reason.usual, reason.given = values, [self._names[f] for f in given] or None
        return explained

    def _better_values(self, batch: Batch, fields: Indices) -> Iterator[Usual]:
        """For records that are odd only as a whole: values of the field beside each that suit."""
        numeric, tried = len(batch.numbers), self._tried[fields]
        values, every = np.vstack([batch.numbers, batch.slots]), np.arange(len(batch))
        side = np.sign(tried - values[fields, every][:, None])
        side[fields >= numeric] **= 2
        trials = values.repeat(_TRIED, axis=1)
        trials[fields.repeat(_TRIED), np.arange(tried.size)] = tried.ravel()
        numbers, slots = trials[:numeric], trials[numeric:].astype(np.intp)
        scores = self._checks.score_batch(Batch(numbers, self._checks.values.scale(numbers), slots))
        scores = np.where(side, scores.reshape(side.shape), np.inf)
        best = every, scores.argmin(axis=1)
        suits = (scores <= scores[best][:, None] + 1) & (side == side[best][:, None])
        for field, own, suit in zip(fields.tolist(), tried.tolist(), suits.tolist(), strict=True):
            if len(usual := self._usual[field]) < 2 or not any(suit):
                yield []
            elif field >= numeric:
                yield list(compress(usual, suit))
            else:
                suited = list(compress(own, suit))
                yield [round(suited[end], self._digits[field]) for end in (0, -1)]

    def _shares(self, batch: Batch) -> tuple[Floats, Breaks]:
        """Each field's share of each record's score."""
        checks = self._checks
        alone = checks.values.findings(batch)
        found = np.zeros((len(self._names), len(batch)))
        found[alone.check, alone.record] = checks.weigh(alone.excess)
        breaks = self._blamer.breaks(batch, found)
        broken = checks.weigh(breaks.excess)
        worst = found.max(axis=0)
        worst[breaks.record] = np.maximum(worst[breaks.record], broken)
        np.add.at(found, (breaks.field, breaks.record), _portions(breaks.blame) * broken)
        # Every field is a little way from the neighbours. Those that stand out are the reason.
        distance, apart = checks.members.distance_by_field(batch)
        apart **= 2
        low, high = self._ranges[:, :, None]
        apart[: len(low)] *= np.where((batch.numbers < low) | (batch.numbers > high), 1, _ORDINARY)
        parts = _portions(apart) * checks.isolation(distance) ** 2 + _portions(found) * worst**2
        return _portions(parts), breaks

    def _condition(
        self, reasons: list[Reason], record: Indices, field: Indices, breaks: Breaks
    ) -> None:
        """For a field that is blamed for a relation, say what is usual given the others."""
        values = self._checks.values
        column_of = np.full(record[-1] + 1, -1)
        column_of[breaks.record] = np.arange(len(breaks.record))
        column = column_of[record]
        own_terms = (breaks.field[:, column] == field) & breaks.mends[:, column] & (column >= 0)
        blame = breaks.blame[:, column] * own_terms
        blamed = np.flatnonzero(blame.any(axis=0))
        place, column, field = blame.argmax(axis=0)[blamed], column[blamed], field[blamed]
        held = np.stack([breaks.low[place, column], breaks.high[place, column]])
        numeric = field < len(values.numbers)
        held[:, numeric] = values.unscale(field[numeric], held[:, numeric])
        rows = blamed, breaks.relation[column], place, field, *held
        for at, relation, term, own, low, high in zip(*(r.tolist() for r in rows), strict=True):
            reason = reasons[at]
            reason.given = self._given[relation][own]
            category = self._checks.relations.relations[relation].terms[term].category
            if category is None:
                reason.usual = [round(low, self._digits[own]), round(high, self._digits[own])]
            elif low + high > ON:
                reason.usual = [values.categories[own - len(values.numbers)].categories[category]]
            else:
                reason.usual = [name for name in reason.usual if name != reason.value]


def is_odd(reason: Reason) -> bool:
    """Whether the value is outside what the reason calls usual."""
    value, usual = reason.value, reason.usual
    if isinstance(value, float) and usual:
        return not float(usual[0]) <= value <= float(usual[1])
    return value not in usual


def _portions(parts: Floats) -> Floats:
    """Scale each column to add up to 1, unless it is all 0."""
    portions: Floats = parts / np.maximum(parts.sum(axis=0), 1e-300)
    return portions


def _leading(shares: Floats) -> tuple[Indices, Indices, Floats]:
    """The record, field and share of each reason, by record and then by falling share."""
    named = shares > _MINOR * shares.max(axis=0)
    named[0] |= ~named.any(axis=0)
    record, field = np.divmod(np.flatnonzero(named.T), len(shares))
    order = np.lexsort((-shares[field, record], record))
    field, record = field[order], record[order]
    first = np.ones(len(record), np.bool_)
    first[_REASONS:] = record[_REASONS:] != record[:-_REASONS]
    return record[first], field[first], shares[field[first], record[first]]


def _values(columns: Columns, record: Indices, field: Indices) -> list[float | str | None]:
    found = np.full(len(record), None, object)
    numeric = np.flatnonzero(field < len(columns.numeric))
    numbers = columns.numbers[record[numeric], field[numeric]]
    found[numeric[~np.isnan(numbers)]] = numbers[~np.isnan(numbers)]
    for at in np.unique(field[field >= len(columns.numeric)]).tolist():
        nominal = at - len(columns.numeric)
        names = np.array([*columns.categories[nominal], None], object)
        found[field == at] = names[columns.codes[record[field == at], nominal]]
    values: list[float | str | None] = found.tolist()
    return values


def _commonest(field: CategoryField) -> Usual:
    covered = np.cumsum(field.counts[:-1])
    enough = int(covered.searchsorted(_COVERED * covered[-1])) + 1
    return [*field.categories[: min(enough, _CATEGORIES)]]
