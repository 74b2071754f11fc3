"""What the leader stores, so that any replica can take over from it. Times are epoch ms."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from kref.schemas.point import Point
from kref.schemas.record import Record
from kref.schemas.report import Incident
from kref.schemas.stored import Stored
from kref.schemas.stored.incidents import Wanted
from kref.schemas.stored.summary import Totals
from kref.schemas.tally import Tally

Symptom = Literal["unmatched", "fields", "drift", "quality"]


class Moment(Stored):
    """A place in the stream."""

    records: int
    time: int | None


class SampledRecord(Stored):
    """A member of a reservoir."""

    id: str
    record: Record
    order: int
    """Roughly its number in the stream."""
    priority: float
    quarantined: bool


class Reference(Stored):
    """A histogram of each field in the records that a frame was fitted to."""

    frame: str
    records: int
    edges: list[list[float]]
    categories: list[list[str]]
    shares: list[list[float]]
    presence: dict[str, float]
    """For every common field, on the map or not: the share of records that have it."""


class Onset(Stored):
    """When a symptom began, and the fields that show it now."""

    began: Moment
    fields: list[str]


class Symptoms(Stored):
    """The signs that the current frame no longer suits the stream."""

    onsets: dict[Symptom, Onset]
    first_qualities: list[float]
    last_qualities: list[float]


class Surge(Stored):
    """How far flagged records outnumber false alarms."""

    excess: float
    """A CUSUM of the flags beyond those expected."""
    share: float
    """Of the latest records, how many more than the false-alarm rate were flagged."""
    began: Moment | None
    """When the quarantine began, if there is one."""
    last: Moment
    """When the last flag of a surge came."""
    fields: dict[str, int]
    """How many of its flagged records each field led, most first."""


class PartitionClock(Stored):
    """What is known of time in one partition."""

    times: list[int]
    """Those of some of its last records, in the order of reading."""
    latest: int | None
    """The greatest of them that is believed."""
    reached: int | None
    """Nothing earlier is expected from it."""
    read_at: int
    """When it last gave records, by the wall clock."""
    caught_up: bool
    lost: bool
    """Its next records follow a gap that is not the stream's own."""


class Clocks(Stored):
    """What is known of time in the stream."""

    partitions: dict[str, PartitionClock]
    time: int | None
    """What every partition has reached."""
    lateness: list[float]
    """How many recent records were behind that time by less than 1 s, 2 s, 4 s and so on."""
    grace: int
    lost_until: int
    """Up to this time records may be missing, so that too few of them prove nothing."""
    heard_at: int
    """When the last summary was made, by the wall clock."""


class Warmup(Stored):
    """What the first frame is waiting for."""

    began: int | None
    """By the wall clock."""
    records: int
    heard: set[str]
    """The partitions that have given records."""


class Progress(Stored):
    """The coordinator's small, ever-changing state."""

    records: int
    clock: str | None
    """The field that times are from, if not the messages' own."""
    clocks: Clocks
    age: float
    """The stream's length in adoption periods."""
    warmup: Warmup
    offered: int
    """How many records the last fit was given."""
    settings: str | None
    """A digest of the settings that the current frame answers to."""
    symptoms: Symptoms
    surge: Surge
    rejections: dict[str, int]
    """By reason: the rejects since most records were last usable."""
    accepted: dict[int, int]
    """By incident: the record at which the surge began that was accepted with it."""
    taken_back: int | None
    """The sample is to lose the records from this one on, as such an acceptance was undone."""

    @property
    def moment(self) -> Moment:
        return Moment(self.records, self.clocks.time)


class SeriesStep(Stored, tag=True):
    """All that one step gave the series, in the order in which they take it."""

    verdicts: list[tuple[int, bool]]
    """Incidents that were accepted or, with False, taken back."""
    edited: bool
    """They were changed in a way that no step repeats, so they must be dumped again."""
    restart: bool
    """Time is now by another clock, so what was learnt of the series is dropped."""
    adopted: bool
    tallies: list[Tally]
    lost_until: int | None
    watermark: int | None


class DumpPiece(Stored, tag=True):
    """A part of the series' whole state."""

    number: int
    of: int
    data: memoryview


class Snapshot(NamedTuple):
    """A coordinator's whole state. Each part, and each sampled record, is a document."""

    totals: Totals | None = None
    progress: Progress | None = None
    reference: Reference | None = None
    sample: tuple[SampledRecord, ...] = ()
    recent: tuple[SampledRecord, ...] = ()
    anomalies: Sequence[Point] = ()
    incidents: Sequence[Incident] = ()
    """Newest first."""
    series: tuple[bytes | None, Sequence[SeriesStep]] = (None, ())
    """A dump, if there is one, and the steps since."""
    rare: tuple[SampledRecord, ...] = ()
    """Records of kinds that are too rare for the sample."""


class LeaderStatus(Stored):
    """The little that workers and replicas read from the leader several times a second."""

    sampled: int
    """How many records the reservoir holds."""
    writers: int
    """How many workers are busy. They share the feed's rate and the sample's."""
    sampling_rate: float
    window: int
    """The length to tally by."""
    stride: int
    """How many records of a backlog to read before waiting for the leader."""
    backlog: dict[str, int | None]
    """The time up to which each partition that has more to give has been read."""
    folded: int
    """When the latest summary that it has acted on was made."""
    wanted: list[Wanted]
    fitting: bool
    problem: str | None
    """What an operator should know, such as why the last fit failed."""


class StreamSettings(Stored):
    """The settings that frames are fitted with, whichever replica leads."""

    values: dict[str, Any]
    """Those that are not defaults."""
    superseded: list[str]
    """The digests of earlier ones."""
