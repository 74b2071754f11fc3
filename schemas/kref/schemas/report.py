"""What a running service says about its stream and itself. Times are epoch milliseconds."""

from typing import Literal

from msgspec import Struct, field

from kref.schemas.point import Point
from kref.schemas.record import Kind

State = Literal["starting", "warming_up", "calibrating", "running", "waiting"]

Gap = Literal["deleted", "skipped"]
Rewind = Literal["rewound", "truncated", "remade"]
Jump = Gap | Rewind
"""Why a partition did not go on at the next offset."""

Rebalance = Literal["assigned", "revoked", "lost"]


class Outcomes(Struct, kw_only=True):
    """What became of some messages. The anomalies are among the projected."""

    projected: int = 0
    rejected: int = 0
    tombstones: int = 0
    anomalies: int = 0

    def count_in(self, more: "Outcomes") -> None:
        self.projected += more.projected
        self.rejected += more.rejected
        self.tombstones += more.tombstones
        self.anomalies += more.anomalies


class FieldStats(Struct, omit_defaults=True, kw_only=True):
    """Exact totals of one field since the stream began."""

    kind: Kind
    count: int
    missing: int
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    variance: float | None = None
    categories: dict[str, int] | None = None
    other: int = 0
    """Records whose category came after the cap on categories was reached."""


class Stats(Outcomes, kw_only=True):
    """Exact totals over all replicas."""

    fields: dict[str, FieldStats] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each field that is not on the map is not."""


class ViewQuality(Struct):
    """How truly one view keeps the distances between records."""

    pearson: float
    trustworthiness: float
    stress: float


class FieldHealth(Struct, kw_only=True):
    """How recent traffic in one field compares with the frame."""

    drift: float
    """From 0 (as the frame expects) to 1 (nothing in common)."""
    drifting: bool
    drifting_since: int | None = None
    """In stream time, if the stream has times."""
    out_of_bounds: float
    """The share of values beyond the frame's bounds, or in categories that it does not know."""


class Quality(Struct, kw_only=True):
    """The current frame, measured on recent records."""

    frame: str
    records: int
    held_out: bool
    """False only until enough records have come that the frame was not fitted to."""
    views: dict[str, ViewQuality]
    """Under `kref` and `hov3`, with `pca3` and `pca2` to compare them with."""
    fields: dict[str, FieldHealth]


Severity = Literal["alert", "notice"]
IncidentKind = Literal["records", "level", "rate", "volume", "silence", "new"]
Resolution = Literal["recovered", "accepted", "became normal"]


class Incident(Struct, kw_only=True):
    """A change in the stream, with all that follows from its cause."""

    id: int
    start: int
    """The best guess at when it began."""
    opened: int = 0
    """The stream time at which kref knew of it."""
    end: int
    """When it was last seen."""
    ongoing: bool
    severity: Severity = "alert"
    """A notice is a change that harms nothing."""
    kind: IncidentKind = "records"
    resolution: Resolution | None = None
    title: str = ""
    slice: dict[str, str] = field(default_factory=dict)
    """The values that its records have in common. An empty one stands for a missing value."""
    fields: dict[str, int]
    """The measurements to blame, the chief first, each with the records that show it."""
    observed: float | None = None
    """A share of records, records a second, or a level in the field's own unit."""
    expected: float | None = None
    count: int
    """The records that failed, were flagged, came or were measured."""
    peak: float
    """The highest score among its flagged records, or 0."""
    points: list[Point]
    """A few of those: the strongest and the latest."""


class Tick(Struct, kw_only=True):
    """One stretch of the timeline, by the service's clock."""

    time: int
    seconds: int = 1
    records: int
    anomalies: int
    rejects: int
    quality: float | None
    frame: str


class FrameEntry(Struct, kw_only=True):
    """One change of frame. A frame that was gone back to has more than one."""

    id: str
    time: int
    reason: str
    records: int
    """How many records it was fitted to."""
    replaced: str | None = None
    """The frame that was current until then."""
    movement: dict[str, float] | None = None
    """By view: the median move of a point from that frame, in RMS radii of the cloud."""
    since: int | None = None
    """The stream time at which the change that it was fitted for began."""


class FrameHistory(Struct, kw_only=True):
    """The frames that are kept, oldest first."""

    current: str | None = None
    pinned: bool = False
    frames: list[FrameEntry] = field(default_factory=list)


class Overview(Struct, kw_only=True):
    """The whole stream, the same from every replica."""

    stats: Stats = field(default_factory=Stats)
    quality: Quality | None = None
    incidents: list[Incident] = field(default_factory=list)
    """Those that are open and the latest closed ones, newest first."""
    alerts: dict[int, str] = field(default_factory=dict)
    """The links of the open alerts, but for those whose page waits for a backlog to be read."""
    undelivered: dict[str, int] = field(default_factory=dict)
    """By type of destination: the notifications that the one furthest behind has yet to take."""
    watermark: int | None = None
    """The stream time up to which windows are complete."""
    series: int = 0
    series_dropped: int = 0
    """How many series of the latest window there was no room for."""
    entities: int = 0
    entities_dropped: int = 0
    """Active entities that the frame had no room for. There may be more."""
    late: int = 0
    """Records that came after their window had closed."""
    recent: list[Point] = field(default_factory=list)
    """The latest anomalies, in an incident or not, newest first."""
    timeline: list[Tick] = field(default_factory=list)
    """Oldest first. Seconds without traffic are left out."""
    leading_fields: dict[str, int] = field(default_factory=dict)
    """How many anomalies each field has led since the stream began."""


class Status(Struct, kw_only=True):
    """What this replica is doing."""

    state: State
    detail: str
    """A sentence for people, such as what the replica is waiting for."""
    stream: str
    store: str = ""
    """The id of its state. A new one means that ids and totals have started over."""
    file: bool = False
    """It shows a file, so no more records will come."""
    number_field: str | None = None
    """For a file: the kept field that holds each record's number."""
    guarded: bool = False
    """It asks for a token."""
    frame: str | None
    pinned: bool
    warmup_records: int
    warmup_target: int


class PartitionProgress(Struct, kw_only=True):
    """How far one worker has got in a partition that it owns."""

    topic: str
    partition: int
    lag: int | None
    latest: int | None
    """The time of the last record that it processed."""


class WorkerReport(Outcomes, kw_only=True):
    """One worker's counters since it started."""

    stage_seconds: dict[str, float] = field(default_factory=dict)
    partitions: list[PartitionProgress] = field(default_factory=list)
    events: dict[Jump | Rebalance, int] = field(default_factory=dict)
    missed: int = 0
    """The offsets in the gaps."""
    waiting_for: str | None = None
    throttle: str | None = None
    """The quota that slows it down."""


class FeedChunk(Struct, kw_only=True):
    """A moment of the live feed: some points of one frame, with their records' values."""

    time: int
    seen: int
    """How many points the worker emitted in this moment; `points` may be a sample of them."""
    fields: list[str]
    points: list[Point]
    values: list[list[float | str | None]]
    """For each point, its value in each of `fields`."""
    records: list[str | None] = field(default_factory=list)
    """For each point, its record in JSON, as sent but for the field policy. Null if too large."""


class Placed(Struct):
    """Where a frame puts some points."""

    kref: list[list[float]]
    clusters: list[int]
    """0 for none."""
