"""From columns of coordinates to one `Point` a record."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain, compress, repeat
from typing import Any

import numpy as np

from kref.projection.columns import Columns
from kref.projection.projector import Projection
from kref.schemas.frame import Frame
from kref.schemas.point import Point, Reason

# Far finer than the promised millionth of the cloud's radius, and half as long as a full float.
_DECIMALS = 8
_SCORE_DECIMALS = 6


def make_points(
    frame: Frame,
    ids: Sequence[str],
    times: Sequence[int | None],
    columns: Columns,
    projection: Projection,
    *,
    why: Mapping[int, list[Reason]],
    kept: Sequence[dict[str, Any]] | None,
    with_features: bool,
) -> list[Point]:
    """`why` is by row. The optional parts cost nothing for the points that lack them."""
    points = list(
        map(
            Point,
            ids,
            repeat(frame.id),
            projection.kref.round(_DECIMALS).tolist(),
            projection.hov3.round(_DECIMALS + _leading_zeros(frame)).tolist(),
            projection.score.round(_SCORE_DECIMALS).tolist(),
            projection.anomaly.tolist(),
            times,
        )
    )
    for row, reasons in why.items():
        points[row].why = reasons or None
    for row, names in _missing(columns):
        points[row].missing = names
    if kept:
        for point, values in zip(points, kept, strict=True):
            point.keep = values or None
    if with_features:
        for point, features in zip(points, projection.features.tolist(), strict=True):
            point.features = features
    return points


def _leading_zeros(frame: Frame) -> int:
    """A measure raised to a power can shrink the whole 2D view."""
    longest = max(map(abs, chain.from_iterable(frame.axes))) or 1
    return min(max(0, math.ceil(-math.log10(longest))), 200)


def _missing(columns: Columns) -> list[tuple[int, list[str]]]:
    absent = columns.absent()
    rows = np.flatnonzero(absent.any(axis=1))
    # Records mostly lack the same few sets of fields, so each set is spelt out once.
    patterns = np.ascontiguousarray(absent[rows]).view(f"V{absent.shape[1]}").ravel().tolist()
    fields = columns.numeric + columns.nominal
    names = {pattern: list(compress(fields, pattern)) for pattern in set(patterns)}
    return list(zip(rows.tolist(), map(names.__getitem__, patterns), strict=True))
