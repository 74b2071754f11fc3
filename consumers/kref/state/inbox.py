"""Records that came by HTTP to a service with no broker, kept until they are processed."""

import secrets
import threading
import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from kref.schemas.errors import Unavailable
from kref.state.store import Change, Key, Store

MOST_BYTES = 128 << 20

_LOG = "inbox"
_NEXT = ("meta", "inbox-next")
_READER = ("meta", "inbox-reader")
_PARCEL = 2000


class Parcel(Struct, array_like=True):
    """Records that came together. It is MessagePack, since their bytes may not be JSON."""

    offset: int
    time: int
    values: list[bytes]


class Inbox:
    """Any replica may add to it; one at a time reads it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = threading.Lock()
        self._next = 0
        self._ticket = b""

    def add(self, values: Sequence[bytes]) -> range:
        """Store the records, and return their offsets."""
        if self._store.size(_LOG) > MOST_BYTES:
            raise Unavailable(
                f"Over {MOST_BYTES >> 20} MiB of records are waiting. Send these again shortly."
            )
        with self._turn:
            while True:
                stored = self._store.get(*_NEXT)
                # Offsets go on rising even if the store was emptied, so that ids do not repeat.
                first, now = max(int(stored or 0), self._next), round(time.time() * 1000)
                parcels = [
                    msgspec.msgpack.encode(Parcel(first + at, now, list(values[at : at + _PARCEL])))
                    for at in range(0, len(values), _PARCEL)
                ]
                put = {_NEXT: b"%d" % (first + len(values))}
                if self._store.apply(Change({_NEXT: stored}, put=put, append={_LOG: parcels})):
                    self._next = first + len(values)
                    return range(first, self._next)

    def become_reader(self) -> None:
        """From now on, an earlier reader can remove nothing."""
        self._new_ticket({})

    def is_reader(self) -> bool:
        return self._store.get(*_READER) == self._ticket

    def read(self, after: int, most_bytes: int) -> list[tuple[int, Parcel]]:
        """Nothing, if this is no longer the reader."""
        entries = self._store.entries(_LOG, after, 1000, most_bytes)
        # A store that goes back to a snapshot then has an old ticket, and reading starts again.
        if not entries or not self._new_ticket({_READER: self._ticket}):
            return []
        return [(number, msgspec.msgpack.decode(entry, type=Parcel)) for number, entry in entries]

    def remove(self, through: int) -> None:
        self._store.apply(Change(expect={_READER: self._ticket}, trim={_LOG: through}))

    def _new_ticket(self, expect: dict[Key, bytes]) -> bool:
        ticket = secrets.token_hex(8).encode()
        if taken := self._store.apply(Change(expect, put={_READER: ticket})):
            self._ticket = ticket
        return taken
