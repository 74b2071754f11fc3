"""Applies a frame to batches of records: the hot path."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kref.projection.anomaly import Scorer
from kref.projection.groups.scorer import GroupScorer
from kref.projection.groups.tables import Grouped, Grouper, with_scaled
from kref.projection.placer import Placement, Placer, Sorter
from kref.records.columns import Columns, Floats, Indices, Mask
from kref.schemas.frame import Frame, NumericField
from kref.schemas.point import Reason

_RISE = 0.75
"""From this share of the threshold on, a record starts to rise."""


class Projection(NamedTuple):
    """Where records land and how strange they are, a row for each."""

    features: Floats
    kref: Floats
    hov3: Floats
    score: Floats
    anomaly: Mask
    mapped: Columns
    """The columns as the map read them."""
    grouped: Grouped | None
    unmatched: Mask
    """Whether a record may be of a kind that the frame lacks."""
    cluster: Indices
    """0 for none, which is an anomaly's too: it may lie by a cluster that it is unlike."""


class Projector:
    """A frame made ready for batches. It takes the frame's fields from any columns by name."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._place, self._sort = Placer(frame), Sorter(frame.clusters)
        self._fields = frame.numeric, frame.nominal
        self.grouper = Grouper(frame.groups) if frame.groups.shapes else None

    @cached_property
    def _group_scorer(self) -> GroupScorer:
        return GroupScorer(self.frame.groups, self.frame.baseline)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.frame.baseline)

    def place(self, columns: Columns) -> Placement:
        """Both views, without the score, and so with no record raised."""
        return self._place(self._mapped(columns))

    def lift(self, kref: Floats, score: Floats) -> Floats:
        """Placed points, with anomalies above the cloud and those that nearly are part way up."""
        mix, baseline = self.frame.mix, self.frame.baseline
        if not (mix and baseline.calibrated):
            return kref
        rows = np.flatnonzero(score > _RISE * baseline.threshold)
        ratio, lifted = score[rows] / max(baseline.threshold, 1e-9), kref.copy()
        short = np.maximum(mix.height - kref[rows, 2], 0)
        part = 0.5 * ((ratio - _RISE) / (1 - _RISE)) ** 2
        lifted[rows, 2] += np.where(ratio > 1, short + np.log(ratio), part * short)
        return lifted

    def project(self, columns: Columns) -> Projection:
        """Both views and the score."""
        columns = columns.select(*self._fields)
        grouped = self.grouper(columns) if self.grouper else None
        mapped = self._mapped(columns, grouped)
        placed = self._place(mapped)
        if grouped:
            score, unmatched = self._group_scorer.score(columns, grouped), grouped.unmatched
        else:
            score = self._scorer.score(columns, placed.kref)
            odd, unmatched = np.flatnonzero(self._scorer.flag(score)), ~columns.occupied()
            score[unmatched] = 0
            unmatched[odd] = columns.take(odd).absent().mean(axis=1) >= 0.5
        features, kref, hov3 = placed
        views, flags = (features, self.lift(kref, score), hov3), self._scorer.flag(score)
        cluster = self._sort(kref) * ~flags
        return Projection(*views, score, flags, mapped, grouped, unmatched, cluster)

    def explain(self, columns: Columns) -> list[list[Reason]]:
        """For each record, the fields that make it strange, strongest first."""
        if self.grouper:
            columns = columns.select(*self._fields)
            return self._group_scorer.explain(columns, self.grouper(columns))
        return self._scorer.explain(columns)

    def out_of_bounds(self, columns: Columns) -> dict[str, float]:
        """By field, the share of records beyond the bounds or in a category that is not listed."""
        columns = self._mapped(columns)
        numbers = iter(columns.numbers.T)
        categories = zip(columns.codes.T, columns.categories, strict=True)
        shares = {}
        for field in self.frame.fields:
            if isinstance(field, NumericField):
                values = next(numbers)
                outside = (values < field.low) | (values > field.high)
            else:
                codes, names = next(categories)
                # The last entry serves the code of a missing value, which is -1.
                unlisted = np.array([*(name not in field.categories for name in names), False])
                outside = unlisted[codes]
            shares[field.name] = int(outside.sum()) / max(1, len(columns))
        return shares

    def _mapped(self, columns: Columns, grouped: Grouped | None = None) -> Columns:
        columns = columns.select(*self._fields)
        if self.grouper and (scaled := self.frame.scaled):
            return with_scaled(columns, (grouped or self.grouper(columns)).parts, scaled)
        return columns
