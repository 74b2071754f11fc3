"""From columns of coordinates to one line of JSON a record."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, repeat
from typing import Any

import msgspec
import numpy as np

from kref.projection.groups.keys import group_keys
from kref.projection.groups.tables import Grouped
from kref.projection.projector import Projection
from kref.records.columns import Columns, Floats, Indices
from kref.schemas.frame import Frame
from kref.schemas.point import Point, Reason

# Far finer than the promised millionth of the cloud's radius, and half as long as a full float.
_DECIMALS = 8
_SCORE_DECIMALS = 6

_encode = msgspec.json.Encoder().encode
decode_point = msgspec.json.Decoder(Point).decode


def encode_points(
    frame: Frame,
    ids: Sequence[str],
    times: Sequence[int | None],
    columns: Columns,
    projection: Projection,
    *,
    why: Mapping[int, list[Reason]],
    kept: Sequence[dict[str, Any]] | None,
    with_features: bool,
) -> list[bytes]:
    """`why` is by row. Each point is built, encoded and freed in turn, and so stays in cache."""
    reasons: list[list[Reason] | None] = [None] * len(ids)
    kinds: list[dict[str, str] | None] = [None] * len(ids)
    flagged = columns.take(np.array(list(why), np.intp))
    for (row, found), kind in zip(why.items(), _named(flagged, frame.groups.kinds), strict=False):
        reasons[row], kinds[row] = found or None, kind
    parts: list[Iterable[Any]] = [
        ids,
        repeat(frame.id),
        _rows(projection.kref.round(_DECIMALS)),
        _rows(projection.hov3.round(_DECIMALS + _leading_zeros(frame))),
        projection.score.round(_SCORE_DECIMALS).data,
        projection.anomaly.data,
        times,
        reasons,
        _missing(columns, projection.grouped, frame.counters.rates),
        [values or None for values in kept] if kept else repeat(None),
        _rows(projection.features) if with_features else repeat(None),
        _named(columns, frame.groups.entities),
        kinds,
        _clusters(frame, projection.cluster),
    ]
    return list(map(_encode, map(Point, *parts)))


def _rows(matrix: Floats) -> Iterator[tuple[float, ...]]:
    return zip(*[iter(matrix.ravel().data)] * matrix.shape[1], strict=True)


def _clusters(frame: Frame, ids: Indices) -> Iterable[int | None]:
    return map({c.id: c.id for c in frame.clusters}.get, ids.data) if ids.any() else repeat(None)


def _named(columns: Columns, names: Sequence[str]) -> Iterable[dict[str, str] | None]:
    """Each record's values in these fields."""
    if not names:
        return repeat(None)
    if len(names) == 1:  # Several times quicker, which counts with thousands of entities.
        [name], one = names, columns.select((), tuple(names))
        by_code = [*[{name: value} for value in one.categories[0]], None]
        return map(by_code.__getitem__, one.codes[:, 0].tolist())
    rows, keys = group_keys(columns, names)
    named = [{n: v for n, v in zip(names, key, strict=True) if v} or None for key in keys]
    return map(named.__getitem__, rows.tolist())


def _leading_zeros(frame: Frame) -> int:
    """A measure raised to a power can shrink the whole 2D view."""
    longest = max(map(abs, chain.from_iterable(frame.axes))) or 1
    return min(max(0, math.ceil(-math.log10(longest))), 200)


def _missing(
    columns: Columns, grouped: Grouped | None, rates: Container[str]
) -> Iterable[list[str] | None]:
    """A field that a record's kind never has is not missing, and nor is a counter's rate."""
    absent, fields = columns.absent(), columns.numeric + columns.nominal
    absent[:, [name in rates for name in fields]] = False
    for part in grouped.parts if grouped and absent.any() else ():
        own = {*part.table.numeric, *part.table.nominal}
        absent[part.records] &= np.array([name in own for name in fields])
    if not absent.any():
        return repeat(None)
    # Records mostly lack the same few sets of fields, so each set is spelt out once.
    patterns = np.ascontiguousarray(absent).view(f"V{absent.shape[1]}").ravel().tolist()
    names = {pattern: list(compress(fields, pattern)) or None for pattern in set(patterns)}
    return map(names.__getitem__, patterns)
