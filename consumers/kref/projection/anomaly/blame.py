"""Which fields of a broken relation to blame, and which values would have kept it."""

from typing import NamedTuple

import numpy as np

from kref.projection.anomaly.relations import ON, Relations
from kref.projection.anomaly.values import Batch
from kref.records.columns import Floats, Indices, Mask

_USUAL = 4.6
"""The surprise at the edge of what is usual: one value in a hundred."""
_WRONG = 1.0
"""A field whose own finding weighs this much is wrong on its own."""


class Breaks(NamedTuple):
    """A column for each record that breaks a relation; matrices have a row for each term."""

    record: Indices
    relation: Indices
    excess: Floats
    field: Indices
    blame: Floats
    mends: Mask
    """Whether another value of this term is the remedy: not if a field is wrong on its own."""
    low: Floats
    high: Floats
    """The values of a term, on the common scale, between which the relation would have held."""


class Blamer:
    """Shares the blame for each record's worst relation between its terms."""

    def __init__(self, relations: Relations) -> None:
        self._relations = relations
        self._usual = np.stack(relations.tails.bounds(_USUAL))

    def breaks(self, batch: Batch, alone: Floats) -> Breaks:
        """`alone` is the weight of each field's own finding in each record."""
        relations = self._relations
        relation, record, excess = relations.findings(batch)
        field, weight = relations.fields[:, relation], relations.weights[:, relation]
        source = relations.sources[:, relation]
        inputs = np.where(weight == 0, 0, relations.inputs.read(batch)[source, record])
        error = self._usual[:, relation] - (weight * inputs).sum(axis=0)
        held = inputs + error[:, None] / np.where(weight == 0, 1, weight)
        least, greatest = relations.inputs.extents[:, source]
        low, high = held.min(axis=0).clip(least, greatest), held.max(axis=0).clip(least, greatest)
        # A number can be the wrong one if some usual value would mend the relation, and the
        # likelier the farther out it is; a category, if switching its term would help.
        nominal = relations.nominal[:, relation] > 0
        mends = np.where(nominal, np.where(inputs > 0, high < ON, low > 0), low < high)
        mends &= weight != 0
        suspicion = np.where(nominal, ON, 1 + np.abs(inputs)) * (mends | ~mends.any(axis=0))
        wrong = alone[field, record] * (weight != 0)
        explained = wrong.max(axis=0) > _WRONG
        blame = np.where(explained, wrong, np.abs(weight) * suspicion)
        return Breaks(record, relation, excess, field, blame, mends & ~explained, low, high)
