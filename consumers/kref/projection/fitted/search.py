"""Searches for the weights under which a view keeps distances best, moving no more than pays.

A view is its inputs times its weights. Both views are fitted by stress majorisation within the
span of the inputs (Webb, 1995), with momentum.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from kref.projection.fitted.sample import Pairs, Sample
from kref.projection.principal import principal_axes
from kref.projection.references import median_move, rms_radius
from kref.records.columns import Floats
from kref.schemas.frame import Distance

_STEPS, _MOMENTUM = 20, 0.85
_RIDGE = 1e-3
"""Directions of the inputs with a smaller share of the variance are hardly used."""
_FEWEST = 24
"""With fewer records than this there is nothing to learn beyond the principal axes."""
_JUDGES = 500
"""The most records that a refit holds back, to tell a gain from noise that it has learnt."""
_NEGLIGIBLE, _STANDARD_ERRORS = 0.002, 2.0
_UNNOTICED, _FOLLOWABLE = 0.015, 0.13
"""Median moves at a refit, in radii: one that goes unseen, and one that the eye can follow."""
_WORTH_MOVING, _WORTH_REDRAWING = 0.03, 0.1
"""The gains in quality for which a view moves visibly, and for which it is given up."""


class Search:
    """`inputs` has a row for each of the sample's points, and starts with their features.

    Weights change along the sample's principal axes, along `also`, and on any further inputs.
    """

    def __init__(self, sample: Sample, inputs: Floats, also: Floats, distance: Distance) -> None:
        self.inputs, self._sample = inputs, sample
        self._distance: Distance = distance
        directions = np.column_stack([sample.axes, also])
        width, count = directions.shape
        self._span = np.zeros((inputs.shape[1], count + inputs.shape[1] - width))
        self._span[:width, :count] = directions
        self._span[width:, count:] = np.eye(inputs.shape[1] - width)
        self._basis = basis = np.hstack([sample.points @ directions, inputs[:, width:]])
        ridge = _RIDGE * len(basis) * max(sample.radius**2, 1e-8) * np.eye(basis.shape[1])
        self._inverse = np.linalg.inv(basis.T @ basis + ridge)

    def nearest(self, weights: Floats, target: Floats) -> Floats:
        """The weights, changed so as to put the points nearest to `target`."""
        return np.asarray(weights + self._span @ self._regress(target - self.inputs @ weights))

    def afresh(self, dimensions: int, target: Floats | None) -> Floats:
        """The best weights, turned to match `target`. Of two as good, the one that grew from it."""
        axes = self._sample.axes[:, :dimensions]
        weights = np.zeros((self.inputs.shape[1], dimensions))
        weights[: len(axes), : axes.shape[1]] = axes
        if len(self._sample) >= _FEWEST:
            pairs = Pairs(self._sample.points, self._distance)
            found = [weights, self._settle(weights, pairs)]
            scores = [pairs.pearson(self.inputs @ each) for each in found]
            if target is not None:
                start = (target - target.mean(axis=0)) * self._sample.radius / rms_radius(target)
                found.append(self._settle(self.nearest(0 * weights, start), pairs))
                scores.append(pairs.pearson(self.inputs @ found[-1]) + _NEGLIGIBLE / 2)
            weights = found[int(np.argmax(scores))]
        if target is None:
            return weights
        left, _, right = np.linalg.svd((self.inputs @ weights).T @ (target - target.mean(axis=0)))
        return np.asarray(weights @ left @ right)

    def stay(self, start: Floats, target: Floats, reshaped: bool) -> Floats | None:
        """Weights that keep the points near `target`, unless all such are clearly a worse map."""
        points, held = self._sample.points, min(len(self._sample) // 4, _JUDGES)
        if held < _FEWEST:
            return None
        judges = Pairs(points, self._distance, slice(held), 20 * _JUDGES)

        def quality(weights: Floats) -> float:
            return judges.pearson(self.inputs[:held] @ weights)

        # PCA must not have seen the judges either.
        axes = self._sample.axes
        flat = axes @ principal_axes(points[held:] @ axes, start.shape[1])
        floor = judges.pearson(points[:held] @ flat) - _NEGLIGIBLE
        path, best = [start], quality(start)
        for weights in self._descend(start, Pairs(points, self._distance, slice(held, None))):
            if (reached := quality(weights)) < best + _NEGLIGIBLE / 20:
                break
            path, best = [*path, weights], reached
        chance = _STANDARD_ERRORS * (1 - best**2) / np.sqrt(held)
        good = max(best - _WORTH_MOVING, floor) - chance
        if quality(weights := self.within(path, target, _UNNOTICED)) >= good:
            return weights
        weights = self.within(path, target, _FOLLOWABLE)
        # A stream that drifts brings more refits, and each one mends a little more.
        enough = good if reshaped else max(best, floor) - _WORTH_REDRAWING - chance
        return weights if quality(weights) >= enough else None

    def within(self, path: list[Floats], target: Floats, move: float) -> Floats:
        """The farthest along the path that leaves the median point so near to `target`."""
        before = median_move(target, self.inputs @ path[0])
        for last, weights in pairwise(path):
            if (after := median_move(target, self.inputs @ weights)) > move:
                share = max(move - before, 0) / max(after - before, 1e-9)
                return last + share * (weights - last)
            before = after
        return path[-1]

    def _settle(self, start: Floats, pairs: Pairs) -> Floats:
        *_, last = self._descend(start, pairs)
        return last

    def _descend(self, start: Floats, pairs: Pairs) -> Iterator[Floats]:
        placed = self.inputs @ start
        change = speed = np.zeros((self._basis.shape[1], start.shape[1]))
        for _ in range(_STEPS):
            ahead = placed + self._basis @ (change + _MOMENTUM * speed)
            speed = _MOMENTUM * speed + self._regress(pairs.pull(ahead))
            change = change + speed
            yield start + self._span @ change

    def _regress(self, moves: Floats) -> Floats:
        return np.asarray(self._inverse @ (self._basis.T @ moves))
