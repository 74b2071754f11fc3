"""Each view as a smooth function of its parameters, with the gradient that a fit needs.

A solution is a matrix with a row for each dimension of the view: its reference points, or the x
and y components of its axes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from kref.projection.fitted.sample import Sample
from kref.projection.principal import principal_axes
from kref.projection.references import lengths
from kref.records.columns import Floats

Pullback = Callable[[Floats], Floats]
"""From a gradient with respect to the coordinates to one with respect to the parameters."""

FAR = 50.0
"""A reference point this many radii away acts as a flat projection, as in PCA."""

_NEAR = 0.05


class View(ABC):
    """`anchored` parameters keep track of where the cloud lies, not only of its shape."""

    @abstractmethod
    def start(self, sample: Sample) -> Floats:
        """The nearest thing to PCA."""

    @abstractmethod
    def parameters(self, solution: Floats, anchored: bool) -> Floats:
        """The numbers to optimise."""

    @abstractmethod
    def solution(self, parameters: Floats, anchored: bool) -> Floats:
        """The inverse of `parameters`."""

    @abstractmethod
    def place(self, parameters: Floats, sample: Sample, anchored: bool) -> tuple[Floats, Pullback]:
        """The sample's coordinates. Unless anchored, they may be shifted or mirrored."""

    @abstractmethod
    def line_up(self, solution: Floats, sample: Sample, target: Floats) -> Floats:
        """Of the solutions that draw the same shape, the one that lies most like the target."""

    def recentre(self, solution: Floats, sample: Sample, target: Floats) -> Floats:
        """A solution of much the same shape, centred nearer the target if the view allows it."""
        return solution


def coordinates(view: View, solution: Floats, sample: Sample) -> Floats:
    """Where a solution puts the sample."""
    return view.place(view.parameters(solution, True), sample, True)[0]


@dataclass(frozen=True)
class StarView(View):
    """HOV³: linear in the features."""

    centre: Floats
    """The cloud's centre as seen from the features' own origin, which the axes start from."""

    def start(self, sample: Sample) -> Floats:
        axes = principal_axes(sample.points, 2).T
        return np.vstack([axes, np.zeros((2 - len(axes), axes.shape[1]))])

    def parameters(self, solution: Floats, anchored: bool) -> Floats:
        return solution

    def solution(self, parameters: Floats, anchored: bool) -> Floats:
        return parameters

    def place(self, parameters: Floats, sample: Sample, anchored: bool) -> tuple[Floats, Pullback]:
        placed = sample.along(parameters) + (parameters @ self.centre)[:, None]
        return placed, lambda slope: sample.weighted(slope) + np.outer(slope.sum(1), self.centre)

    def line_up(self, solution: Floats, sample: Sample, target: Floats) -> Floats:
        left, _, right = np.linalg.svd(_covariance(target, coordinates(self, solution, sample)))
        return np.asarray(left @ right @ solution)


@dataclass(frozen=True)
class _ReferenceView(View):
    count: int

    def directions(self, sample: Sample) -> Floats:
        """The principal axes, a row each, or an even fan over them if there are too few."""
        axes = principal_axes(sample.points, self.count).T
        if len(axes) == self.count:
            return axes
        # Sampled sines and cosines are a tight frame: they stretch no direction more than another.
        order = np.arange(len(axes)) + 1 - len(axes) % 2
        phases = 2 * np.pi * np.outer(np.arange(self.count), (order + 1) // 2) / self.count
        fan = np.where(order == 0, np.sqrt(0.5), np.cos(phases - np.pi / 2 * (order % 2)))
        return np.asarray(fan / lengths(fan)[:, None] @ axes)

    def line_up(self, solution: Floats, sample: Sample, target: Floats) -> Floats:
        """The order of the reference points that matches the target best and does not mirror it."""
        agreement = _covariance(target, coordinates(self, solution, sample))
        order = linear_sum_assignment(agreement, maximize=True)[1]
        matched = agreement[:, order]
        strengths = np.linalg.svd(matched, compute_uv=False)
        # A cloud that is flat in some direction has no handedness to keep.
        if strengths[-1] > 1e-3 * strengths[0] and np.linalg.slogdet(matched)[0] < 0:
            loss = np.diag(matched)[:, None] + np.diag(matched) - matched - matched.T
            np.fill_diagonal(loss, np.inf)
            swap = list(np.unravel_index(loss.argmin(), loss.shape))
            order[swap] = order[swap[::-1]]
        return np.asarray(solution[order])


@dataclass(frozen=True)
class EuclideanView(_ReferenceView):
    """kRef, with each reference point as a direction and, in the last column, a reach.

    Anchored, the reach is the point's distance from the centre. Otherwise it is the inverse, the
    curvature: 0 is a flat projection, and the search can pass through it to the opposite side.
    """

    farthest: float = FAR

    def start(self, sample: Sample) -> Floats:
        return self.directions(sample) * self._farthest()[:, None]

    def parameters(self, solution: Floats, anchored: bool) -> Floats:
        solution = np.where(solution.any(axis=1, keepdims=True), solution, _NEAR)
        reach = lengths(solution)[:, None]
        return np.hstack([solution / reach, reach if anchored else 1 / reach])

    def solution(self, parameters: Floats, anchored: bool) -> Floats:
        reach = parameters[:, -1]
        if not anchored:
            reach = np.copysign(1 / np.maximum(abs(reach), 1 / self._farthest()), reach)
        return np.asarray(parameters[:, :-1] * (reach / lengths(parameters[:, :-1]))[:, None])

    def place(self, parameters: Floats, sample: Sample, anchored: bool) -> tuple[Floats, Pullback]:
        size, reach = lengths(parameters[:, :-1])[:, None], parameters[:, -1:]
        directions = parameters[:, :-1] / size
        along, squares = sample.along(directions), sample.squares
        if anchored:
            placed = np.sqrt(np.maximum(squares - 2 * reach * along + reach**2, 1e-18))
            by_along, by_reach = -reach / placed, (reach - along) / placed
        else:
            # (distance − 1 / curvature), in a form that stays finite at curvature 0.
            rise = reach * squares - 2 * along
            ratio = np.sqrt(np.maximum(1 + reach * rise, 1e-18))
            placed = rise / (ratio + 1)
            by_along, by_reach = -1 / ratio, (squares - placed**2) / (2 * ratio)

        def pullback(slope: Floats) -> Floats:
            turn = sample.weighted(slope * by_along)
            turn -= directions * (turn * directions).sum(axis=1, keepdims=True)
            return np.hstack([turn / size, (slope * by_reach).sum(axis=1, keepdims=True)])

        return placed, pullback

    def recentre(self, solution: Floats, sample: Sample, target: Floats) -> Floats:
        """Slide each reference point along its line to the centre."""
        # The mean squared distance from a point is its reach squared plus the cloud's own.
        reach = np.sqrt(np.maximum((target**2).mean(axis=1) - sample.squares.mean(), _NEAR**2))
        return np.asarray(self.parameters(solution, True)[:, :-1] * reach[:, None])

    def _farthest(self) -> Floats:
        """A little different for each point, so that two in one direction do not coincide."""
        return np.asarray(self.farthest - np.arange(self.count) / self.count)


class ManhattanView(_ReferenceView):
    """kRef under Manhattan distance, where a point outside the cloud is as good as any farther."""

    def start(self, sample: Sample) -> Floats:
        directions = self.directions(sample)
        spread = sample.points.std(axis=0)
        apart = 1 + np.arange(self.count)[:, None] / (10 * self.count)
        directions *= np.sqrt(directions.shape[1]) * spread * apart
        return directions * 2

    def parameters(self, solution: Floats, anchored: bool) -> Floats:
        return solution

    def solution(self, parameters: Floats, anchored: bool) -> Floats:
        return parameters

    def place(self, parameters: Floats, sample: Sample, anchored: bool) -> tuple[Floats, Pullback]:
        placed = np.array([lengths(sample.points - point, "manhattan") for point in parameters])

        def pullback(slope: Floats) -> Floats:
            pairs = zip(slope, parameters, strict=True)
            return np.array([row @ np.sign(point - sample.points) for row, point in pairs])

        return placed, pullback


def _covariance(first: Floats, second: Floats) -> Floats:
    return np.asarray((first - first.mean(axis=1, keepdims=True)) @ second.T)
