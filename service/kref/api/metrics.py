"""Prometheus metrics, worked out at each scrape from what the service reports.

Nothing is kept between scrapes, so a partition or field that is gone leaves no series behind.
"""

import platform
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from heapq import nlargest
from importlib.metadata import version
from typing import Literal, NamedTuple, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kref.schemas.report import (
    FieldStats,
    FrameHistory,
    Gap,
    Overview,
    Quality,
    Rebalance,
    Rewind,
    State,
    Stats,
    Status,
    WorkerReport,
)

MAX_FIELD_LABELS = 100
"""A metric with a `field` label shows this many fields at most: those with the highest values."""

_VERSION = version("kref")
_PCA_BESIDE = {"kref": "pca3", "hov3": "pca2"}


class Definition(NamedTuple):
    type: Literal["counter", "gauge"]
    labels: tuple[str, ...]
    help: str


def _counter(help: str, *labels: str) -> Definition:
    return Definition("counter", labels, help)


def _gauge(help: str, *labels: str) -> Definition:
    return Definition("gauge", labels, help)


class OfReplica(Enum):
    """What one replica is doing. Sum these over replicas."""

    records_total = _counter("Records handled.", "outcome")
    anomalies_total = _counter("Points flagged as anomalies.")
    stage_seconds_total = _counter("Time that the workers spent in each stage.", "stage")
    partition_lag_records = _gauge(
        "Records in a partition that are not yet committed.", "topic", "partition"
    )
    partition_latest_timestamp_seconds = _gauge(
        "The time of the last record processed from a partition.", "topic", "partition"
    )
    input_gaps_total = _counter("Times that records were passed over unread.", "cause")
    input_missed_records_total = _counter("The offsets in those gaps.")
    input_rewinds_total = _counter("Times that a partition's offsets went back.", "cause")
    rebalances_total = _counter("Changes in the partitions that workers own.", "event")
    throttled = _gauge("1 while a Kafka quota slows a worker down.")
    state = _gauge("1 for the state that the replica is in, 0 for the others.", "state")
    healthy = _gauge("1 while /healthz passes.")
    ready = _gauge("1 while /readyz passes.")
    store_up = _gauge("1 if the store answered this scrape with the metrics of the whole stream.")
    live_viewers = _gauge("Clients of the live feed.")
    build_info = _gauge("Always 1; names the versions running.", "version", "python")
    stream_info = _gauge("Always 1; names the stream.", "stream")


class OfStream(Enum):
    """The whole stream, the same from every replica. Take the maximum over replicas."""

    stream_records_total = _counter("Records since the stream began, each counted once.", "outcome")
    projection_quality = _gauge("How truly a view keeps recent distances.", "view", "measure")
    pca_quality = _gauge("The same for PCA with as many dimensions.", "view", "measure")
    field_drift = _gauge("From 0 (as the frame expects) to 1 (nothing in common).", "field")
    field_drifting = _gauge("1 while a field's drift lasts.", "field")
    field_out_of_bounds_ratio = _gauge("The share of recent values outside the frame.", "field")
    field_missing_total = _counter("Records that had no usable value in a field.", "field")
    field_category_overflow_total = _counter(
        "Records whose category came after a field reached its cap on categories.", "field"
    )
    field_anomalies_total = _counter("Anomalies in which a field came first in `why`.", "field")
    anomaly_ratio = _gauge("The share of records flagged in the last minute.")
    incidents_ongoing = _gauge("Alerts that have not ended. Notices are not counted.")
    alert_info = _gauge("Always 1; names each open alert.", "incident", "kind", "field", "link")
    notifications_pending = _gauge("Notifications that wait to be delivered.", "destination")
    series = _gauge("Series that are watched: volumes, shares, failure rates and levels.")
    series_dropped = _gauge("Series of the latest window that the cap left unwatched.")
    entities = _gauge("Hosts, devices and the like that have scales of their own.")
    entities_dropped = _gauge("Above 0 once entities are past the limit, and share a scale.")
    late_records_total = _counter("Records that came after their window had closed.")
    watermark_timestamp_seconds = _gauge("The stream time up to which windows are complete.")
    frame_info = _gauge("Always 1; names the current frame.", "frame")
    frame_pinned = _gauge("1 while the frame is pinned.")
    frame_timestamp_seconds = _gauge("When the current frame was published.")
    frame_movement = _gauge("The median move of a point into this frame, in cloud radii.", "view")


_Sample = tuple[OfReplica | OfStream, tuple[str, ...], float]


@dataclass(kw_only=True, eq=False)
class Snapshot(Collector):
    """The service at one scrape. `stream` is None when the store does not answer."""

    now: float
    status: Status
    healthy: bool
    ready: bool
    viewers: int
    reports: list[WorkerReport]
    stream: tuple[Overview, FrameHistory] | None

    def collect(self) -> Iterable[Metric]:
        families: dict[Enum, CounterMetricFamily | GaugeMetricFamily] = {}
        for metric, labels, value in self._samples():
            if metric not in families:
                kind, names, help = metric.value
                family = CounterMetricFamily if kind == "counter" else GaugeMetricFamily
                families[metric] = family(f"kref_{metric.name}", help, labels=names)
            families[metric].add_metric(labels, value)
        return families.values()

    def _samples(self) -> Iterator[_Sample]:
        yield OfReplica.build_info, (_VERSION, platform.python_version()), 1
        yield OfReplica.stream_info, (self.status.stream,), 1
        for state in get_args(State):
            yield OfReplica.state, (state,), state == self.status.state
        yield OfReplica.healthy, (), self.healthy
        yield OfReplica.ready, (), self.ready
        yield OfReplica.store_up, (), self.stream is not None
        yield OfReplica.live_viewers, (), self.viewers
        yield from _workers(self.reports)
        if self.stream is not None:
            overview, history = self.stream
            yield from _totals(overview.stats)
            yield from _anomalies(overview, self.now)
            yield from _frame(history)
            if overview.quality:
                yield from _quality(overview.quality)


def _workers(reports: list[WorkerReport]) -> Iterator[_Sample]:
    yield OfReplica.records_total, ("projected",), sum(report.projected for report in reports)
    yield OfReplica.records_total, ("rejected",), sum(report.rejected for report in reports)
    yield OfReplica.records_total, ("tombstone",), sum(report.tombstones for report in reports)
    yield OfReplica.anomalies_total, (), sum(report.anomalies for report in reports)
    for metric, events in (
        (OfReplica.input_gaps_total, Gap),
        (OfReplica.input_rewinds_total, Rewind),
        (OfReplica.rebalances_total, Rebalance),
    ):
        for event in get_args(events):
            yield metric, (event,), sum(report.events.get(event, 0) for report in reports)
    yield OfReplica.input_missed_records_total, (), sum(report.missed for report in reports)
    yield OfReplica.throttled, (), any(report.throttle for report in reports)
    stages: Counter[str] = Counter()
    for report in reports:
        stages.update(report.stage_seconds)
    for stage, seconds in stages.items():
        yield OfReplica.stage_seconds_total, (stage,), seconds
    # In a rebalance two workers can report one partition, and a series must not appear twice.
    owned = {(p.topic, str(p.partition)): p for report in reports for p in report.partitions}
    for labels, progress in owned.items():
        if progress.lag is not None:
            yield OfReplica.partition_lag_records, labels, progress.lag
        if progress.latest is not None:
            yield OfReplica.partition_latest_timestamp_seconds, labels, progress.latest / 1000


def _totals(stats: Stats) -> Iterator[_Sample]:
    yield OfStream.stream_records_total, ("projected",), stats.projected
    yield OfStream.stream_records_total, ("rejected",), stats.rejected
    yield OfStream.stream_records_total, ("tombstone",), stats.tombstones
    mapped = _mapped(stats)
    yield from _by_field(OfStream.field_missing_total, {n: f.missing for n, f in mapped.items()})
    overflow = {
        name: field.other
        for name, field in stats.fields.items()
        if field.other or (name in mapped and field.kind == "nominal")
    }
    yield from _by_field(OfStream.field_category_overflow_total, overflow)


def _mapped(stats: Stats) -> dict[str, FieldStats]:
    """Until a frame has judged a key, it may itself be data, such as a user's name."""
    return {name: field for name, field in stats.fields.items() if name not in stats.left_out}


def _anomalies(overview: Overview, now: float) -> Iterator[_Sample]:
    minute = [tick for tick in overview.timeline if tick.time > (now - 60) * 1000]
    records = sum(tick.records for tick in minute)
    yield OfStream.anomaly_ratio, (), sum(tick.anomalies for tick in minute) / max(records, 1)
    alerts = (one.ongoing and one.severity == "alert" for one in overview.incidents)
    yield OfStream.incidents_ongoing, (), sum(alerts)
    for one in overview.incidents:
        if link := overview.alerts.get(one.id):
            yield OfStream.alert_info, (str(one.id), one.kind, next(iter(one.fields), ""), link), 1
    for destination, count in overview.undelivered.items():
        yield OfStream.notifications_pending, (destination,), count
    yield OfStream.series, (), overview.series
    yield OfStream.series_dropped, (), overview.series_dropped
    yield OfStream.entities, (), overview.entities
    yield OfStream.entities_dropped, (), overview.entities_dropped
    yield OfStream.late_records_total, (), overview.late
    if overview.watermark is not None:
        yield OfStream.watermark_timestamp_seconds, (), overview.watermark / 1000
    # A series that starts at 0 lets rate() see a field's first burst.
    led = dict.fromkeys(_mapped(overview.stats), 0) | overview.leading_fields
    yield from _by_field(OfStream.field_anomalies_total, led)


def _frame(history: FrameHistory) -> Iterator[_Sample]:
    yield OfStream.frame_pinned, (), history.pinned
    if entry := {entry.id: entry for entry in history.frames}.get(history.current or ""):
        yield OfStream.frame_info, (entry.id,), 1
        yield OfStream.frame_timestamp_seconds, (), entry.time / 1000
        for view, radii in (entry.movement or {}).items():
            yield OfStream.frame_movement, (view,), radii


def _quality(quality: Quality) -> Iterator[_Sample]:
    for view, pca in _PCA_BESIDE.items():
        for metric, name in (OfStream.projection_quality, view), (OfStream.pca_quality, pca):
            if measured := quality.views.get(name):
                for measure in measured.__struct_fields__:
                    yield metric, (view, measure), getattr(measured, measure)
    fields = quality.fields.items()
    yield from _by_field(OfStream.field_drift, {name: field.drift for name, field in fields})
    yield from _by_field(OfStream.field_drifting, {name: field.drifting for name, field in fields})
    outside = {name: field.out_of_bounds for name, field in fields}
    yield from _by_field(OfStream.field_out_of_bounds_ratio, outside)


def _by_field(metric: OfStream, values: Mapping[str, float]) -> Iterator[_Sample]:
    for name in nlargest(MAX_FIELD_LABELS, values, key=values.__getitem__):
        yield metric, (name,), values[name]
