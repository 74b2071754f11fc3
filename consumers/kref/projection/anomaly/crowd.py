"""Whole records: how far one is from the records that are most like it.

The distance is Manhattan, after a whitening, with diminishing weight for any one field. It is
averaged as if to the nearest member of every small subsample of the crowd: a small subsample seldom
holds an anomaly, so anomalies that resemble each other still stand out.

Values are rounded to levels. That makes a field's distances to all members one row of a table, and
their sum integer arithmetic, which is fast and comes out the same in any batch.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import iadd

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kref.projection.anomaly.values import Batch, Values
from kref.projection.anomaly.whitening import Whitener
from kref.records.columns import Floats, Indices
from kref.schemas.baseline import Crowd, Whitening

STEPS = 16
"""Levels in one unit of distance."""

_MEMBERS = 128
_SUBSAMPLE = 1 / 8
_NEAREST = 32
"""Farther members are all but never the nearest of a subsample."""
_LAST_LEVEL = 127
_FIELD_LIMIT = 10
"""One field's distance tends to this many units, however far apart the values are."""
_EDGE, _EDGE_SURPRISE = 0.1, 8
"""Without a whitening, a value adds this much for each nat of its own surprise, up to a limit."""
_BLOCK = 128
"""The distances of this many fields add up within 16 bits."""
_GATHERED = 1024
"""Rows of a table that are gathered at a time, at least: a short batch takes several fields."""
_CELLS, _FEWEST_RECORDS = 50_000, 256
"""Batches of about this many values stay in the processor's cache."""
_FAR = 0.98


class Members:
    """A crowd's members, ready to be measured against. Distances are in levels."""

    def __init__(self, values: Values, crowd: Crowd) -> None:
        levels, slots = crowd.levels, crowd.slots
        self._whiten = Whitener(values, crowd.whitening) if crowd.whitening else None
        edge = 0 if crowd.whitening else _EDGE
        self._low = np.array([min(members) for members in levels])[:, None]
        self._high = np.array([max(members) for members in levels])[:, None]
        tables = [_gaps(values, field, members, edge) for field, members in enumerate(levels)]
        tables += map(_mismatches, (field.counts for field in values.categories), slots)
        blocks = [tables[first : first + _BLOCK] for first in range(0, len(tables), _BLOCK)]
        self._tables = [np.vstack(block) for block in blocks]
        starts = [np.cumsum([0, *map(len, block[:-1])]) for block in blocks]
        self._starts = np.concatenate(starts).astype(np.int32)[:, None]
        self._starts[: len(levels)] -= self._low.astype(np.int32)
        weights = (1 - _SUBSAMPLE) ** np.arange(min(tables[0].shape[1], _NEAREST))
        self._weights = weights / weights.sum()
        self.batch_size = max(_CELLS // len(tables), _FEWEST_RECORDS)

    def distance(self, batch: Batch) -> Floats:
        """Each record's expected distance to the nearest member of a subsample."""
        distance = np.empty(len(batch))
        for start in range(0, len(batch), self.batch_size):
            rows, beyond = self._locate(batch.take(some := slice(start, start + self.batch_size)))
            distances = self._to_members(rows)
            distances.sort(axis=1)
            distance[some] = self._expected(distances[:, :_NEAREST], beyond)
        return distance

    def distance_by_field(self, batch: Batch) -> tuple[Floats, Floats]:
        """The same, and each field's part of it, estimated from a few of the nearest members."""
        rows, beyond = self._locate(batch)
        ranked = self._to_members(rows)
        members = ranked.shape[1]
        bits = (members - 1).bit_length()
        ranked <<= bits  # With each member's number below its distance, one sort gives both.
        ranked |= np.arange(members, dtype=np.int32)
        ranked.sort(axis=1)
        distances, starts = ranked[:, :_NEAREST] >> bits, rows.astype(np.intp) * members
        nearest = (ranked[:, : _NEAREST // 2 : 4] & (2**bits - 1)).T.astype(np.intp, order="C")
        blocks = zip(range(0, len(rows), _BLOCK), self._tables, strict=True)
        sums = (
            sum(t.take(starts[at : at + _BLOCK] + each) for each in nearest) for at, t in blocks
        )
        parts = np.vstack(list(sums)) / len(nearest)
        parts[: len(beyond)] += beyond
        return self._expected(distances, beyond), parts

    def _expected(self, nearest: NDArray[np.int32], beyond: Floats) -> Floats:
        distance: Floats = nearest @ self._weights + beyond.sum(axis=0)
        return distance

    def _locate(self, batch: Batch) -> tuple[NDArray[np.int32], Floats]:
        """Each value's row in its table, and how far each number is past those of all members."""
        exact = _places(batch, self._whiten)
        exact *= STEPS
        inside = np.minimum(np.maximum(exact, self._low), self._high)
        exact -= inside
        rows = np.empty((len(self._starts), len(batch)), np.int32)
        rows[: len(inside)] = np.rint(inside, out=inside)
        rows[len(inside) :] = batch.slots
        rows += self._starts
        return rows, soften(np.abs(exact, out=exact))

    def _to_members(self, rows: NDArray[np.int32]) -> NDArray[np.int32]:
        """In 32 bits, which numpy sorts ten times as fast as 16, unless it has AVX-512."""
        step, sums = max(_GATHERED // rows.shape[1], 1), []
        for first, table in zip(range(0, len(rows), _BLOCK), self._tables, strict=True):
            block = rows[first : first + _BLOCK]
            total = table.take(block[:step], axis=0)
            for at in range(step, len(block), step):
                more = table.take(block[at : at + step], axis=0)
                total[: len(more)] += more
            sums += [total[0] if step == 1 else total.sum(axis=0, dtype=np.int16)]
        distances: NDArray[np.int32] = reduce(iadd, sums[1:], sums[0].astype(np.int32))
        return distances


def fit_crowd(
    values: Values, batch: Batch, random: np.random.Generator, whitening: Whitening | None = None
) -> Crowd:
    """Choose members from all parts of the sample, and learn how far the rest are from them."""
    scaled = _places(batch, Whitener(values, whitening) if whitening else None)
    places = np.vstack([scaled, np.minimum(batch.slots, 3)]).T.astype(np.float32, order="C")
    size = max(min(_MEMBERS, len(batch) // 2), 1)
    chosen = _stratified(places, np.arange(len(batch)), size, random)
    levels = np.rint(scaled[:, chosen] * STEPS).clip(-_LAST_LEVEL, _LAST_LEVEL).astype(int).tolist()
    slots = batch.slots[:, chosen].tolist()
    crowd = Crowd(levels, slots, 0, 1, whitening)
    distance = Members(values, crowd).distance(batch)
    others = np.delete(distance, chosen) if len(batch) > 1 else distance
    median, far = np.quantile(others, [0.5, _FAR]).tolist()
    scale = max((far - median) / math.log(_FAR / (1 - _FAR)), 1.0)
    return replace(crowd, median=median, scale=scale)


def _places(batch: Batch, whiten: Whitener | None) -> Floats:
    return whiten(batch.numbers) if whiten else np.nan_to_num(batch.scaled)


def soften(distance: Floats) -> Floats:
    """What one field's distance in levels adds to the whole."""
    limit = _FIELD_LIMIT * STEPS
    return limit - limit**2 / (distance + limit)


def oddness(counts: list[int]) -> Floats:
    """Each slot on the common scale: the z of a Gaussian value as rare beside the commonest."""
    odd: Floats = np.sqrt(2 * np.log((max(counts) + 0.5) / (np.array(counts) + 0.5)))
    return odd


def _gaps(values: Values, field: int, members: Sequence[int], weight: float) -> NDArray[np.int16]:
    """The distance from each level, within the members' range, to each member's."""
    levels = np.arange(min(members), max(members) + 1)
    gaps = soften(np.arange(len(levels), dtype=float)).take(np.abs(levels[:, None] - members))
    if weight:
        surprise = values.surprise(np.full(len(levels), field), levels / STEPS)
        gaps += weight * STEPS * np.minimum(surprise, _EDGE_SURPRISE)[:, None]
    return np.asarray(np.rint(gaps), np.int16)


def _mismatches(counts: list[int], members: Sequence[int]) -> NDArray[np.int16]:
    """The distance from each slot to each member's: none if equal, and more if either is rare."""
    odd = oddness(counts)
    apart = 1 + 0.75 * (odd[:, None] + odd[list(members)])
    differ = np.arange(len(counts))[:, None] != members
    return np.rint(soften(apart * differ * STEPS)).astype(np.int16)


def _stratified(
    places: NDArray[np.float32], records: Indices, size: int, random: np.random.Generator
) -> list[int]:
    """One record from each of `size` equal parts, cut across the lines between random pairs."""
    if size == 1:
        return [int(records[random.integers(len(records))])]
    here = places.take(records, axis=0)
    one, other = here[random.integers(len(records), size=2)]
    ordered = records[np.argsort(here @ (one - other), kind="stable")]
    half = size // 2
    cut = len(records) * half // size
    return [
        *_stratified(places, ordered[:cut], half, random),
        *_stratified(places, ordered[cut:], size - half, random),
    ]
