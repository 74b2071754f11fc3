"""The records and pairs of records that a view is fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kref.projection.features import blocks
from kref.projection.references import lengths, rms_radius
from kref.projection.shuffle import Keys
from kref.records.columns import Floats, Indices, Mask
from kref.schemas.frame import Distance

_PAIRS = 32_000
_VALUES = 2_000_000
"""Caps on the work in one step of a fit."""

_FAR_OUT = 0.3
"""How far beyond a bound a feature is when its value is about two spans beyond it."""


@dataclass(frozen=True)
class Cloud:
    """Shuffled records, centred and of RMS radius 1, so that one tolerance suits all data."""

    points: Floats
    rows: Indices
    varying: Mask
    """Which records and which features the points are."""
    centre: Floats
    radius: float

    @classmethod
    def of(cls, features: Floats, keys: Keys, distance: Distance) -> "Cloud | None":
        """None if the records are all the same."""
        # Manhattan distance has no matrix product to speed it up.
        most = _VALUES // features.shape[1] // (8 if distance == "manhattan" else 1)
        rows = keys.argsort()[: max(250, most)]
        points = _mask_isolated(features[rows])
        varying = np.ptp(points, axis=0) > 1e-9
        if not varying.any():
            return None
        points = points.compress(varying, axis=1)
        centre, radius = points.mean(axis=0), rms_radius(points)
        return cls((points - centre) / radius, rows, varying, centre, radius)


def _mask_isolated(features: Floats) -> Floats:
    """Impute each feature's few values that are far out of bounds: they would steer the fit."""
    few = 1 + len(features) // 500
    masked = features.copy()
    for column in np.flatnonzero((abs(features - 0.5) > 0.5 + _FAR_OUT).any(axis=0)):
        values = masked[:, column]
        if len(values) > 2 * few:
            low, high = np.sort(values)[[few, -1 - few]]
            isolated = (values < min(low, 0) - _FAR_OUT) | (values > max(high, 1) + _FAR_OUT)
            values[isolated] = values[~isolated].mean()
    return masked


class Sample:
    """Points in random order, each paired with the few that follow it.

    A view's coordinates have a row for each of its dimensions and a column for each point.
    """

    def __init__(self, points: Floats, distance: Distance) -> None:
        self.points = points
        self.distance: Distance = distance
        count = len(points)
        steps = np.arange(1, max(1, min((count - 1) // 2, _PAIRS // count)) + 1)
        self._partners: Indices = (np.arange(count) + steps[:, None]) % count
        apart = np.empty(self._partners.shape)
        for rows in blocks(*points.shape):
            for step, partners in enumerate(self._partners):
                apart[step, rows] = lengths(points[rows] - points[partners[rows]], distance)
        self._wanted = _standardise(apart)[0]

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def squares(self) -> Floats:
        """Each record's squared distance from the centre."""
        return lengths(self.points) ** 2

    @cached_property
    def _narrowed(self) -> NDArray[np.floating]:
        # On wide records a fit's time goes into reading this matrix, and 7 digits are enough.
        return self.points.astype(np.float32) if self.points.shape[1] > 100 else self.points

    def along(self, directions: Floats) -> Floats:
        """Each point's component along each direction."""
        return np.array(directions.astype(self._narrowed.dtype) @ self._narrowed.T, np.float64)

    def weighted(self, weights: Floats) -> Floats:
        """The sum of the points under each row of weights."""
        return np.array(weights.astype(self._narrowed.dtype) @ self._narrowed, np.float64)

    def halves(self) -> tuple["Sample", "Sample"]:
        """Two samples with no point in common."""
        first, second = np.array_split(self.points, 2)
        return Sample(first, self.distance), Sample(second, self.distance)

    def pearson(self, coordinates: Floats) -> float:
        """The kRef paper's quality, on these pairs."""
        return float(np.vdot(_standardise(self._gaps(coordinates)[1])[0], self._wanted))

    def gain(self, first: Floats, second: Floats) -> tuple[float, float]:
        """How much higher the first view's quality is, and the standard error of that."""
        influence = self._influence(first) - self._influence(second)
        return self.pearson(first) - self.pearson(second), float(np.linalg.norm(influence))

    def _influence(self, coordinates: Floats) -> Floats:
        """What each point adds to the quality: pairs share points, so they are not independent."""
        shown, wanted = _standardise(self._gaps(coordinates)[1])[0], self._wanted
        by_pair = shown * wanted - np.vdot(shown, wanted) * (shown**2 + wanted**2) / 2
        as_partner = np.bincount(self._partners.ravel(), by_pair.ravel(), len(self))
        return np.asarray(by_pair.sum(axis=0) + as_partner)

    def pearson_and_slope(self, coordinates: Floats) -> tuple[float, Floats]:
        """The quality, and its gradient with respect to the coordinates."""
        differences, shown = self._gaps(coordinates)
        standard, size = _standardise(shown)
        pearson = float(np.vdot(standard, self._wanted))
        pull = (self._wanted - standard * pearson) / size
        if self.distance == "manhattan":
            differences = np.sign(differences) * pull
        else:
            differences *= pull / shown
        slope = differences.sum(axis=1)
        for row, moves in zip(slope, differences, strict=True):
            row -= np.bincount(self._partners.ravel(), moves.ravel(), len(row))
        return pearson, slope

    def _gaps(self, coordinates: Floats) -> tuple[Floats, Floats]:
        differences = coordinates.take(self._partners, axis=1)
        np.subtract(coordinates[:, None], differences, out=differences)
        if self.distance == "manhattan":
            return differences, abs(differences).sum(axis=0)
        return differences, np.sqrt(np.einsum("kij,kij->ij", differences, differences) + 1e-18)


def _standardise(values: Floats) -> tuple[Floats, float]:
    """Centred and of length 1, with the length that they had."""
    centred = values - values.mean()
    size = max(float(np.linalg.norm(centred)), 1e-6)
    return centred / size, size
