"""Scores records against a baseline."""

from functools import cached_property

import numpy as np

from kref.projection.anomaly.checks import Checks
from kref.projection.anomaly.reasons import Explainer
from kref.records.columns import Columns, Floats, Mask
from kref.schemas.baseline import Baseline
from kref.schemas.point import Reason


class Scorer:
    """A record's score and reasons depend on it and the baseline alone."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._fields = Checks(baseline.fields, baseline.knee)
        self._point = baseline.point and Checks(baseline.point, baseline.knee)

    def score(self, columns: Columns, kref: Floats) -> Floats:
        """How strange each record is. About one normal record in e^s scores above s."""
        if self._point:
            return self._point.score(point_columns(kref))
        return self._fields.score(columns)

    def flag(self, score: Floats) -> Mask:
        """Which scores are anomalies: none until the baseline is calibrated."""
        return (score > self._baseline.threshold) & self._baseline.calibrated

    def explain(self, columns: Columns) -> list[list[Reason]]:
        """For each record, the few fields that add most to its strangeness, the most first."""
        return self._explainer.explain(columns)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._fields)


def point_columns(kref: Floats) -> Columns:
    """kRef coordinates as if they were the records' fields."""
    names = tuple(map(str, range(kref.shape[1])))
    return Columns(names, kref, (), np.empty((len(kref), 0), np.intp), ())
