"""The search for a change's cause: the smallest slices of the records that explain it.

This is an expectation-based Poisson scan. A slice's evidence is the log-likelihood ratio of "its
leaves changed together" against "nothing changed". It pays for the choices made in naming it, so
a further field is added only where it explains more than chance would.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kref.records.columns import MISSING, Floats, Indices, Mask

_FIELDS = 3
_BEAM = 8
"""How many of the best slices of each size are narrowed by one more field."""
_MINOR = 0.1
"""A further slice that explains less than this beside the better ones is a distraction."""
_LEAST_EXPECTED = 0.01
"""What has never been seen is unlikely, and not impossible."""
_MEDIAN_LOSS = 0.2275
"""The median log-likelihood ratio of a Poisson count at its true mean: half a χ² of one degree."""


class Slice(NamedTuple):
    """The leaves that have given values in a few fields."""

    codes: dict[int, int]
    """The value's code for each field's position."""
    leaves: Mask
    observed: float
    expected: float
    evidence: float
    """In nats. Like the counts, it leaves out the leaves that a better slice has explained."""


def find_slices(
    codes: Indices,
    observed: Floats,
    expected: Floats,
    totals: Floats | None = None,
    *,
    most: int = 3,
) -> list[Slice]:
    """The slices that explain a rise or a fall, the best first; none if it is everywhere.

    `codes` has a row for each leaf and a column for each field; MISSING belongs to no slice. For a
    rate, `observed` and `expected` count failures, and `totals` all records.
    """
    if not len(codes):
        return []
    rise = bool(observed.sum() >= expected.sum())
    scan = _Scan(codes, observed, np.maximum(expected, _LEAST_EXPECTED), totals, rise)
    left = np.ones(len(codes), np.bool_)
    found: list[Slice] = []
    worth = 0.0
    while len(found) < most and (candidates := scan.search(left)):
        price = scan.dispersion(max(candidates, key=lambda each: each.evidence), left)
        best = max(candidates, key=lambda each: each.evidence - price * each.choices)
        gain = best.evidence - price * (best.choices + 1)
        if gain <= _MINOR * worth:
            break
        worth += gain
        leaves = scan.leaves(best.codes)
        counts = (float(each[leaves & left].sum()) for each in (observed, expected))
        found.append(Slice(best.codes, leaves, next(counts), next(counts), best.evidence))
        left &= ~leaves
    everywhere = scan.evidence(np.arange(len(codes)), np.zeros(len(codes), np.intp))[0]
    return found if worth > everywhere else []


class _Candidate(NamedTuple):
    codes: dict[int, int]
    evidence: float
    choices: float
    """The logarithm of the number of slices that could have been named in its place."""


@dataclass(frozen=True)
class _Scan:
    codes: Indices
    observed: Floats
    expected: Floats
    totals: Floats | None
    rise: bool

    def leaves(self, codes: dict[int, int]) -> Mask:
        return np.asarray((self.codes[:, list(codes)] == list(codes.values())).all(axis=1))

    def search(self, left: Mask) -> list[_Candidate]:
        """A beam search, whose cost is linear in the numbers of leaves and of fields."""
        beam, candidates = [_Candidate({}, 0.0, 0.0)], []
        for _ in range(_FIELDS):
            narrower = [each for wider in beam for each in self._narrow(wider, left)]
            narrower.sort(key=lambda each: -each.choices)
            distinct = {frozenset(each.codes.items()): each for each in narrower}
            beam = sorted(distinct.values(), key=lambda each: -each.evidence)[:_BEAM]
            candidates += beam
        return candidates

    def evidence(self, rows: Indices, part: Indices) -> Floats:
        """For each part of these leaves, the evidence that it moved the way that the whole did."""
        observed, before = self.observed[rows], _deviance(self.observed[rows], self.expected[rows])
        gains = [
            np.bincount(part, before - _deviance(observed, m)) for m in self._means(rows, part)
        ]
        moved = (np.bincount(part, observed - self.expected[rows]) > 0) == self.rise
        evidence: Floats = np.max(gains, axis=0) * moved
        return evidence

    def dispersion(self, best: _Candidate, left: Mask) -> float:
        """How many times more than Poisson counts the leaves vary, once `best` is allowed for."""
        rows = np.flatnonzero(self.leaves(best.codes) & left)
        fits = (_deviance(self.observed[rows], m) for m in self._means(rows, np.zeros_like(rows)))
        losses = _deviance(self.observed, self.expected)
        losses[rows] = min(fits, key=np.sum)
        # Large leaves vary most beyond chance, and they are what a slice's evidence rests on.
        middle = np.quantile(losses, 0.5, weights=self.expected * left, method="inverted_cdf")
        return max(float(middle) / _MEDIAN_LOSS, 1.0)

    def _narrow(self, wider: _Candidate, left: Mask) -> Iterator[_Candidate]:
        inside = np.flatnonzero(self.leaves(wider.codes) & left)
        for field, column in enumerate(self.codes[inside].T):
            values, part = np.unique(column, return_inverse=True)
            if len(values) > 1:
                evidence = self.evidence(inside, part) * (values != MISSING)
                choices = wider.choices + math.log(len(values) * self.codes.shape[1])
                for at in np.argsort(-evidence, kind="stable")[:_BEAM]:
                    if evidence[at] > 0:
                        codes = wider.codes | {field: int(values[at])}
                        yield _Candidate(codes, float(evidence[at]), choices)

    def _means(self, rows: Indices, part: Indices) -> Iterator[Floats]:
        """The leaves' means after each part has changed, in each of the ways that it may have.

        A fault may multiply what was there. Or it may fail a share of all records, and then it
        adds as much to a leaf that seldom failed as to one that often did.
        """
        expected = self.expected[rows]
        now, before = np.bincount(part, self.observed[rows]), np.bincount(part, expected)
        yield expected * (now / before)[part]
        if self.totals is not None and self.rise:
            totals = self.totals[rows]
            share = np.maximum(now - before, 0) / np.maximum(np.bincount(part, totals), 1)
            yield expected + totals * share[part]


def _deviance(observed: Floats, expected: Floats) -> Floats:
    """Half the Poisson deviance of each count."""
    with np.errstate(divide="ignore", invalid="ignore"):
        surprise = np.where(observed > 0, observed * np.log(observed / expected), 0)
    return surprise - observed + expected
