"""The records and pairs of records that a view is fitted to."""

import math
from functools import cached_property

import numpy as np

from kref.projection.principal import principal_axes
from kref.projection.references import lengths, rms_radius
from kref.projection.shuffle import Keys, row_keys
from kref.records.columns import Floats, Indices
from kref.schemas.frame import Distance

_PAIRS = 32_000
_VALUES = 500_000
"""Caps on the work in a fit."""
_AXES, _RECORDS_AN_AXIS = (16, 32), 16
"""A view draws on only so many principal axes, which leaves it little room to learn noise."""
_FAR_OUT = 0.3
"""How far beyond a bound a feature is when its value is about two spans beyond it."""


class Pairs:
    """Some rows of points that are in random order, each paired with the few that follow it."""

    def __init__(
        self, points: Floats, distance: Distance, rows: slice = slice(None), most: int = _PAIRS
    ) -> None:
        self.rows = rows
        # A fit's time goes into passes over the pairs, and 7 digits are enough.
        points = (points[rows] - points[0]).astype(np.float32)
        count = len(points)
        self._steps = max(1, min((count - 1) // 2, most // count))
        twice, steps = np.vstack([points, points]), range(1, self._steps + 1)
        apart = np.array([lengths(points - twice[at : at + count], distance) for at in steps])
        self._wanted = _standardise(apart)[0]

    def pearson(self, placed: Floats) -> float:
        """The kRef paper's quality, of a view with a row for each point."""
        return float(np.vdot(_standardise(self._gaps(placed)[1])[0], self._wanted))

    def pull(self, placed: Floats) -> Floats:
        """The move that would best mend each point's distances, if all others stayed.

        It is along the quality's gradient, and as long as a step of stress majorisation.
        """
        differences, shown = self._gaps(placed)
        standard, size = _standardise(shown)
        pearson = float(np.vdot(standard, self._wanted))
        axes, steps, count = differences.shape
        # With a column less in each row, each step's moves lie under the partners that they pull.
        moves = np.zeros((axes, steps, count + steps), np.float32)
        own = moves[..., :count]
        np.multiply(differences, (self._wanted - standard * pearson) * size / shown, out=own)
        skewed = moves.reshape(axes, -1)[:, :-steps].reshape(axes, steps, -1).sum(axis=1)
        total = own.sum(axis=1)
        total[:, 1:] -= skewed[:, : count - 1]
        total[:, :steps] -= skewed[:, count - 1 :]
        pull = np.zeros_like(placed)
        pull[self.rows] = total.T / (2 * steps)
        return pull

    def _gaps(self, placed: Floats) -> tuple[Floats, Floats]:
        coordinates = (placed[self.rows] - placed[0]).T.astype(np.float32, order="C")
        around = np.concatenate([coordinates[:, 1:], coordinates[:, : self._steps]], axis=1)
        shape, (row, item) = (len(around), self._steps, coordinates.shape[1]), around.strides
        differences = coordinates[:, None] - np.ndarray(
            shape, np.float32, around, 0, (row, item, item)
        )
        return differences, np.sqrt(np.einsum("kij,kij->ij", differences, differences) + 1e-24)


class Sample:
    """Features in random order. `keys` give the order; by default they are the rows' hashes."""

    def __init__(self, features: Floats, keys: Keys | None = None) -> None:
        order = (row_keys(features) if keys is None else keys).argsort()
        self.rows: Indices = order[: max(1000, _VALUES // features.shape[1])]
        self.points = _mask_isolated(features[self.rows])
        self.centre: Floats = self.points.mean(axis=0)
        self.radius = rms_radius(self.points)
        self.varied = self.radius > 1e-9

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def axes(self) -> Floats:
        """The leading principal axes along which the points vary, a column each."""
        axes = principal_axes(self.points, int(np.clip(len(self) // _RECORDS_AN_AXIS, *_AXES)))
        return np.asarray(axes[:, (self.points @ axes).std(axis=0) > 1e-6 * self.radius])


def _mask_isolated(features: Floats) -> Floats:
    """Impute each feature's few values that are far out of bounds: they would steer the fit."""
    few = 1 + len(features) // 500
    for column in np.flatnonzero((abs(features - 0.5) > 0.5 + _FAR_OUT).any(axis=0)):
        values = features[:, column]
        if len(values) > 2 * few:
            low, high = np.sort(values)[[few, -1 - few]]
            isolated = (values < min(low, 0) - _FAR_OUT) | (values > max(high, 1) + _FAR_OUT)
            values[isolated] = values[~isolated].mean()
    return features


def _standardise(values: Floats) -> tuple[Floats, float]:
    """Centred and of length 1, with the length that they had."""
    centred = values - (mean := np.add.reduce(values, None) / values.size)
    size = max(math.sqrt(np.vdot(centred, centred)), 1e-4 * float(mean), 1e-30)
    return centred / size, size
