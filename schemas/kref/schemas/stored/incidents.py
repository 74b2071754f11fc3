"""The history of incidents, and the outbox of notifications. Times are by the wall clock."""

from typing import Literal

from kref.schemas.incident import Chart, Trait
from kref.schemas.notification import Notification
from kref.schemas.stored import Stored


class Wanted(Stored):
    """The records that an open incident still lacks, as the leader asks workers for them."""

    slices: list[dict[str, str]]
    only: Literal["failed", "flagged"] | None
    room: int


class Listing(Stored, array_like=True):
    """An incident's line in the index: what it is found by, and when it must go."""

    id: int
    start: int
    """By stream time, as is `end`."""
    end: int
    ongoing: bool
    alert: bool
    stored: int
    """When it was last written."""
    size: int
    """In bytes, without its records."""
    records_size: int
    policy: str
    """The digest of the field policy that it was written under."""


class Details(Stored):
    """What is stored beside an incident, but for its records."""

    chart: Chart | None
    slices: list[dict[str, str]]
    """Those that changed alike, the chief first. The incident's own is only what they share."""
    traits: list[Trait]
    records: int


class OutboxEntry(Stored):
    """A notification in the outbox."""

    notification: Notification
    shows: dict[str, str]
    """Every value that its title and slice may give, by field."""
    paged_at: int | None
    """When its incident first paged."""
    replaces: Notification | None
    """The last one of its incident that paged."""


class Notified(Stored):
    """What has been said of an open incident."""

    last: OutboxEntry
    changes: int
    held: tuple[int, int] | None
    """When its page began to wait for a backlog, and the stream time then."""


class Storm(Stored):
    """The alerts that came past the cap on pages."""

    ids: list[int]
    """Those that are open."""
    count: int
    latest: OutboxEntry
    told: Notified | None


class OutboxHead(Stored):
    """The state of the outbox, whose entries are numbered from `first` to `last`."""

    first: int
    last: int
    told: dict[int, Notified]
    """By incident."""
    pages: list[int]
    """When the latest alerts first paged."""
    storm: Storm | None
    policy: str
    """The digest of the field policy that every entry has passed."""

    def firing(self) -> list[OutboxEntry]:
        """The last entry of each open incident that has paged, and of a storm."""
        told = [*self.told.values(), self.storm.told if self.storm else None]
        return [each.last for each in told if each and each.last.paged_at]
