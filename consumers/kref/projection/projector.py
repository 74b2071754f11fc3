"""Applies a frame to batches of records: the hot path."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kref.projection.anomaly import Scorer
from kref.projection.features import Normaliser
from kref.projection.groups.scorer import GroupScorer
from kref.projection.groups.tables import Grouped, Grouper, with_scaled
from kref.projection.references import distances
from kref.records.columns import Columns, Floats, Mask
from kref.schemas.frame import Frame, NumericField
from kref.schemas.point import Reason


class Placement(NamedTuple):
    """Where records land, a row for each."""

    features: Floats
    kref: Floats
    hov3: Floats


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


class Projector:
    """A frame made ready for batches. It takes the frame's fields from any columns by name."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._normalise = Normaliser(frame.fields)
        self._references = np.array(frame.references)
        self._axes = np.array(frame.axes)
        self._fields = frame.numeric, frame.nominal
        self.grouper = Grouper(frame.groups) if frame.groups.shapes else None

    @cached_property
    def _group_scorer(self) -> GroupScorer:
        return GroupScorer(self.frame.groups, self.frame.baseline)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.frame.baseline)

    def place(self, columns: Columns) -> Placement:
        """Both views, without the score."""
        return self._place(self._mapped(columns))

    def _place(self, columns: Columns) -> Placement:
        features = self._normalise(columns)
        kref = distances(features, self._references, self.frame.distance)
        return Placement(features, kref, features @ self._axes)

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
        return Projection(*placed, score, self._scorer.flag(score), mapped, grouped, unmatched)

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
