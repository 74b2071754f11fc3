"""Baselines for tests of scores."""

import msgspec
import numpy as np

from kref.projection.anomaly import Scorer, fit_baseline
from kref.records.columns import Columns
from kref.schemas.settings import Settings


def numeric(numbers):
    """Columns f00, f01 and so on."""
    names = tuple(f"f{at:02}" for at in range(numbers.shape[1]))
    return Columns(names, numbers, (), np.empty((len(numbers), 0), np.intp), ())


class Fitted:
    """A baseline, after a trip through JSON, that takes Columns or flat records."""

    def __init__(self, sample, **options):
        if not isinstance(sample, Columns):
            self._kinds = {
                name: "nominal" if isinstance(value, str) else "numeric"
                for record in sample
                for name, value in record.items()
            }
        fitted = fit_baseline(self._columns(sample), Settings(**options), seed=0)
        self.baseline = msgspec.json.decode(msgspec.json.encode(fitted), type=type(fitted))
        self._scorer = Scorer(self.baseline)

    def score(self, records):
        return self._scorer.score(self._columns(records), None)

    def flags(self, records):
        return self._scorer.flag(self.score(records))

    def why(self, records):
        return self._scorer.explain(self._columns(records))

    def _columns(self, records):
        return records if isinstance(records, Columns) else Columns.of(records, self._kinds)
