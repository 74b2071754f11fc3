"""Chooses the points that viewers see."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec
import numpy as np

from kref.pipeline.points import decode_point
from kref.pipeline.summarise import Piece, choose
from kref.records.batch import pick
from kref.records.columns import Indices
from kref.schemas.report import FeedChunk

_ANOMALY_SHARE = 0.8
"""Anomalies come first, but leave room for enough ordinary points to stand out from."""
_CHUNK = 1000


def feed_chunks(
    pieces: Sequence[Piece], size: int, now: int, random: np.random.Generator
) -> Iterator[bytes]:
    """About `size` of the fresh points, encoded as `FeedChunk`s."""
    flagged = [piece.anomalies() for piece in pieces]
    plain = [
        np.setdiff1d(piece.points(), rows, assume_unique=True)
        for piece, rows in zip(pieces, flagged, strict=True)
    ]
    room = max(round(size * _ANOMALY_SHARE), size - sum(map(len, plain)))
    anomalies = list(choose(flagged, room, random))
    ordinary = choose(plain, size - sum(map(len, anomalies)), random)
    chosen = zip(pieces, map(np.union1d, anomalies, ordinary), strict=True)
    with_points = (pair for pair in chosen if pair[0].processed.points)
    for _, of_one_frame in groupby(with_points, lambda pair: pair[0].processed.frame):
        yield from _chunks(list(of_one_frame), now)


def _chunks(chosen: list[tuple[Piece, Indices]], now: int) -> Iterator[bytes]:
    columns = chosen[0][0].processed.columns
    points = [point for piece, rows in chosen for point in pick(piece.processed.points, rows)]
    values = [row for piece, rows in chosen for row in piece.processed.columns.take(rows).values()]
    seen = sum(len(piece.points()) for piece, _ in chosen)
    for start in range(0, len(points), _CHUNK):
        end = min(start + _CHUNK, len(points))
        chunk = FeedChunk(
            time=now,
            seen=seen * end // len(points) - seen * start // len(points),
            fields=[*columns.numeric, *columns.nominal],
            points=list(map(decode_point, points[start:end])),
            values=values[start:end],
        )
        yield msgspec.json.encode(chunk)
