"""Scoring records against a baseline."""

import numpy as np

from kref.projection.columns import Columns, Floats, Mask
from kref.schemas.baseline import Baseline
from kref.schemas.point import Reason


class Scorer:
    """A baseline made ready for batches."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    def score(self, columns: Columns, kref: Floats) -> Floats:
        """How strange each record is."""
        score: Floats = self._deviations(columns).max(axis=1, initial=0)
        return score

    def flag(self, score: Floats) -> Mask:
        """Which scores are anomalies."""
        return (score > self.baseline.threshold) & self.baseline.calibrated

    def explain(self, columns: Columns) -> list[list[Reason]]:
        """For each record, the few fields that matter most."""
        b = self.baseline
        if not b.numeric:
            return [[] for _ in range(len(columns))]
        values = columns.select(b.numeric, b.nominal).values()
        return [
            [Reason(b.numeric[at], row[at], [b.centre[at] + k * b.spread[at] for k in (-2, 2)], 1)]
            for row, at in zip(values, self._deviations(columns).argmax(axis=1), strict=True)
        ]

    def _deviations(self, columns: Columns) -> Floats:
        b = self.baseline
        numbers = columns.select(b.numeric, b.nominal).numbers
        return np.nan_to_num(np.abs(numbers - b.centre) / np.array(b.spread))
