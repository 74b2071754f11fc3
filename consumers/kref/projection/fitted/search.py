"""Searches for a view: freely the first time, and from then on moving no more than pays."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from kref.projection.fitted.sample import Sample
from kref.projection.fitted.views import View, coordinates
from kref.projection.references import lengths, rms_radius
from kref.records.columns import Floats

Penalty = Callable[[Floats], tuple[float, Floats]]
"""From coordinates to a cost, in units of quality, and its gradient."""

_FEWEST = 24
"""With fewer records than this there is nothing to learn beyond the principal axes."""

_PLENTY = 100
"""With this many records for each feature, a fit has no room to learn their noise."""

_STEPS = 60

_FIRST_STEP = 0.05
"""L-BFGS opens with a step of length 1. One that long lands in whichever valley chance picks, and
two fits to nearly the same records then draw different maps."""

_RIDGES = (0.3, 10.0, 300.0, 10_000.0)
"""Divided by the number of records: pulls back to the start, which stop a fit learning noise."""

_STIFF = 2.0
_LOOSER = (0.2, 0.02)
"""What a mean squared move of one radius costs in quality."""

_SHIFTS = (0.002, 0.0001)
"""What shifting a redrawn cloud by one radius costs in quality; it grows with the square. The lower
price is for a map that would otherwise be worse than PCA."""

_UNNOTICED = 0.02
"""A median move, in radii, that a viewer does not notice."""

_WORTH_MOVING = 0.03
"""The gain in quality for which a map that is no worse than PCA may visibly move."""

_NEGLIGIBLE = 0.002

_STANDARD_ERRORS = 2.5


def fit_freely(view: View, sample: Sample) -> Floats:
    """The best solution found from PCA, and never a worse one on this sample."""
    return _from_start(view, sample, _ridge(view, sample))


def redraw(view: View, sample: Sample, target: Floats) -> Floats:
    """A fit from scratch, turned to match `target` and centred near it."""
    ridge = _ridge(view, sample)
    return _bring_to(view, sample, _from_start(view, sample, ridge), ridge, target)


def refit(view: View, sample: Sample, start: Floats, target: Floats) -> Floats:
    """A solution that puts the sample near `target`, unless that is clearly a worse map.

    The tie to the old map is loosened step by step, and the map redrawn only as a last resort.
    """
    solution = _stay(view, sample, start, target)
    if len(sample) < _FEWEST:
        return solution
    trial = _Trial(view, sample)
    if trial.accepts(solution):
        return solution
    # Some of a free fit's lead may come from lying far away, and no refit would get that part.
    trial.bring_to(target)
    if trial.accepts(solution):
        return solution
    for stiffness in _LOOSER:
        solution = _optimise(view, sample, solution, _RIDGES[0], _movement(target, stiffness))
        if trial.accepts(solution):
            return solution
    return _bring_to(view, sample, _from_start(view, sample, trial.ridge), trial.ridge, target)


def follow(view: View, sample: Sample, start: Floats, target: Floats) -> Floats:
    """A solution free to take any shape, but in the same place as `target`."""
    return _optimise(view, sample, start, _RIDGES[0], _movement(target, _LOOSER[-1]))


class _Trial:
    """A free fit to half of the sample, judged on the other half.

    On its own records a fit always looks good, because it learns their noise too.
    """

    def __init__(self, view: View, sample: Sample) -> None:
        self._view = view
        self._seen, self._unseen = sample.halves()
        self._free = start = view.start(self._seen)
        self._flat = self._place(start)
        self.ridge: float | None = None
        """The weakest ridge under which the fit holds up against PCA, if there is one."""
        for ridge in _RIDGES:
            free = _optimise(view, self._seen, start, ridge)
            if _quality(view, free, self._unseen) >= self._unseen.pearson(self._flat) - _NEGLIGIBLE:
                self.ridge, self._free = ridge, free
                break

    def bring_to(self, target: Floats) -> None:
        """From now on, judge against the free fit as it would be if centred near `target`."""
        seen = target[:, : len(self._seen)]
        self._free = _bring_to(self._view, self._seen, self._free, self.ridge, seen)

    def accepts(self, solution: Floats) -> bool:
        """Whether a free fit would gain too little to be worth a visible move."""
        placed = self._place(solution)
        below_pca = self._lead(self._flat, placed) > 0
        margin = _NEGLIGIBLE if below_pca else _WORTH_MOVING
        return self._lead(self._place(self._free), placed) <= margin

    def _place(self, solution: Floats) -> Floats:
        return coordinates(self._view, solution, self._unseen)

    def _lead(self, first: Floats, second: Floats) -> float:
        """How far the first view is ahead in quality, less what could be chance."""
        gain, error = self._unseen.gain(first, second)
        return gain - _STANDARD_ERRORS * error


def _ridge(view: View, sample: Sample) -> float | None:
    """How hard to hold a free fit to PCA. With None, it is best not to leave PCA at all."""
    if len(sample) < _FEWEST:
        return None
    plenty = len(sample) >= _PLENTY * sample.points.shape[1]
    return _RIDGES[0] if plenty else _Trial(view, sample).ridge


def _from_start(view: View, sample: Sample, ridge: float | None) -> Floats:
    start = view.start(sample)
    if ridge is None:
        return start
    return max(
        (start, _optimise(view, sample, start, ridge)),
        key=lambda solution: _quality(view, solution, sample),
    )


def _bring_to(
    view: View, sample: Sample, solution: Floats, ridge: float | None, target: Floats
) -> Floats:
    """Turn a free fit to match `target`, carry it there, and mend what that did to its shape."""
    solution = view.recentre(view.line_up(solution, sample, target), sample, target)
    flat = _quality(view, view.start(sample), sample)
    for price in _SHIFTS:
        solution = _optimise(view, sample, solution, ridge or _RIDGES[-1], _shift(target, price))
        if _quality(view, solution, sample) >= flat - _NEGLIGIBLE:
            break
    return solution


def _quality(view: View, solution: Floats, sample: Sample) -> float:
    return sample.pearson(coordinates(view, solution, sample))


def _stay(view: View, sample: Sample, start: Floats, target: Floats) -> Floats:
    """The best solution within a move that goes unnoticed, or else as near to that as can be."""
    solution, stiffness = start, _STIFF
    for _ in range(3):
        solution = _optimise(view, sample, solution, _RIDGES[0], _movement(target, stiffness))
        moves = lengths((coordinates(view, solution, sample) - target).T)
        excess = float(np.median(moves)) / rms_radius(target.T) / _UNNOTICED
        if excess <= 1:
            break
        stiffness *= min(10, 1.5 * excess)
    return solution


def _movement(target: Floats, stiffness: float) -> Penalty:
    """Quadratic in small moves and linear in large ones, so that a few outliers cannot lead."""
    knee, radius = 0.1, rms_radius(target.T)
    weight = 2 * knee * stiffness / target.shape[1]

    def penalty(placed: Floats) -> tuple[float, Floats]:
        moves = (placed - target) / radius
        sizes = np.hypot(lengths(moves.T), knee)
        return weight * float((sizes - knee).sum()), moves * (weight / radius / sizes)

    return penalty


def _shift(target: Floats, price: float) -> Penalty:
    """Leaves the shape free, and charges only for moving the cloud as a whole."""
    centre = target.mean(axis=1, keepdims=True)

    def penalty(placed: Floats) -> tuple[float, Floats]:
        shift = placed.mean(axis=1, keepdims=True) - centre
        return price * float(np.vdot(shift, shift)), 2 * price * shift / placed.shape[1]

    return penalty


def _optimise(
    view: View, sample: Sample, start: Floats, ridge: float, penalty: Penalty | None = None
) -> Floats:
    anchored = penalty is not None
    initial = view.parameters(start, anchored)
    ridge /= len(sample)

    def loss(steps: Floats) -> tuple[float, Floats]:
        strayed = _FIRST_STEP * steps.reshape(initial.shape)
        placed, pullback = view.place(initial + strayed, sample, anchored)
        pearson, slope = sample.pearson_and_slope(placed)
        cost, push = penalty(placed) if penalty else (0.0, np.zeros_like(slope))
        # Only the parameters that belong to a feature are many enough to learn noise.
        strayed[:, sample.points.shape[1] :] = 0
        cost += ridge * float(np.vdot(strayed, strayed))
        return cost - pearson, _FIRST_STEP * (pullback(push - slope) + 2 * ridge * strayed).ravel()

    found = minimize(
        loss,
        np.zeros(initial.size),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _STEPS, "maxfun": 2 * _STEPS, "ftol": 1e-6, "gtol": 1e-6},
    )
    return view.solution(initial + _FIRST_STEP * found.x.reshape(initial.shape), anchored)
