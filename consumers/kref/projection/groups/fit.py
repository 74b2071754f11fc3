"""Fits a frame's groups to a sample, and to what the stream has shown since the last frame."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from kref.projection.groups.history import Learnt
from kref.projection.groups.keys import combine, group_keys
from kref.projection.groups.presence import (
    MOST_SHAPES,
    cluster_shapes,
    decided_fields,
    distinct_rows,
    sums_by,
)
from kref.projection.groups.shape import ShapeFitter
from kref.records.columns import MISSING, Columns, Indices
from kref.schemas.groups import GroupField, Groups, Key

MOST_ENTITIES = 20_000
MOST_SCALES = 400_000
"""A scale is one number of one group. Groups past either limit share their kind's."""

_NEVER = 0.001
"""A field is closed if no more than this share of records had a value that no other had."""


def fit_groups(
    columns: Columns,
    by: Sequence[GroupField],
    learnt: Learnt,
    optional: Collection[str] = (),
) -> tuple[Groups, list[Columns]]:
    """The groups, without baselines; and for each shape, the scaled records to fit one to.

    Whether a record has the `optional` fields says nothing of its shape.
    """
    groups = Groups(by=list(by))
    kinds, entities = group_keys(columns, groups.kinds), group_keys(columns, groups.entities)
    shapes = _shapes(columns, groups, optional)
    if not by and not shapes.any():
        return groups, []
    weights = np.ones(len(columns))
    weights[list(learnt.extra)] = 1e-9
    fitters = []
    for shape in np.argsort(-np.bincount(shapes, weights), kind="stable").tolist():
        rows = np.flatnonzero(shapes == shape)
        keys = [
            (kinds.keys[kind], entities.keys[entity])
            for kind, entity in zip(
                kinds.rows[rows].tolist(), entities.rows[rows].tolist(), strict=True
            )
        ]
        fitters.append(
            (rows, ShapeFitter(columns.take(rows), groups, keys, learnt.histories, optional))
        )
    members, left_over = _admit([fitter for _, fitter in fitters])
    fitted = [fitter.fit(members, weights[rows] / weights.sum()) for rows, fitter in fitters]
    groups = replace(
        groups,
        shapes=[shape for shape, _ in fitted],
        members=list(members),
        left_over=left_over,
        closed=_closed(columns, groups),
    )
    return groups, [scaled for _, scaled in fitted]


def _shapes(columns: Columns, groups: Groups, optional: Collection[str]) -> Indices:
    """Kinds share a shape unless they decide which fields a record has."""
    present = ~columns.absent()
    if present.all():
        return np.zeros(len(columns), np.intp)
    unmarked = {*groups.kinds, *optional}
    fields = [name not in unmarked for name in columns.numeric + columns.nominal]
    present = present[:, fields]
    labels = np.zeros(len(columns), np.intp)
    for codes in columns.select((), groups.kinds).codes.T:
        if (decided := decided_fields(present, codes, labels)).any():
            finer = combine(labels, codes)
            # A kind that was seen once has fields that no other record could confirm.
            alone = ~present[np.bincount(finer)[finer] > 1].any(axis=0)
            usual = 2 * sums_by(finer, present[:, decided | alone]) > np.bincount(finer)[:, None]
            labels = combine(labels, distinct_rows(usual)[1][finer])
    unnamed = cluster_shapes(present)
    if decided_fields(present, unnamed, labels).any():
        labels = combine(labels, unnamed)
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    shapes: Indices = np.minimum(ranks, MOST_SHAPES - 1)[labels]
    return shapes


def _admit(fitters: Sequence[ShapeFitter]) -> tuple[dict[Key, int], int]:
    """Within the limits, keep the entities that are active, and of those the best known."""
    scales: Counter[Key] = Counter()
    claims: dict[Key, tuple[bool, float]] = {}
    for fitter in fitters:
        width = max(len(fitter.numeric), 1)
        for (_, entity), claim in zip(fitter.groups, fitter.claims(), strict=True):
            scales[entity] += width
            claims[entity] = max(claims.get(entity, claim), claim)
    ranked = sorted(claims, key=claims.__getitem__, reverse=True)
    fitting = int((np.cumsum([scales[entity] for entity in ranked]) <= MOST_SCALES).sum())
    room = min(max(fitting, 1), MOST_ENTITIES)
    kept = sorted(ranked[:room], key=repr)
    return {entity: at for at, entity in enumerate(kept)}, sum(claims[e][0] for e in ranked[room:])


def _closed(columns: Columns, groups: Groups) -> dict[str, list[str]]:
    closed = {}
    for name, codes, values in zip(
        columns.nominal, columns.codes.T, columns.categories, strict=True
    ):
        counts = np.bincount(codes[codes != MISSING], minlength=len(values))
        # One more, since a small sample may lack strays by luck.
        if name not in groups.entities and (counts == 1).sum() + 0.4 <= _NEVER * counts.sum():
            closed[name] = sorted(compress(values, counts))
    return closed
