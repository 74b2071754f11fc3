"""Relations between fields: each is predicted from a few others, where that works well.

A few terms, and not a full covariance, keep the cost linear in the number of fields and let a
reason name the fields concerned. Common categories take part as terms that are on or off.
"""

import math

import numpy as np

from kref.projection.anomaly.tails import TailTable, brief, fit_tails
from kref.projection.anomaly.values import Batch, Findings, Values
from kref.records.columns import Floats, Indices
from kref.schemas.baseline import Relation, Term

ON = 2.0
"""A category's term on the common scale, which gives an even split a variance of 1."""

_PARTNERS = 4
_COMMON = 0.05
"""A field takes part if it moves, and a category if it occurs, in this share of records."""
_MOST_CATEGORIES = 256
_FEWEST_RECORDS = 50
_SEARCHED_RECORDS = 2000
_BROKEN = 0.03
"""The share of records that a relation is not fitted to: those that fit it worst."""
_UNEXPLAINED = 0.4
"""A relation may leave at most this much of a field's variance."""
_RESOLUTION = 0.05
"""No relation is taken to be more exact than this, on the common scale."""
_TOLERANCE = 8.0
_WEIGHT = 0.5
"""A relation is an approximation, so its surprise is trusted later and less than a field's."""

Source = tuple[int, int | None]
"""A term's field and category."""


class Inputs:
    """Reads what relations are made of. The numeric sources must come first."""

    def __init__(self, values: Values, sources: list[Source]) -> None:
        self._numeric = np.array([f for f, category in sources if category is None], np.intp)
        nominal = [(f - len(values.numbers), c) for f, c in sources if c is not None]
        self._nominal, self._category = np.array(nominal, np.intp).reshape(-1, 2).T
        least = _COMMON * values.records
        common = [sum(count >= least for count in f.counts[:-2]) for f in values.categories]
        self._common = np.array(common, np.intp)[self._nominal, None]
        extent = values.scale(np.array([field.extent for field in values.numbers]).reshape(-1, 2))
        self._low, self._high = extent[self._numeric, :1], extent[self._numeric, 1:]
        on = np.ones((len(nominal), 1))
        self.extents = np.vstack([extent[self._numeric], on * [0, ON]]).T
        """The least and the greatest that each source can be."""

    def read(self, batch: Batch) -> Floats:
        """A row for each source."""
        # How far a value is beyond its usual range is its own field's business.
        numbers = batch.scaled[self._numeric]
        np.minimum(np.maximum(numbers, self._low, out=numbers), self._high, out=numbers)
        if not len(self._nominal):
            return numbers
        # Nothing was learnt about rare categories, so they count as missing.
        slots = batch.slots[self._nominal]
        terms = ON * (slots == self._category[:, None])
        np.copyto(terms, np.nan, where=slots >= self._common)
        return np.vstack([numbers, terms])


class Relations:
    """Finds the records that break a relation. A missing value breaks none."""

    def __init__(self, values: Values, relations: list[Relation]) -> None:
        self.relations = relations
        terms = [term for relation in relations for term in relation.terms]
        sources = sorted({(t.field, t.category) for t in terms}, key=lambda s: (s[0], s[1] or 0))
        position = {source: at for at, source in enumerate(sources)}
        self.inputs = Inputs(values, sources)
        self.tails = TailTable([relation.residual for relation in relations])
        longest = max((len(each.terms) for each in relations), default=1)
        table = np.zeros((4, longest, len(relations)))
        for at, relation in enumerate(relations):
            for place, term in enumerate(relation.terms):
                source = position[term.field, term.category]
                table[:, place, at] = term.field, source, term.category is not None, term.weight
            table[1, len(relation.terms) :, at] = table[1, 0, at]
        self.fields, self.sources, self.nominal = table[:3].astype(np.intp)
        self.weights = table[3]
        """Each has a row for each term. A short relation repeats its first source, weightless."""
        self._tolerance = math.log(max(len(relations), 1)) + _TOLERANCE
        self._low, self._high = (side[:, None] for side in self.tails.bounds(self._tolerance))

    def findings(self, batch: Batch) -> Findings:
        """The worst for each record that has any: one wrong value breaks several relations."""
        if not self.relations:
            return Findings(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
        inputs = self.inputs.read(batch)
        residuals = np.zeros((len(self.relations), len(batch)))
        for sources, weights in zip(self.sources, self.weights[:, :, None], strict=True):
            terms = inputs.take(sources, axis=0)
            terms *= weights
            residuals += terms
        broken = np.flatnonzero((residuals < self._low) | (residuals > self._high))
        relation, record = np.divmod(broken, len(batch))
        surprise = self.tails.surprise(relation, residuals[relation, record])
        worst = np.zeros(len(batch))
        np.maximum.at(worst, record, surprise)
        tied = np.flatnonzero(surprise == worst[record])
        kept = tied[np.unique(record[tied], return_index=True)[1]]
        excess = _WEIGHT * np.maximum(surprise[kept] - self._tolerance, 0)
        return Findings(relation[kept], record[kept], excess)


def fit_relations(values: Values, batch: Batch) -> list[Relation]:
    """Search a sample in stream order for relations."""
    sources = _candidates(values, batch)
    if len(sources) < 2 or len(batch) < _FEWEST_RECORDS:
        return []
    inputs = Inputs(values, sources).read(batch)
    searched = np.nan_to_num(inputs[:, :: math.ceil(len(batch) / _SEARCHED_RECORDS)])
    searched -= searched.mean(axis=1, keepdims=True)
    covariance = searched @ searched.T / searched.shape[1]
    fields = np.array([field for field, _ in sources])
    relations: dict[frozenset[int], Relation] = {}
    for target in range(len(sources)):
        rows = [target, *_partners(covariance, target, fields, searched.shape[1])]
        new = len(rows) > 1 and frozenset(rows) not in relations
        if new and (weights := _regress(inputs[rows])):
            terms = [Term(*sources[row], w) for row, w in zip(rows, weights, strict=True)]
            residual = fit_tails(np.array(weights) @ inputs[rows], _RESOLUTION)
            relations[frozenset(rows)] = Relation(terms, residual)
    return list(relations.values())


def _candidates(values: Values, batch: Batch) -> list[Source]:
    moving = (np.abs(batch.scaled) > 0).mean(axis=1) >= _COMMON
    evenest = sorted(
        (abs(count / len(batch) - 0.5), at, category)
        for at, field in enumerate(values.categories, len(values.numbers))
        for category, count in enumerate(field.counts[:-2])
        if _COMMON <= count / len(batch) <= 1 - _COMMON
    )
    nominal = sorted((at, category) for _, at, category in evenest[:_MOST_CATEGORIES])
    return [*((at, None) for at in np.flatnonzero(moving).tolist()), *nominal]


def _partners(covariance: Floats, target: int, fields: Indices, records: int) -> list[int]:
    """Forward selection: add the term that explains most of what is left, while that is much."""
    shared, left = covariance[target].copy(), covariance.diagonal().copy()
    least = max(0.1, 25 / records)
    partners: list[int] = []
    directions: list[Floats] = []
    while len(partners) < _PARTNERS and left[target] > 1e-4:
        usable = (fields != fields[target]) & (left > 1e-3)
        gain = usable * shared**2 / np.maximum(left, 1e-3)
        best = int(gain.argmax())
        if gain[best] < least * left[target]:
            break
        direction = covariance[best] - sum(known * known[best] for known in directions)
        direction /= math.sqrt(left[best])
        shared -= direction * direction[target]
        left -= direction**2
        partners.append(best)
        directions.append(direction)
    return partners


def _regress(inputs: Floats) -> list[float] | None:
    """Weights that cancel the first row with the others; None if they leave much of it."""
    gaps = np.isnan(np.add.reduce(inputs))
    complete = inputs.compress(~gaps, axis=1) if gaps.any() else inputs
    if complete.shape[1] < _FEWEST_RECORDS:
        return None
    kept, ridge = complete, 1e-6 * np.eye(len(inputs) - 1)
    weights, last = np.ones(len(inputs)), int(complete.shape[1] * (1 - _BROKEN))
    for rounds_left in 2, 1, 0:
        mean = np.add.reduce(kept, axis=1) / kept.shape[1]
        centred = kept - mean[:, None]
        covariance = centred @ centred.T / (kept.shape[1] - 1)
        weights[1:] = -np.linalg.solve(covariance[1:, 1:] + ridge, covariance[0, 1:])
        if rounds_left:
            error = np.abs(weights @ complete - weights @ mean)
            kept = complete.compress(error <= np.partition(error, last)[last], axis=1)
    if weights @ covariance @ weights >= _UNEXPLAINED * covariance[0, 0]:
        return None
    return [brief(weight) for weight in weights]
