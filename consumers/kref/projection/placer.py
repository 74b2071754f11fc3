"""Puts records on the map. It knows nothing of how they are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kref.projection.features import Normaliser, blocks
from kref.projection.references import Ruler
from kref.records.columns import Columns, Floats, Indices
from kref.schemas.frame import Chart, Cluster


class Placement(NamedTuple):
    """Where records land, a row for each."""

    features: Floats
    kref: Floats
    hov3: Floats


class Placer:
    """A chart made ready for batches."""

    def __init__(self, chart: Chart) -> None:
        self.normalise = Normaliser(chart.fields)
        self._axes, mix = np.array(chart.axes), chart.mix
        self._dimensions, self._width = chart.dimensions, len(chart.references)
        self._measure = Ruler(np.array(chart.references), chart.distance, exact=not mix)
        self._mix = mix and (np.array(mix.linear), np.array(mix.weights), np.array(mix.offset))

    def __call__(self, columns: Columns) -> Placement:
        features = self.normalise(columns)
        kref = np.empty((len(features), self._dimensions))
        for rows in blocks(len(features), self._width):
            kref[rows] = self.kref(features[rows])
        return Placement(features, kref, self.hov3(features))

    def kref(self, features: Floats) -> Floats:
        """Of one record's features, or of a row for each."""
        if not self._mix:
            return self._measure(features)
        linear, weights, offset = self._mix
        placed: Floats = self._measure(features).dot(weights) + features.dot(linear) + offset
        return placed

    def hov3(self, features: Floats) -> Floats:
        return np.asarray(features @ self._axes)


class Sorter:
    """Gives each kRef point the id of its cluster, or 0."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        owners = [cluster for cluster in clusters for _ in cluster.cells]
        cells = [cell for cluster in clusters for cell in cluster.cells]
        self._cells = Ruler(np.array(cells)) if cells else None
        self._ids = np.array([cluster.id for cluster in owners], np.intp)
        self._reaches = np.array([cluster.reach for cluster in owners])

    def __call__(self, kref: Floats) -> Indices:
        if self._cells is None:
            return np.zeros(len(kref), np.intp)
        cell, away = self._cells.nearest(kref)
        return np.where(away <= self._reaches[cell], self._ids[cell], 0)
