"""Fits a frame to a sample of records."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from kref.projection.anomaly import fit_baseline
from kref.projection.chart import fit_chart, still_suits, weighted_layout
from kref.projection.clusters import fit_clusters
from kref.projection.groups.fit import fit_groups
from kref.projection.groups.history import Learnt
from kref.projection.groups.shape import ENOUGH
from kref.projection.groups.tables import Grouper, with_scaled
from kref.projection.projector import Projector
from kref.records.columns import Columns, Mask
from kref.schemas.baseline import Baseline
from kref.schemas.counters import Counters
from kref.schemas.errors import KrefError
from kref.schemas.frame import FARTHEST, Chart, Frame, identified
from kref.schemas.groups import GroupField, Groups
from kref.schemas.settings import Settings

_FEW = 30


def fit_frame(
    columns: Columns,
    settings: Settings,
    *,
    order: Sequence[str] = (),
    left_out: Mapping[str, str] | None = None,
    by: Sequence[GroupField] | None = None,
    templates: Mapping[str, list[str]] | None = None,
    counters: Counters | None = None,
    learnt: Learnt | None = None,
    previous: Frame | None = None,
    labels: Sequence[str | None] | None = None,
) -> Frame:
    """Fit a frame to every field of `columns`. The same arguments give the same frame.

    `order` is the fields' order in the input, which the features follow. The map is lined up with
    `previous`, whatever its fields and settings. `labels` are read only for VDM. Without `by`,
    all records are judged together, whatever their shapes.
    """
    counters, learnt = counters or Counters(), learnt or Learnt()
    groups, samples = Groups(by=list(by or ())), list[Columns]()
    if by is not None:
        groups, samples = fit_groups(columns, by, learnt, counters.rates)
    # With one number to a record, its size would show only which unit it is in.
    one_metric = by and samples and (~np.isnan(columns.numbers)).sum(axis=1).max() == 1
    scaled = columns.numeric if one_metric and settings.scaling != "minmax" else ()
    if scaled:
        columns = with_scaled(columns, Grouper(groups)(columns).parts, scaled)
    mapped = tuple(name for name in columns.nominal if name in order or name not in groups.names)
    columns = columns.select(columns.numeric, mapped)
    records = len(columns) - len(learnt.extra)
    if learnt.extra:
        shown = _for_map(columns, learnt.extra)
        columns, labels = columns.take(shown), labels and list(compress(labels, shown))
    same = previous and learnt.keeps_map and {*previous.scaled} == {*scaled}
    chart: Chart
    if previous and same and still_suits(previous, columns, settings):
        chart, clusters = previous, previous.clusters
    else:
        chart = fit_chart(columns, settings, order=order, previous=previous, labels=labels)
        clusters = fit_clusters(columns, chart, previous)
    if samples:
        groups, baseline = _with_baselines(groups, samples, columns, settings, counters.rates)
    else:
        baseline = fit_baseline(columns, settings, seed=settings.seed, rates=counters.rates)
    fields = [replace(f, scaled=True) if f.name in scaled else f for f in chart.fields]
    return identified(
        Frame.of(
            replace(chart, records=max(records, 1), fields=fields),
            left_out=dict(left_out or {}),
            clusters=clusters,
            last_cluster=max([previous.last_cluster if previous else 0, *(c.id for c in clusters)]),
            baseline=baseline,
            groups=groups,
            templates=dict(templates or {}),
            counters=counters,
        )
    )


def _for_map(columns: Columns, extra: Sequence[int]) -> Mask:
    """The map is of the stream as it is, but needs a few values of each field for its bounds."""
    shown, present = ~np.isin(np.arange(len(columns)), extra), ~columns.absent()
    counts = present[shown].sum(axis=0) + present[~shown].cumsum(axis=0)
    shown[~shown] = (present[~shown] & (counts <= _FEW)).any(axis=1)
    return shown


def _with_baselines(
    groups: Groups,
    samples: Sequence[Columns],
    columns: Columns,
    settings: Settings,
    rates: Mapping[str, float],
) -> tuple[Groups, Baseline]:
    """A baseline for each shape that has enough records, and one to give the frame's threshold."""

    def fitted(sample: Columns) -> Baseline:
        return fit_baseline(sample, settings, seed=settings.seed, rates=rates)

    shapes = []
    for shape, sample in zip(groups.shapes, samples, strict=True):
        own = len(sample) >= ENOUGH and (shape.numeric or shape.nominal) and fitted(sample)
        shapes.append(
            replace(shape, baseline=own) if own and own.calibrated else replace(shape, unscaled=[])
        )
    commonest = shapes[0].baseline
    if commonest is None:
        # Nothing is scored against this one: any field will do to say if there are enough records.
        stand_in = fitted(columns.select(columns.numeric[:1], columns.nominal[:1]))
        commonest = replace(stand_in, threshold=stand_in.knee, background=0.0)
    return replace(groups, shapes=shapes), commonest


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


def with_fitted_axes(frame: Frame, sample: Columns) -> Frame:
    """The frame without a user's own axes."""
    if not frame.axes_applied:
        return frame
    axes = weighted_layout(frame, Projector(frame).project(sample).mapped)
    return identified(replace(frame, axes=[(x, y) for x, y in axes.tolist()], axes_applied=False))
