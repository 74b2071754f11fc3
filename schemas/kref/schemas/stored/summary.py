"""What a worker stores about the records since its last checkpoint."""

from msgspec import Struct

from kref.schemas.groups import GroupSums
from kref.schemas.incident import Example
from kref.schemas.point import Point
from kref.schemas.record import Record
from kref.schemas.stored import Stored
from kref.schemas.tally import Tally


class Moments(Struct, frozen=True, array_like=True):
    """The totals of a numeric field."""

    count: int
    min: float
    max: float
    mean: float
    squares: float
    """The sum of squared distances from the mean."""


class Counts(Stored):
    """The totals of a nominal field."""

    categories: dict[str, int]
    other: int


class Totals(Stored):
    """Exact totals of some records. Totals of separate records add up."""

    projected: int
    rejected: int
    tombstones: int
    anomalies: int
    numeric: dict[str, Moments]
    nominal: dict[str, Counts]
    leading_fields: dict[str, int]

    @staticmethod
    def empty() -> "Totals":
        return Totals(0, 0, 0, 0, numeric={}, nominal={}, leading_fields={})


class Sampled(Stored):
    """A record drawn at random."""

    id: str
    record: Record
    anomaly: bool


class PartitionTime(Stored):
    """How far one partition has been read."""

    times: list[int]
    """A few of its records' times, in the order of reading: some evenly spaced, then the last.
    One time alone could be a wrong one."""
    caught_up: bool
    """All that the partition held is in this summary or an earlier one."""
    lost: bool
    """Records were passed over before those that come next."""


class Summary(Stored):
    """All that is remembered of a stretch of the stream."""

    totals: Totals
    population: int
    """How many records `sample` was drawn from."""
    sample: list[Sampled]
    anomalies: list[Point]
    """The latest flagged points, oldest first."""
    clock: str | None
    """The field that its times are from, if not the messages' own."""
    partitions: dict[str, PartitionTime]
    """By `topic:number`. A file is one partition, with an empty name."""
    reject_reason: str | None
    """The commonest."""
    groups: list[GroupSums]
    rare: list[Sampled]
    """Records of new and rare kinds, in order."""
    unmatched: int
    """How many records were of a kind that the frame lacks."""
    tallies: list[Tally]
    """One for each frame that the records were projected under."""
    examples: dict[str, list[Example]]
    """A few records whole, by the stratum that they were drawn from."""

    @staticmethod
    def of(sample: list[Sampled], population: int = 0) -> "Summary":
        """One that has nothing but a sample."""
        return Summary(
            totals=Totals.empty(),
            population=population,
            sample=sample,
            anomalies=[],
            clock=None,
            partitions={},
            reject_reason=None,
            groups=[],
            rare=[],
            unmatched=0,
            tallies=[],
            examples={},
        )


class Entry(Stored):
    """One line of the journal that workers write and the leader reads."""

    writer: str
    time: int
    summary: Summary
    inputs: list[str]
    """After an assignment: every partition of the input, whoever owns it."""
    waits: bool
    """The worker reads no further until it hears from the leader."""
    policy: str
    """The digest of the field policy that it was made under."""
