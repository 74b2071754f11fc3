"""What a worker stores about the records since its last checkpoint."""

from msgspec import Struct, field

from kref.schemas.groups import GroupSums
from kref.schemas.point import Point
from kref.schemas.record import Record
from kref.schemas.report import Outcomes
from kref.schemas.tally import Tally


class Moments(Struct, frozen=True, array_like=True):
    """The totals of a numeric field."""

    count: int
    min: float
    max: float
    mean: float
    squares: float
    """The sum of squared distances from the mean."""


class Counts(Struct, kw_only=True):
    """The totals of a nominal field."""

    categories: dict[str, int] = field(default_factory=dict)
    other: int = 0


class Totals(Outcomes, kw_only=True):
    """Exact totals of some records. Totals of separate records add up."""

    numeric: dict[str, Moments] = field(default_factory=dict)
    nominal: dict[str, Counts] = field(default_factory=dict)
    leading_fields: dict[str, int] = field(default_factory=dict)


class Sampled(Struct, frozen=True):
    """A record drawn at random."""

    id: str
    record: Record
    anomaly: bool = False


class PartitionTime(Struct):
    """How far one partition has been read."""

    times: list[int]
    """A few of its records' times, in the order of reading: some evenly spaced, then the last.
    One time alone could be a wrong one."""
    caught_up: bool
    """All that the partition held is in this summary or an earlier one."""
    lost: bool = False
    """Records were passed over before those that come next."""


class Summary(Struct, kw_only=True):
    """All that is remembered of a stretch of the stream."""

    totals: Totals = field(default_factory=Totals)
    population: int = 0
    """How many records `sample` was drawn from."""
    sample: list[Sampled] = field(default_factory=list)
    anomalies: list[Point] = field(default_factory=list)
    """The latest flagged points, oldest first."""
    clock: str | None = None
    """The field that its times are from, if not the messages' own."""
    partitions: dict[str, PartitionTime] = field(default_factory=dict)
    """By `topic:number`. A file is one partition, with an empty name."""
    reject_reason: str | None = None
    """The commonest."""
    groups: list[GroupSums] = field(default_factory=list)
    rare: list[Sampled] = field(default_factory=list)
    """Records of new and rare kinds, in order."""
    unmatched: int = 0
    """How many records were of a kind that the frame lacks."""
    tallies: list[Tally] = field(default_factory=list)
    """One for each frame that the records were projected under."""


class Entry(Struct, kw_only=True):
    """One line of the journal that workers write and the leader reads."""

    writer: str
    time: int
    summary: Summary
    inputs: list[str] = field(default_factory=list)
    """After an assignment: every partition of the input, whoever owns it."""
    waits: bool = False
    """The worker reads no further until it hears from the leader."""
    policy: str = ""
    """The digest of the field policy that it was made under."""
