"""Messages on their way in and out, and the two interfaces that carry them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from kref.schemas.errors import Unavailable
from kref.schemas.report import Jump
from kref.schemas.stored.offsets import Offsets

Outlet = Literal["points", "anomalies", "rejects"]

UNREAD = Offsets(
    position=0, counted=0, epoch=None, topic_id=None, generation=0, suffix="", group=None
)


class Disconnected(Unavailable):
    """A source or a sink cannot go on. Connect afresh, and read again from the last commit."""


class Fenced(Disconnected):
    """Another worker has taken over, so what this one has not committed is no longer its own."""


class Partition(NamedTuple):
    """One ordered log of messages."""

    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.number}"

    def id_prefix(self, suffix: str = "") -> str:
        """What its messages' ids start with. Offsets that are used again get a `suffix`."""
        return f"{self.topic}{suffix}:{self.number}:"


@dataclass(frozen=True)
class PartitionBatch:
    """Messages from one partition, at least one, in order. Offsets may have gaps."""

    partition: Partition | None
    """None for a file, whose offsets are record numbers from 1."""
    offsets: Sequence[int]
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None] | None = None
    times: Sequence[int | None] | None = None
    """Epoch milliseconds."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """By position in this part: why the source itself could not read a message."""
    originals: Mapping[int, bytes | None] = field(default_factory=dict)
    """By offset: the message as it was sent, where `values` has it translated."""
    epoch: int | None = None
    """The leader epoch under which the last message was written, where the broker says."""

    @cached_property
    def size(self) -> int:
        """The bytes of its values."""
        return sum(map(len, filter(None, self.values)))

    def between(self, start: int, end: int) -> "PartitionBatch":
        """The messages from position `start` up to `end`."""
        return replace(
            self,
            offsets=self.offsets[start:end],
            values=self.values[start:end],
            keys=self.keys and self.keys[start:end],
            times=self.times and self.times[start:end],
            faults={at - start: why for at, why in self.faults.items() if start <= at < end},
        )


class Extent(NamedTuple):
    """Where a consumer stands in a partition, as far as is known."""

    position: int | None
    """The offset after all that `poll` has given, or has passed over as no message."""
    end: int | None
    """Where the partition ended, a few seconds ago at most."""


class Discontinuity(NamedTuple):
    """A gap or a rewind in a partition."""

    jump: Jump
    offsets: range
    """Those that are skipped, or that come again."""


class Start(NamedTuple):
    """Where the reading of a partition resumes, and why that is not where it had stopped."""

    offsets: Offsets
    discontinuities: Sequence[Discontinuity] = ()


class RebalanceListener(Protocol):
    """Told, from within `Source.poll`, of changes in what it owns. Each is of all partitions."""

    def on_assign(self, partitions: Collection[Partition]) -> None:
        """These are now its own. Nothing comes from them until `Source.seek`."""

    def on_revoke(self) -> None:
        """It must give up its partitions, and may commit before it returns."""

    def on_lost(self) -> None:
        """Another worker may already have its partitions, so it must commit nothing."""


class Source(Protocol):
    """Partitions to read, shared out among workers. Any call may raise `Unavailable`."""

    def subscribe(self, listener: RebalanceListener) -> None:
        """Ask for a share of the partitions."""

    def seek(self, stored: Mapping[Partition, Offsets | None]) -> dict[Partition, Start]:
        """Begin to read the assigned partitions, given what the store knows of each."""

    def poll(self, timeout: float, most: int) -> list[PartitionBatch]:
        """Up to `most` messages, bounded in size too. Within an assignment, offsets only rise.

        It waits up to `timeout` seconds for the first message, and then only briefly for more.
        """

    def commit(self, offsets: Mapping[Partition, Offsets]) -> None:
        """Record where to resume, or raise `Fenced`."""

    def pause(self, partitions: Collection[Partition]) -> None:
        """Deliver nothing from exactly these partitions until the next assignment."""

    def extents(self) -> dict[Partition, Extent]:
        """The assigned partitions, paused or not. It does not block."""

    def partitions(self) -> list[Partition]:
        """All the partitions, whoever owns them. It does not block."""

    def throttle(self) -> str | None:
        """The quota that has lately slowed it down, in a sentence."""

    def close(self) -> None:
        """Leave the group, committing nothing and calling no listener."""


class Sink(Protocol):
    """Where points and rejects go."""

    largest: int
    """The most bytes, key and value together, that one message may have."""

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        """Start delivering. It blocks rather than hold more than a bounded amount in flight."""

    def flush(self) -> None:
        """Return once all that was sent is acknowledged, or raise `Unavailable`.

        Unless that is `Disconnected`, the rest is still on its way, and it may be called again.
        """

    def throttle(self) -> str | None:
        """The quota that has lately slowed it down, in a sentence."""

    def close(self) -> None:
        """Let go of the connection without waiting for deliveries."""
