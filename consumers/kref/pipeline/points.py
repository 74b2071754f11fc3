"""What a point says of its record, a batch at a time."""

import math
from collections.abc import Container, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from kref.projection.groups.keys import group_keys
from kref.projection.groups.tables import Grouped
from kref.projection.projector import Projection
from kref.records.columns import Columns
from kref.records.points import Points
from kref.schemas.frame import Frame
from kref.schemas.point import Reason

# Far finer than the promised millionth of the cloud's radius, and half as long as a full float.
_DECIMALS = 8
_SCORE_DECIMALS = 6


def to_points(
    frame: Frame,
    ids: Sequence[str],
    times: Sequence[int | None],
    columns: Columns,
    projection: Projection,
    *,
    why: Sequence[list[Reason]],
    kept: Sequence[dict[str, Any]] | None,
    with_features: bool,
) -> Points:
    """`why` has the reasons for each anomaly."""
    flagged = np.flatnonzero(projection.anomaly)
    kinds = _named(columns.take(flagged), frame.groups.kinds) if frame.groups.kinds else None

    def at_flagged(values: Sequence[Any] | None) -> list[Any] | None:
        if values and len(values) == len(ids) and all(values):
            return list(values)
        column: list[Any] = [None] * len(ids)
        for row, value in zip(flagged.tolist(), values or (), strict=False):
            column[row] = value or None
        return column if values else None

    clusters = {cluster.id: cluster.id for cluster in frame.clusters}
    return Points(
        {
            "id": ids,
            "frame": [frame.id] * len(ids),
            "kref": projection.kref.round(_DECIMALS),
            "hov3": projection.hov3.round(_DECIMALS + _leading_zeros(frame)),
            "score": projection.score.round(_SCORE_DECIMALS),
            "anomaly": projection.anomaly,
            "ts": times,
            "why": at_flagged(why),
            "missing": _missing(columns, projection.grouped, frame.counters.rates),
            "keep": [values or None for values in kept] if kept else None,
            "features": projection.features if with_features else None,
            "entity": _named(columns, frame.groups.entities),
            "kind": at_flagged(kinds),
            "cluster": list(map(clusters.get, projection.cluster.data)) if clusters else None,
        }
    )


def _named(columns: Columns, names: Sequence[str]) -> list[dict[str, str] | None] | None:
    """Each record's values in these fields."""
    if not names:
        return None
    if len(names) == 1:  # Several times quicker, which counts with thousands of entities.
        [name], one = names, columns.select((), tuple(names))
        by_code = [*[{name: value} for value in one.categories[0]], None]
        return list(map(by_code.__getitem__, one.codes[:, 0].tolist()))
    rows, keys = group_keys(columns, names)
    named = [{n: v for n, v in zip(names, key, strict=True) if v} or None for key in keys]
    return list(map(named.__getitem__, rows.tolist()))


def _leading_zeros(frame: Frame) -> int:
    """A measure raised to a power can shrink the whole 2D view."""
    longest = max(map(abs, chain.from_iterable(frame.axes))) or 1
    return min(max(0, math.ceil(-math.log10(longest))), 200)


def _missing(
    columns: Columns, grouped: Grouped | None, rates: Container[str]
) -> list[list[str] | None] | None:
    """A field that a record's kind never has is not missing, and nor is a counter's rate."""
    if columns.is_full:
        return None
    absent, fields = columns.absent(), columns.numeric + columns.nominal
    absent[:, [name in rates for name in fields]] = False
    for part in grouped.parts if grouped and absent.any() else ():
        own = {*part.table.numeric, *part.table.nominal}
        absent[part.records] &= np.array([name in own for name in fields])
    if not absent.any():
        return None
    # Records mostly lack the same few sets of fields, so each set is spelt out once.
    patterns = np.ascontiguousarray(absent).view(f"V{absent.shape[1]}").ravel().tolist()
    names = {pattern: list(compress(fields, pattern)) or None for pattern in set(patterns)}
    return list(map(names.__getitem__, patterns))
