"""Shapes of record: which fields come together, and how far a grouping explains that."""

import numpy as np

from kref.projection.groups.keys import combine
from kref.records.columns import Floats, Indices, Mask

MOST_SHAPES = 256
_EXPLAINED = 0.8
"""A grouping decides whether a field is present if it explains this much of the variance."""
_SEVERAL = 3
_FEW_GROUPS = 4


def sums_by(labels: Indices, values: Floats | Mask, groups: int = 0) -> Floats:
    """Add up the rows of a matrix that have the same label."""
    groups, width = max(groups, labels.max(initial=-1) + 1), values.shape[1]
    if 0 < groups <= _FEW_GROUPS:
        some = (values.compress(labels == label, axis=0) for label in range(groups))
        return np.array([rows.sum(axis=0) for rows in some], float)
    cells = (labels[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), groups * width).reshape(groups, width).astype(float)


def decided_fields(present: Mask, labels: Indices, within: Indices | None = None) -> Mask:
    """The fields whose presence `labels` decide, inside the groups `within`.

    None, unless they are several or make up most of how records differ: one optional field that
    goes with a category does not make a kind of record.
    """
    within = np.zeros_like(labels) if within is None else within
    labels = combine(within, labels)
    # A record that is alone in its group would agree with itself whatever it held.
    rows = np.bincount(labels)[labels] > 1
    before, after = (_variance(present[rows], groups[rows]) for groups in (within, labels))
    decided: Mask = after < (1 - _EXPLAINED) * before
    enough = decided.sum() >= _SEVERAL or 2 * before[decided].sum() > before.sum()
    decided &= enough and 2 * rows.sum() >= len(rows)
    return decided


def cluster_shapes(present: Mask) -> Indices:
    """Label records by their fields alone, for kinds that no field names.

    Two shapes each have two fields that the other lacks, or none in common. Anything less is one
    kind with optional fields. All get 0 if shapes do not explain which fields are present.
    """
    same = np.zeros(len(present), np.intp)
    varying = present[:, ~present.all(axis=0)]
    if varying.shape[1] < 2:
        return same
    patterns, pattern_of, counts = distinct_rows(varying)
    shape_of, shapes = np.zeros(len(patterns), np.intp), patterns[:0]
    for at in np.argsort(-counts, kind="stable").tolist():
        shared = (shapes & patterns[at]).sum(axis=1)
        apart = np.minimum(shapes.sum(axis=1), patterns[at].sum()) - shared
        alike = apart < np.where((shared > 0) | (varying.shape != present.shape), 2, 1)
        if alike.any():
            shape_of[at] = np.where(alike, shared, -1).argmax()
        elif len(shapes) == MOST_SHAPES:
            return same
        else:
            shape_of[at], shapes = len(shapes), np.vstack([shapes, patterns[at]])
    labels = shape_of[pattern_of]
    return labels if decided_fields(varying, labels).any() else same


def distinct_rows(matrix: Mask) -> tuple[Mask, Indices, Indices]:
    """The distinct rows, which of them each row is, and how often each occurs."""
    packed = np.packbits(np.c_[matrix, np.ones(len(matrix), np.bool_)], axis=1)
    rows = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, first, inverse, counts = np.unique(rows, True, True, True)
    return matrix[first], inverse, counts


def _variance(present: Mask, labels: Indices) -> Floats:
    """Of each field's presence, within groups."""
    sizes = np.bincount(labels)
    counts = sums_by(labels, present)
    squares = (counts * (1 - counts / np.maximum(sizes, 1)[:, None])).sum(axis=0)
    variance: Floats = squares / max(len(labels) - np.count_nonzero(sizes), 1)
    return variance
