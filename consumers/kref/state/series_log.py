"""The series, which are too large to store at every step: a rare dump, and the steps since.

Both go in one log. A dump is written a piece at a step, and once it is whole, all before it is
dropped. So a step costs what came in it and one piece, however many series there are.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import msgspec

from kref.schemas.stored.leader import DumpPiece, SeriesStep
from kref.state.store import Store

log = logging.getLogger(__name__)

LOG = "series"

_PIECE_BYTES = 2 << 20
_DUMP_SECONDS = 10
_DUMP_BYTES_A_SECOND = 1 << 20
"""Dumps come at most this often, and less often when they are large."""


class SeriesLog:
    """One leader's hold on the log. What `write` returns must be stored before its next call."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pieces: deque[DumpPiece] = deque()
        self._dump_at: float = 0
        self._since_dump = 0
        self._stale = True

    def read(self) -> tuple[bytes | None, list[SeriesStep]]:
        """The last whole dump and the steps since, as far as they are undamaged."""
        dump, steps = None, list[SeriesStep]()
        pieces, first = list[bytes | memoryview](), 0
        for entry in self._entries():
            if isinstance(entry, SeriesStep):
                steps.append(entry)
                continue
            if entry.number == 0:
                pieces, first = [], len(steps)
            pieces.append(entry.data)
            if len(pieces) == entry.number + 1 == entry.of:
                dump, steps = b"".join(pieces), steps[first:]
        return dump, steps

    def write(
        self, steps: Sequence[SeriesStep], dump: Callable[[], bytes]
    ) -> tuple[list[bytes], dict[str, int]]:
        """What to append to the log, and what to cap it at. `dump` comes after `steps`."""
        entries = list(map(msgspec.msgpack.encode, steps))
        self._since_dump += sum(map(len, entries))
        self._stale |= bool(steps)
        urgent = any(step.edited or step.restart for step in steps)
        if urgent or (self._stale and not self._pieces and time.monotonic() >= self._dump_at):
            whole = memoryview(dump())
            cuts = range(0, len(whole), _PIECE_BYTES)
            self._pieces = deque(
                DumpPiece(number, len(cuts), whole[at : at + _PIECE_BYTES])
                for number, at in enumerate(cuts)
            )
            self._dump_at = time.monotonic() + max(_DUMP_SECONDS, len(whole) / _DUMP_BYTES_A_SECOND)
            self._since_dump, self._stale = 0, False
        if not self._pieces:
            return entries, {}
        entries.append(msgspec.msgpack.encode(self._pieces.popleft()))
        self._since_dump += len(entries[-1])
        return entries, {} if self._pieces else {LOG: self._since_dump}

    def _entries(self) -> Iterator[SeriesStep | DumpPiece]:
        after, decoder = 0, msgspec.msgpack.Decoder(SeriesStep | DumpPiece)
        while found := self._store.entries(LOG, after, 1000, 4 * _PIECE_BYTES):
            after = found[-1][0]
            try:
                yield from (decoder.decode(document) for _, document in found)
            except (msgspec.DecodeError, UnicodeDecodeError):
                log.error("The stored series are damaged. What is lost of them is learnt again.")
                return
