"""The three kinds of check, and how they make one score."""

from collections.abc import Iterator, Mapping

import numpy as np

from kref.projection.anomaly.crowd import Members, fit_crowd
from kref.projection.anomaly.relations import Relations, fit_relations
from kref.projection.anomaly.values import Batch, Values, fit_values
from kref.projection.anomaly.whitening import fit_whitening
from kref.records.columns import Columns, Floats
from kref.schemas.baseline import Model


class Checks:
    """A model made ready for batches."""

    def __init__(self, model: Model, knee: float) -> None:
        self.values = Values(model.numbers, model.categories, model.records)
        self.relations = Relations(self.values, model.relations)
        self.members = Members(self.values, model.crowd)
        self._crowd, self._knee = model.crowd, knee

    def score(self, columns: Columns) -> Floats:
        """About −log of the share of normal records that are as strange."""
        return np.concatenate([np.empty(0), *map(self.score_batch, self.batches(columns))])

    def batches(self, columns: Columns) -> Iterator[Batch]:
        size = self.members.batch_size
        for start in range(0, len(columns), size):
            yield self.values.lay_out(columns.take(slice(start, start + size)))

    def isolation(self, distance: Floats) -> Floats:
        """The surprise of each record's distance from the crowd, taken to be logistic."""
        odds = (distance - self._crowd.median) / self._crowd.scale
        surprise: Floats = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        return surprise

    def weigh(self, excess: Floats) -> Floats:
        """What findings add to the score.

        Past the knee they have raised the alarm, and then count for less: a record that is odd in
        many ways should rank above one with a single wild value.
        """
        beyond = np.maximum(excess - self._knee, 0)
        weight: Floats = np.minimum(excess, self._knee) + np.log1p(beyond)
        return weight

    def score_batch(self, batch: Batch) -> Floats:
        # The checks often see the same thing, so neither they nor their findings are added up.
        worst = np.zeros(len(batch))
        for found in (self.values.findings(batch), self.relations.findings(batch)):
            np.maximum.at(worst, found.record, found.excess)
        isolation = self.isolation(self.members.distance(batch))
        return np.sqrt(isolation**2 + self.weigh(worst) ** 2)


def fit_model(
    columns: Columns, random: np.random.Generator, rates: Mapping[str, float] | None = None
) -> Model:
    """Learn from a sample in stream order."""
    values = fit_values(columns, rates)
    batch = values.lay_out(columns)
    relations = fit_relations(values, batch)
    crowd = fit_crowd(values, batch, random, fit_whitening(values, batch.numbers))
    return Model(len(columns), values.numbers, values.categories, relations, crowd)
