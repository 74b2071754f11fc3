"""What kref asks of a Kafka client library.

Every call that needs the brokers gives up after `broker_timeout` and raises `Disconnected`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from kref.connectors.kafka.parts import WithHeaders
from kref.records.messages import Disconnected, Partition, PartitionBatch, RebalanceListener
from kref.schemas.errors import Unavailable

When = Literal["earliest", "latest"] | int
"""An end of a partition, or a time in epoch milliseconds."""

Isolation = Literal["read_committed", "read_uncommitted"]

Header = tuple[str, bytes]

Receipt = tuple[Partition, int]
"""Where a message landed, with its offset."""


class OutOfRange(Disconnected):
    """Retention has passed the consumer, or the log was cut short behind it."""


class Undecided(Unavailable):
    """An open transaction holds offsets of the group. That is no reason to connect afresh."""

    def __init__(self, group: str) -> None:
        super().__init__(
            f"A worker of group {group} has left a transaction open. Its partitions go on once "
            "Kafka has ended that, soon after transaction.timeout.ms."
        )


class Topic(NamedTuple):
    id: str | None
    """None before Kafka 2.8, and on some other brokers."""
    partitions: int
    replicas: int


class Found(NamedTuple):
    offset: int
    time: int
    epoch: int | None
    """Of the partition's end, it is the present leader's."""


class Position(NamedTuple):
    offset: int
    epoch: int | None
    """With it, the client notices if a new leader lacks what came before `offset`."""


class Commit(NamedTuple):
    offset: int
    note: str


class Admin(Protocol):
    """Questions about the cluster. None of them makes a broker create a topic."""

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of `names` that exist."""

    def create(self, name: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        """It is no error if the topic exists. With -1 `replicas`, the brokers choose."""

    def config(self, topic: str) -> dict[str, str]:
        """The topic's settings, if the broker will tell."""

    def offsets(
        self, partitions: Collection[Partition], when: When, isolation: Isolation = "read_committed"
    ) -> dict[Partition, Found]:
        """A partition with no message at or after a given time is left out."""

    def committed(
        self, group: str, partitions: Collection[Partition], stable: bool = False
    ) -> dict[Partition, Commit]:
        """Partitions without a commit are left out.

        If they must be `stable`, it raises `Undecided` while a transaction may still move one.
        """

    def commit(self, group: str, commits: Mapping[Partition, Commit]) -> bool:
        """Commit from outside the group. False if that is refused because it has members."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """Reads messages, and commits only when told to. It belongs to one thread."""

    def subscribe(self, topics: Sequence[str], listener: RebalanceListener) -> None:
        """Join the group. `fetch` calls the listener, and each rebalance ends all reading."""

    def read_from(self, positions: Mapping[Partition, Position]) -> None:
        """Read exactly these partitions, from here. In a group, they must be assigned."""

    def fetch(self, limit: int, timeout: float) -> list[PartitionBatch]:
        """Up to `limit` messages, as soon as there is one. It may raise `OutOfRange`."""

    def positions(self) -> dict[Partition, int]:
        """In each partition that it reads: the offset after all that it has given or passed."""

    def commit(self, commits: Mapping[Partition, Commit]) -> None:
        """It raises `Fenced` if the group has moved on without this member."""

    def membership(self) -> object:
        """Its member id and generation, as they are now, for `Producer.add_offsets`."""

    def throttled_until(self) -> float:
        """When the brokers' latest delay for a quota ends, by `time.monotonic`."""

    def close(self) -> None:
        """Leave the group without calling the listener."""


class Producer(Protocol):
    """Writes with `acks=all`, to the partition that Java's client would pick for the key."""

    def send(
        self, topic: str, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        """Queue messages. The caller bounds how much is queued between flushes."""

    def flush(self) -> list[Receipt]:
        """Wait until every message is acknowledged. Each acknowledgement renews the timeout.

        If receipts were asked for, it returns one a message, in the order of sending.
        If a quota is what holds them up, it raises a plain `Unavailable`, and they stay queued.
        """

    def begin(self) -> None:
        """Open a transaction."""

    def add_offsets(self, commits: Mapping[Partition, Commit], membership: object) -> None:
        """Make these part of the transaction, or raise `Fenced`."""

    def commit(self) -> None:
        """After `Disconnected`, only the group's stable offsets tell whether it was done."""

    def abort(self) -> None: ...

    def throttled_until(self) -> float:
        """When the brokers' latest delay for a quota ends, by `time.monotonic`."""

    def close(self) -> None: ...


class Client(Protocol):
    """Opens connections, or raises `SettingsError` if the library refuses the settings."""

    def admin(self) -> Admin: ...

    def consumer(
        self,
        group: str | None,
        values: WithHeaders | None = None,
        isolation: Isolation = "read_committed",
    ) -> Consumer:
        """Without a group, it reads whatever it is told to."""

    def producer(
        self,
        size_limit: int,
        header: Header | None,
        receipts: bool,
        transactional_id: str | None = None,
    ) -> Producer:
        """No batch exceeds `size_limit` bytes, and every message carries `header`.

        Taking a `transactional_id` ends whatever transaction its last holder left open.
        """
