"""What is kept with an incident: its chart, its records, and what sets them apart."""

from msgspec import Raw, Struct, field

from kref.schemas.point import Point
from kref.schemas.record import Kind
from kref.schemas.report import Incident


class Chart(Struct, kw_only=True):
    """An incident's series before and during it, in the unit of its `observed`. Null is unknown."""

    slice: dict[str, str] = field(default_factory=dict)
    """The series' own, which may be broader than the incident's, or one of several in it."""
    step: int
    """How long each entry lasts."""
    times: list[int]
    """When each starts, oldest first."""
    observed: list[float | None]
    expected: list[float | None]
    low: list[float | None]
    """With `high`, the usual range."""
    high: list[float | None]


class Bins(Struct, kw_only=True):
    """Two histograms of shares on one scale. Values beyond its ends count in the end bins."""

    low: float
    high: float
    logarithmic: bool
    inside: list[float]
    outside: list[float]


class Trait(Struct, kw_only=True):
    """How one field tells a group of records from others."""

    field: str
    kind: Kind
    separation: float
    """From 0, for the same distribution on both sides, to 1 for no overlap."""
    category: str | None = None
    """Of a nominal field: the one that the group has most in excess. Null stands for missing."""
    inside: float | None
    """That category's share; or a number's median, which is null if most values are missing."""
    outside: float | None
    bins: Bins | None = None


class Example(Struct, kw_only=True):
    """A record, with its point."""

    point: Point
    record: Raw
    """As it was sent, after the field policy, or null if it is over 64 KiB. Integers are exact."""
    values: dict[str, float | str]
    """Those that it has in the fields of its point's frame."""
    failed: bool


class Examples(Struct, kw_only=True):
    """Some of an incident's records, and normal ones to compare them with, each oldest first."""

    records: list[Example] = field(default_factory=list)
    normal: list[Example] = field(default_factory=list)
    """Drawn evenly from the whole stream."""
    before: list[Example] = field(default_factory=list)
    """Normal ones of its own slice, from before it began."""


class IncidentDetail(Incident, kw_only=True):
    """An incident, with what shows it."""

    chart: Chart | None = None
    traits: list[Trait] = field(default_factory=list)
    """What sets its records apart from the normal ones, the most telling first."""
    records: int = 0
    """How many of its records are kept."""


class IncidentPage(Struct):
    """Some incidents, newest first."""

    incidents: list[Incident]
    next: int | None
    """Give it as `before` for the next page."""
