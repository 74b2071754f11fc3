"""Chooses the points that viewers see."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import msgspec
import numpy as np

from kref.pipeline.pipeline import Processed
from kref.pipeline.summarise import Selection, choose
from kref.projection.projector import Projection
from kref.records.columns import Columns, Indices
from kref.schemas.report import FeedChunk

_ANOMALY_SHARE = 0.8
"""Anomalies come first, but leave room for enough ordinary points to stand out from."""
_CHUNK, _CHUNK_CHARACTERS = 1000, 500_000
"""The store drops whole chunks, so one of large records must not outgrow the feed's history."""


def feed_chunks(
    selections: Sequence[Selection], size: int, now: int, random: np.random.Generator
) -> Iterator[bytes]:
    """About `size` of the fresh points, encoded as `FeedChunk`s."""
    flagged = [selection.anomalies() for selection in selections]
    plain = [
        np.setdiff1d(selection.points(), rows, assume_unique=True)
        for selection, rows in zip(selections, flagged, strict=True)
    ]
    room = max(round(size * _ANOMALY_SHARE), size - sum(map(len, plain)))
    anomalies = list(choose(flagged, room, random))
    ordinary = choose(plain, size - sum(map(len, anomalies)), random)
    chosen = zip(selections, map(np.union1d, anomalies, ordinary), strict=True)
    with_points = (pair for pair in chosen if pair[0].processed.points)
    for _, of_one_frame in groupby(with_points, lambda pair: pair[0].processed.frame):
        yield from _chunks(list(of_one_frame), now)


def shown_columns(columns: Columns, projection: Projection | None) -> Columns:
    """The frame's fields, and `FIELD.scaled` for those that the map scales by group."""
    if not projection or projection.mapped is columns:
        return columns
    numeric = columns.numeric + tuple(f"{name}.scaled" for name in columns.numeric)
    return replace(
        columns, numeric=numeric, numbers=np.c_[columns.numbers, projection.mapped.numbers]
    )


def record_text(record: object) -> str | None:
    """As a string, a record reaches a browser with its numbers unrounded."""
    return None if (text := msgspec.json.encode(record)) == b"null" else text.decode()


def _shown(processed: Processed) -> Columns:
    return shown_columns(processed.columns, processed.projection)


def _chunks(chosen: list[tuple[Selection, Indices]], now: int) -> Iterator[bytes]:
    columns = _shown(chosen[0][0].processed)
    points = [
        point
        for selection, rows in chosen
        for point in selection.processed.points.take(rows).structs()
    ]
    values = [
        row for selection, rows in chosen for row in _shown(selection.processed).take(rows).values()
    ]
    records = [
        record_text(raw) for selection, rows in chosen for raw in selection.processed.sent(rows)
    ]
    seen = sum(len(selection.points()) for selection, _ in chosen)
    characters = 1 + sum(map(len, filter(None, records)))
    size = min(max(len(points) * _CHUNK_CHARACTERS // characters, 1), _CHUNK)
    for start in range(0, len(points), size):
        end = min(start + size, len(points))
        chunk = FeedChunk(
            time=now,
            seen=seen * end // len(points) - seen * start // len(points),
            fields=[*columns.numeric, *columns.nominal],
            points=points[start:end],
            values=values[start:end],
            records=records[start:end],
        )
        yield msgspec.json.encode(chunk)
