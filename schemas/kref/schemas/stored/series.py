"""The leader's series and incidents. Times are the stream's, in milliseconds."""

from typing import Literal

from kref.schemas.point import Point
from kref.schemas.report import Incident
from kref.schemas.stored import Stored
from kref.schemas.tally import Layout

Measure = Literal["count", "failures", "flagged", "level"]


class Array(Stored):
    """An array, with its type as numpy spells it."""

    type: str
    shape: list[int]
    data: bytes


Arrays = dict[str, dict[str, Array]]
"""By owner and name. Each has a last axis of series."""


class StoredLeaves(Stored):
    """Records added up by leaf."""

    layout: Layout
    arrays: dict[str, Array]
    examples: list[tuple[list[int], Point]]


class StoredWindows(Stored):
    """The windows that have not closed."""

    length: int | None
    closed: int | None
    untimed: bool
    skipped: list[tuple[int, int]]
    last_record: int
    seconds: dict[int, int]
    """Until the length is chosen: the records in each second that had any."""
    counts: list[int]
    late: int
    rate: float
    """Records a millisecond, when the length was chosen."""
    pending: list[StoredLeaves]


class StoredSeries(Stored):
    """One family of series."""

    hour: int | None
    arrays: Arrays
    trail: dict[str, Array]
    """The latest windows, by their ends."""
    repeats: tuple[int, int]
    """A checksum of the latest window, and how many before it had the same."""


class StoredAllSeries(Stored):
    """Every series, and what its key stands for."""

    counts: StoredSeries
    levels: StoredSeries
    names: dict[int, tuple[str, str]]
    cuts: list[tuple[Measure, tuple[str, ...]]]
    cut_born: list[int]
    layout: Layout | None
    dropped: int


class Finding(Stored):
    """One series that has left its usual range."""

    key: int
    measure: Measure
    number: str | None
    """For a level: the field."""
    slice: dict[str, str]
    rise: bool
    start: int
    end: int
    """When it was last out of range."""
    observed: float
    expected: float
    """For a count: records a second. For a level: the cube root. Otherwise a share."""
    shown: tuple[float, float]
    """The same two as users are told them: a level's are plain means."""
    weight: float
    """Seconds for a count, and otherwise records."""
    evidence: float
    open: bool
    root: bool
    """No other finding of its incident accounts for it."""
    new: bool
    """Its slice has only just appeared."""


class OpenIncident(Stored):
    """An incident, and what keeps it open."""

    incident: Incident
    findings: list[Finding]
    """The strongest."""
    subject: tuple[str, str]
    """The commonest way in which its records fail, or the field that their flags blame."""
    usual_end: int | None
    """For one that recurs: the time at which it has lasted too long to be what was seen before."""
    described: int
    since: int
    """When its wait to become normal began."""
    active: int
    """When any of its series was last out of range."""
    adopted: bool
    """A frame has adopted flagged records since it opened."""


class Precedent(Stored):
    """A closed incident, which may come again at the same time of day or week, or be undone."""

    id: int
    start: int
    end: int
    findings: list[Finding]
    """The strongest."""
    accepted: bool
    """What is like it is a notice at any time."""
    lasting: bool
    """It never recovered, and has been taken as normal."""


class Trace(Stored):
    """What an incident's chart is drawn from."""

    finding: Finding
    dispersion: float
    start: int
    end: int
    step: int
    steps: list[list[float]]
    """Each has its weight, and that times the observed, expected, low and high."""


class Acceptance(Stored):
    """An incident that was accepted while open, and what its series knew until then."""

    case: OpenIncident
    counts: Arrays
    levels: Arrays


class Cases(Stored):
    """The incidents, and what is remembered of them."""

    open: list[OpenIncident]
    closed: list[Incident]
    traces: dict[int, Trace]
    precedents: list[Precedent]
    acceptances: list[Acceptance]
    last_id: int


class StoredIncidents(Stored):
    """All that is known of the stream in time."""

    windows: StoredWindows
    series: StoredAllSeries
    history: list[StoredLeaves]
    cases: Cases
