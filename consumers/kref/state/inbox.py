"""Records that came by HTTP to a service with no broker, kept until they are processed."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import msgspec
from msgspec import Struct

from kref.schemas.errors import Unavailable
from kref.state import clock
from kref.state.journal import read_offsets
from kref.state.store import Change, Key, Store

NAME = "http"
"""The topic that its records' ids name. It has the one partition 0."""
MOST_BYTES = 128 << 20

_LOG = "inbox"
_NEXT = ("meta", "inbox-next")
_READER = ("meta", "inbox-reader")
_BATCH = 2000


class InboxBatch(Struct, array_like=True):
    """Records that came together. It is MessagePack, since their bytes may not be JSON."""

    offset: int
    time: int
    values: list[bytes]
    faults: dict[int, str] = {}
    """By position: why a message could not be read. Its bytes are not kept."""


class Inbox:
    """Any replica may add to it; one at a time reads it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = threading.Lock()
        self._next = 0
        self._token = b""

    def add(
        self, values: Sequence[bytes], faults: Mapping[int, str] = MappingProxyType({})
    ) -> range:
        """Store the records, and return their offsets."""
        if self._store.size(_LOG) > MOST_BYTES:
            raise Unavailable(
                f"Over {MOST_BYTES >> 20} MiB of records are waiting. Send these again shortly."
            )
        with self._turn:
            while True:
                stored = self._store.get(*_NEXT)
                # Offsets go on rising even if the store was emptied, so that ids do not repeat.
                first = max(int(stored or self._counted()), self._next)
                now = clock.now()
                batches = [
                    msgspec.msgpack.encode(
                        InboxBatch(
                            first + at,
                            now,
                            list(values[at : at + _BATCH]),
                            {n - at: why for n, why in faults.items() if at <= n < at + _BATCH},
                        )
                    )
                    for at in range(0, len(values), _BATCH)
                ]
                put = {_NEXT: b"%d" % (first + len(values))}
                if self._store.apply(Change({_NEXT: stored}, put=put, append={_LOG: batches})):
                    self._next = first + len(values)
                    return range(first, self._next)

    def become_reader(self) -> None:
        """Take a new fencing token: from now on, an earlier reader can remove nothing."""
        self._new_token({})

    def is_reader(self) -> bool:
        return self._store.get(*_READER) == self._token

    def read(self, after: int, most_bytes: int) -> list[tuple[int, InboxBatch]]:
        """Nothing, if this is no longer the reader."""
        entries = self._store.entries(_LOG, after, 1000, most_bytes)
        # A store that goes back to a snapshot then has an old token, and reading starts again.
        if not entries or not self._new_token({_READER: self._token}):
            return []
        return [
            (number, msgspec.msgpack.decode(entry, type=InboxBatch)) for number, entry in entries
        ]

    def end(self) -> int:
        """The offset that the next record will have."""
        return int(self._store.get(*_NEXT) or 0)

    def remove(self, through: int) -> bool:
        """False if this is no longer the reader."""
        return self._store.apply(Change(expect={_READER: self._token}, trim={_LOG: through}))

    def _counted(self) -> int:
        offsets = read_offsets(self._store).get(f"{NAME}:0")
        return offsets.counted if offsets else 0

    def _new_token(self, expect: dict[Key, bytes]) -> bool:
        token = secrets.token_hex(8).encode()
        if taken := self._store.apply(Change(expect, put={_READER: token})):
            self._token = token
        return taken
