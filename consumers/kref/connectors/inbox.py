"""The inbox as a source, and the sink of a service that has no broker."""

import contextlib
import secrets
import time
from collections.abc import Collection, Mapping, Sequence

from kref.records.messages import Extent, Outlet, Partition, PartitionBatch
from kref.schemas.errors import Unavailable
from kref.state.inbox import Inbox
from kref.state.store import Store

PARTITION = Partition("http", 0)

_LEASE_SECONDS = 4
_IDLE_SECONDS = 0.1
_MOST_BYTES = 1 << 20


class InboxSource:
    """One partition, owned by whichever worker holds its lease."""

    def __init__(self, store: Store) -> None:
        self._store, self._inbox = store, Inbox(store)
        self._holder = secrets.token_hex(8)
        self._owner = self._paused = False
        self._renew_at = 0.0
        self._read = 0
        self._ends: dict[int, int] = {}
        """By the offset that follows it: the number of each parcel that is read but not removed."""

    def poll(self, timeout: float) -> list[PartitionBatch]:
        if time.monotonic() >= self._renew_at:
            self._renew()
        wanted = self._owner and not self._paused
        parcels = self._inbox.read(self._read, _MOST_BYTES) if wanted else []
        if not parcels:
            time.sleep(min(timeout, _IDLE_SECONDS) if wanted else timeout)
            return []
        offsets: list[int] = []
        values: list[bytes] = []
        times: list[int] = []
        for number, parcel in parcels:
            offsets += range(parcel.offset, parcel.offset + len(parcel.values))
            values += parcel.values
            times += [parcel.time] * len(parcel.values)
            self._read = self._ends[offsets[-1] + 1] = number
        return [PartitionBatch(PARTITION, offsets, values, times=times)]

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        if (number := self._ends.get(offsets.get(PARTITION, 0))) is not None:
            self._inbox.remove(number)
            self._ends = {end: later for end, later in self._ends.items() if later > number}

    def pause(self, partitions: Collection[Partition]) -> None:
        self._paused = PARTITION in partitions

    def extents(self) -> dict[Partition, Extent]:
        return {PARTITION: Extent(None, None)} if self._owner else {}

    def backlogged(self) -> set[Partition]:
        return set()

    def close(self) -> None:
        with contextlib.suppress(Unavailable):
            self._store.lease("inbox", self._holder, 0)

    def _renew(self) -> None:
        self._owner = self._store.lease("inbox", self._holder, _LEASE_SECONDS)
        if self._owner and not self._inbox.is_reader():
            self._inbox.become_reader()
            self._read, self._ends = 0, {}
        self._renew_at = time.monotonic() + _LEASE_SECONDS / 4


class FeedOnly:
    """With no broker, points reach people through the feed, and rejects in the HTTP answer."""

    largest = 1 << 30

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        """There is nowhere to send them."""

    def flush(self) -> None:
        """Nothing is ever in flight."""

    def close(self) -> None:
        """Nothing is open."""
