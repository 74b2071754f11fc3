"""The records and pairs of records that a view is fitted to."""

from functools import cached_property

import numpy as np

from kref.projection.columns import Floats, Indices
from kref.projection.features import blocks
from kref.projection.references import lengths
from kref.schemas.frame import Distance

_PAIRS = 32_000


class Sample:
    """Records in random order, each paired with the few that follow it.

    Inside a fit, lengths are in RMS radii of the cloud and the origin is its centre, so one set of
    tolerances suits all data. A view's coordinates have a row for each dimension.
    """

    def __init__(self, points: Floats, distance: Distance) -> None:
        self.points = points
        self.distance: Distance = distance
        count = len(points)
        steps = np.arange(1, max(1, min((count - 1) // 2, _PAIRS // count)) + 1)
        self._partners: Indices = (np.arange(count) + steps[:, None]) % count
        self.apart = np.empty(self._partners.shape)
        for rows in blocks(*points.shape):
            for step, partners in enumerate(self._partners):
                self.apart[step, rows] = lengths(points[rows] - points[partners[rows]], distance)
        centred = self.apart - self.apart.mean()
        self._wanted = centred / max(float(np.linalg.norm(centred)), 1e-9)

    @cached_property
    def squares(self) -> Floats:
        """Each record's squared distance from the centre."""
        return lengths(self.points) ** 2

    def shown(self, coordinates: Floats) -> Floats:
        """How far apart each pair is in a view."""
        return self._gaps(coordinates)[1]

    def pearson(self, coordinates: Floats) -> float:
        """The kRef paper's quality, on these pairs."""
        return self.pearson_and_slope(coordinates)[0]

    def pearson_and_slope(self, coordinates: Floats) -> tuple[float, Floats]:
        """The quality, and its gradient with respect to the coordinates."""
        differences, shown = self._gaps(coordinates)
        centred = shown - shown.mean()
        size = max(float(np.linalg.norm(centred)), 1e-9)
        pearson = float(np.vdot(centred, self._wanted)) / size
        pull = (self._wanted - centred * (pearson / size)) / size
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
