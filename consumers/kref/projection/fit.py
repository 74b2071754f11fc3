"""Fits a frame to a sample of records."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from kref.projection.anomaly import fit_baseline
from kref.projection.chart import fit_chart
from kref.projection.features import Normaliser
from kref.projection.references import distances
from kref.records.columns import Columns
from kref.schemas.counters import Counters
from kref.schemas.errors import KrefError
from kref.schemas.frame import FARTHEST, Frame, identified
from kref.schemas.groups import GroupField, Groups
from kref.schemas.settings import Settings


def fit_frame(
    columns: Columns,
    settings: Settings,
    *,
    order: Sequence[str] = (),
    left_out: Mapping[str, str] | None = None,
    by: Sequence[GroupField] = (),
    templates: Mapping[str, list[str]] | None = None,
    counters: Counters | None = None,
    previous: Frame | None = None,
    labels: Sequence[str | None] | None = None,
) -> Frame:
    """Fit a frame to every field of `columns`. The same arguments give the same frame.

    `order` is the fields' order in the input, which the features follow. The map is lined up with
    `previous`, whatever its fields and settings. `labels` are read only for VDM.
    """
    counters = counters or Counters()
    chart = fit_chart(columns, settings, order=order, previous=previous, labels=labels)
    normalise = Normaliser(chart.fields)
    columns = columns.select(normalise.numeric, normalise.nominal)
    kref = distances(normalise(columns), chart.references, settings.distance)
    return identified(
        Frame(
            records=len(columns),
            fields=chart.fields,
            left_out=dict(left_out or {}),
            distance=settings.distance,
            references=chart.references.tolist(),
            axes=[(x, y) for x, y in chart.axes.tolist()],
            layout=[(x, y) for x, y in chart.layout.tolist()],
            axes_applied=chart.axes_applied,
            settings=chart.settings,
            given_for=chart.given_for,
            baseline=fit_baseline(
                columns, kref, settings, seed=settings.seed, optional=counters.rates
            ),
            groups=Groups(by=list(by)),
            templates=dict(templates or {}),
            counters=counters,
        )
    )


def with_axes(frame: Frame, axes: Sequence[Sequence[float]]) -> Frame:
    """The frame with a user's own HOV³ axes, which later refits keep."""
    if len(axes) != len(frame.axes) or any(len(axis) != 2 for axis in axes):
        raise KrefError(
            f"Frame {frame.id} needs {len(frame.axes)} axes, an [x, y] for each feature, "
            f"but {len(axes)} came, of lengths {sorted({len(axis) for axis in axes})}."
        )
    if not 0 < abs(np.array(axes, float)).max() <= FARTHEST:
        raise KrefError(f"Axes must be numbers within ±{FARTHEST:g}, and not all 0.")
    applied = [(float(x), float(y)) for x, y in axes]
    return identified(replace(frame, axes=applied, axes_applied=True))
