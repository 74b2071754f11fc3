"""Messages on their way in and out, and the two interfaces that carry them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

Outlet = Literal["points", "anomalies", "rejects"]


class Partition(NamedTuple):
    """One ordered log of messages."""

    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.number}"

    def id_prefix(self, suffix: str = "") -> str:
        """What its messages' ids start with. A topic that was made again has a `suffix`."""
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
    topic_id: str | None = None
    """Differs once a topic is deleted and made again; None where the broker does not say."""
    same_topic: bool = False
    """`topic_id` has changed only because the brokers were upgraded."""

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
    end: int | None


class Source(Protocol):
    """Partitions to read, shared out among replicas. Any call may raise `Unavailable`."""

    def poll(self, timeout: float) -> list[PartitionBatch]:
        """The next messages, bounded in number and size, at most one part a partition.

        It waits up to `timeout` seconds for the first message, and then only briefly for more.
        """

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Record the next offset to read. Partitions that have moved elsewhere are passed over."""

    def pause(self, partitions: Collection[Partition]) -> None:
        """Deliver nothing from exactly these partitions, and resume all others."""

    def extents(self) -> dict[Partition, Extent]:
        """The partitions that this consumer owns now. It does not block."""

    def backlogged(self) -> set[Partition]:
        """The partitions, whoever owns them, that hold messages which the group has yet to read."""

    def close(self) -> None:
        """Leave the group, committing nothing."""


class Sink(Protocol):
    """Where points and rejects go."""

    largest: int
    """The most bytes, key and value together, that one message may have."""

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        """Start delivering. It blocks rather than hold more than a bounded amount in flight."""

    def flush(self) -> None:
        """Return once all that was sent is acknowledged, or raise `Unavailable`."""

    def close(self) -> None:
        """Let go of the connection without waiting for deliveries."""
