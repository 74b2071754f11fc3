"""Places points of earlier frames under a later one, so that a viewer can draw them together."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from kref.pipeline.feed import record_text, shown_columns
from kref.projection.projector import Projection, Projector
from kref.records.columns import Columns
from kref.schemas.frame import Frame
from kref.schemas.incident import Example
from kref.schemas.report import FeedChunk, Placed

Values = Sequence[Mapping[str, float | str | None]]
_DECIMALS = 6


def place(frame: Frame, values: Values, scores: list[float], flags: list[bool]) -> Placed:
    projection = _projected(frame, Columns.of(values, frame.kinds), scores, flags)
    return Placed(projection.kref.round(_DECIMALS).tolist(), projection.cluster.tolist())


def recalled(frame: Frame, examples: Sequence[Example]) -> FeedChunk:
    """Stored records, as the feed would give them under this frame."""
    if not examples:
        return FeedChunk(time=0, seen=0, fields=[], points=[], values=[])
    columns = Columns.of([example.values for example in examples], frame.kinds)
    scores, flags = [e.point.score for e in examples], [e.point.anomaly for e in examples]
    projection = _projected(frame, columns, scores, flags)
    shown = shown_columns(columns, projection)
    places = projection.kref.tolist(), projection.hov3.tolist(), projection.cluster.tolist()
    return FeedChunk(
        time=0,
        seen=len(examples),
        fields=[*shown.numeric, *shown.nominal],
        points=[
            replace(example.point, frame=frame.id, kref=kref, hov3=hov3, cluster=cluster or None)
            for example, kref, hov3, cluster in zip(examples, *places, strict=True)
        ],
        values=shown.values(),
        records=[record_text(example.record) for example in examples],
    )


def _projected(
    frame: Frame, columns: Columns, scores: list[float], flags: list[bool]
) -> Projection:
    """A point keeps its score and its flag, so an anomaly stays raised under any later frame."""
    projector, threshold = Projector(frame), frame.baseline.threshold
    kept = np.where(flags, np.maximum(scores, 1.001 * threshold), np.minimum(scores, threshold))
    projection = projector.project(columns)
    kref = projector.lift(projector.place(columns).kref, kept)
    return projection._replace(kref=kref, cluster=np.where(flags, 0, projection.cluster))
