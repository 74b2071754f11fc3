"""Scores each record among those of its own shape, on its own group's scale."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from kref.projection.anomaly import Scorer
from kref.projection.groups.tables import Grouped, Part
from kref.records.columns import Columns, Floats
from kref.schemas.baseline import Baseline
from kref.schemas.groups import Groups
from kref.schemas.point import Reason

_NEVER = 30.0
"""The surprise of a new value in a field that has had none."""
_USUAL, _WILD = 1.96, 3.0
_REASONS, _MINOR, _CATEGORIES = 3, 0.2, 5
_NO_POINTS = np.empty((0, 0))


class GroupScorer:
    """A shape with enough records has a baseline. In the others each value is judged alone.

    Scores are stretched so that every shape's threshold falls on the frame's.
    """

    def __init__(self, groups: Groups, baseline: Baseline) -> None:
        self._groups, self._baseline = groups, baseline
        self._scorers = [shape.baseline and Scorer(shape.baseline) for shape in self._groups.shapes]
        self._closed = {name: frozenset(values) for name, values in self._groups.closed.items()}

    def score(self, columns: Columns, grouped: Grouped) -> Floats:
        """A record of a new shape scores 0, unless its kind's name is a surprise."""
        score, threshold = np.zeros(len(columns)), self._baseline.threshold
        for part in grouped.parts:
            scorer, baseline = self._scorers[part.shape], self._groups.shapes[part.shape].baseline
            if scorer and baseline:
                own = scorer.score(part.columns, _NO_POINTS) * (threshold / baseline.threshold)
            else:
                own = self._weigh(self._surprises(part.columns)[1].max(axis=1, initial=0))
            score[part.records] = own
        if grouped.unmatched.any():
            new = self._surprises(columns.select((), self._groups.kinds))[1].max(axis=1, initial=0)
            np.maximum(score, self._weigh(new), out=score)
        return score

    def explain(self, columns: Columns, grouped: Grouped) -> list[list[Reason]]:
        """In the user's units, with what is usual for the record's own group."""
        explained = self._alone(columns.select((), self._groups.kinds))
        for part in grouped.parts:
            scorer = self._scorers[part.shape]
            reasons = scorer.explain(part.columns) if scorer else self._alone(part.columns)
            self._unscale(reasons, part, columns)
            for record, found in zip(part.records.tolist(), reasons, strict=True):
                explained[record] = explained[record] or found
        return explained

    def _surprises(self, columns: Columns) -> tuple[list[str], Floats]:
        """Of each number as one of several normal values, and of each closed field's category."""
        far = np.abs(np.nan_to_num(columns.numbers))
        surprises = [far * (far + 1) / 2 - math.log(len(columns.numeric) or 1)]
        closed = [name in self._closed for name in columns.nominal]
        fields = zip(columns.nominal, columns.codes.T, columns.categories, strict=True)
        for name, codes, values in compress(fields, closed):
            new = np.array([*(value not in self._closed[name] for value in values), False])
            surprises.append(_NEVER * new[codes, None])
        return [*columns.numeric, *compress(columns.nominal, closed)], np.hstack(surprises)

    def _weigh(self, surprise: Floats) -> Floats:
        """The knee is where an alarm is sure without a sample to calibrate on."""
        knee = self._baseline.knee
        score: Floats = np.minimum(surprise, knee) + np.log1p(np.maximum(surprise - knee, 0))
        return score * (self._baseline.threshold / knee)

    def _alone(self, columns: Columns) -> list[list[Reason]]:
        names, surprises = self._surprises(columns)
        weights = self._weigh(np.maximum(surprises, 0)) ** 2
        shares = np.floor(1000 * weights / weights.sum(axis=1, keepdims=True).clip(1e-9)) / 1000
        values = columns.select(columns.numeric, tuple(names[len(columns.numeric) :])).values()
        usual: list[list[float | str]] = [[-_USUAL, _USUAL] for _ in columns.numeric]
        usual += ([*self._groups.closed[name][:_CATEGORIES]] for name in names[len(usual) :])
        leading = np.argsort(-shares, axis=1, kind="stable")[:, :_REASONS].tolist()
        odd = (surprises > self._baseline.knee / 2).tolist()
        return [
            [
                Reason(names[at], row[at], usual[at], share[at])
                for at in fields
                if share[at] > _MINOR * share[fields[0]] and (at == fields[0] or is_odd[at])
            ]
            for fields, row, share, is_odd in zip(
                leading, values, shares.tolist(), odd, strict=True
            )
        ]

    def _unscale(self, explained: list[list[Reason]], part: Part, columns: Columns) -> None:
        table = part.table
        position = {
            name: at for at, name in enumerate(table.numeric) if name not in table.shape.unscaled
        }
        found = [
            (reason, record, position[reason.field])
            for record, reasons in enumerate(explained)
            for reason in reasons
            if reason.field in position
        ]
        if not found:
            return
        for reasons, scaled in zip(explained, np.abs(part.scaled), strict=True):
            if len(reasons) > 1:
                _wildest_first(
                    reasons,
                    [scaled[position[r.field]] if r.field in position else 0 for r in reasons],
                )
        record, field = np.array([each[1:] for each in found], np.intp).T
        kind, row = part.kind[record], part.row[record]
        bounds = np.array([reason.usual or [0, 0] for reason, _, _ in found], float).T
        bounds = table.unscale(bounds, field, kind, row)
        values = columns.select(table.numeric, ()).numbers[part.records[record], field]
        low, high = rounded = _rounded(bounds)
        usual = np.where((low <= values) & (values <= high), bounds, rounded).T.tolist()
        depths = np.array(list(map(len, table.kinds)))[kind]
        depths[row < len(table)] = len(self._groups.by)
        names = self._groups.names
        for (reason, _, _), value, own, depth in zip(
            found, values.tolist(), usual, depths.tolist(), strict=True
        ):
            reason.value = None if math.isnan(value) else value
            reason.usual = reason.usual and own
            reason.given = [*names[:depth], *(reason.given or ())] or None


def _wildest_first(reasons: list[Reason], far: Sequence[float]) -> None:
    """Far out, fitted tails are guesses, and the common scale is the better guide to the cause."""
    wild = [at for at in range(len(reasons)) if far[at] > _WILD]
    shares, ranked = [reasons[at].share for at in wild], sorted(wild, key=lambda at: -far[at])
    for at, reason, share in zip(wild, [reasons[at] for at in ranked], shares, strict=True):
        reasons[at], reason.share = reason, share


def _rounded(bounds: Floats) -> Floats:
    """Low and high ends, to three digits of the distance between them."""
    width = np.maximum(bounds[1] - bounds[0], 1e-4 * np.abs(bounds[1]))
    digits = 2 - np.floor(np.log10(np.where(width > 0, width, 1))).astype(int)
    return np.array([list(map(round, side, digits.tolist())) for side in bounds.tolist()])
