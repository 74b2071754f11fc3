"""Finds the anomalies in an unlabelled sample, so that they are not learnt as normal."""

import numpy as np

from kref.projection.anomaly.crowd import STEPS, Members, fit_crowd, oddness, soften
from kref.projection.anomaly.values import fit_values
from kref.records.columns import Columns, Indices, Mask

_MOST = 0.12
"""More records than this share are a part of normal traffic, however far out."""
_FENCE = 4.0
"""In gaps between the median distance and the 80th percentile."""
_FIELDS, _OUT = 3, 2.0
"""A suspect has this many numbers that are this far out on the common scale."""
_POPULATION = 0.03
"""A category can name a kind of traffic if it has this share of records."""
_FEWEST_RECORDS = 100


def find_suspects(columns: Columns, random: np.random.Generator) -> Mask:
    """The records that are far from the bulk in several fields at once.

    What is off in only a field or two is left to those fields' tails, which ignore strays and
    learn what recurs: one request in twenty may well miss the cache.
    """
    if len(columns) < _FEWEST_RECORDS:
        return np.zeros(len(columns), np.bool_)
    values = fit_values(columns)
    batch = values.lay_out(columns)
    out = np.abs(np.nan_to_num(batch.scaled))
    size = soften(out * STEPS).sum(axis=0) / STEPS
    for field, slots in zip(values.categories, batch.slots, strict=True):
        size += oddness(field.counts)[slots]
    bulk = batch.take(np.flatnonzero(size <= np.quantile(size, 1 - _MOST)))
    # Not whitened, since anomalies that resemble each other would be discounted as a factor.
    crowd = fit_crowd(values, bulk, random)
    distance = Members(values, crowd).distance(batch)
    median, high = np.quantile(distance, [0.5, 0.8])
    fence = _FENCE * max(high - median, 1)
    while np.mean(distance > median + fence) > _MOST:
        fence *= 1.5
    far: Mask = (distance > median + fence) & ((out > _OUT).sum(axis=0) >= _FIELDS)
    return far & ~_in_populations(batch.slots, far)


def _in_populations(slots: Indices, far: Mask) -> Mask:
    """A category with a quarter of its records far out is a kind of traffic, such as batch jobs."""
    named = np.zeros(len(far), np.bool_)
    for field in slots:
        counts = np.bincount(field)
        populations = (counts >= _POPULATION * len(far)) & (np.bincount(field, far) > counts / 4)
        named |= populations[field]
    return named
