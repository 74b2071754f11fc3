"""The one interface to shared state: tables of documents, logs of entries, and leases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

Key = tuple[str, str]
"""A table, and the name of a document in it."""


@dataclass(frozen=True)
class Change:
    """Writes that happen all together or not at all, in the order listed here."""

    expect: Mapping[Key, bytes | None] = field(default_factory=dict)
    """Nothing happens unless these documents are exactly so. None means absent."""
    trim: Mapping[str, int] = field(default_factory=dict)
    """By log: drop the entries up to and including this number."""
    put: Mapping[Key, bytes | None] = field(default_factory=dict)
    """None deletes."""
    append: Mapping[str, Sequence[bytes]] = field(default_factory=dict)
    cap: Mapping[str, int] = field(default_factory=dict)
    """By log: drop the oldest entries until it holds at most this many bytes."""


class Store(Protocol):
    """The state of one stream. Calls block, are thread-safe, and may raise `Unavailable`."""

    def get(self, table: str, name: str) -> bytes | None:
        """One document."""

    def many(self, table: str, names: Sequence[str]) -> list[bytes | None]:
        """Several documents, in one request."""

    def table(self, table: str) -> dict[str, bytes]:
        """Every document in a table, as of one moment."""

    def entries(self, log: str, after: int, limit: int, most_bytes: int) -> list[tuple[int, bytes]]:
        """Entries numbered above `after`; numbers rise by one from 1.

        It stops at `limit` entries, or with the one that reaches `most_bytes`.
        """

    def size(self, log: str) -> int:
        """The bytes that a log holds."""

    def apply(self, change: Change) -> bool:
        """False if an expectation failed. After `Unavailable` it may or may not have happened."""

    def compact(self) -> None:
        """Leave no trace of what was deleted, as far as that is in kref's hands."""

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lease, unless another holds it. 0 seconds gives it up."""

    def eviction_policy(self) -> str | None:
        """The rule by which it drops data when it is full, if it has one."""

    def close(self) -> None:
        """Let go of the connection."""
