"""The live feed as server-sent events.

One task reads the store while anyone watches, and keeps recent events, encoded once, in a ring.
A viewer is only a position in that ring: a slow one holds no queue and delays nobody.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

import msgspec
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from kref.api.answers import Missed, refusal
from kref.api.threads import Threads
from kref.schemas.errors import KrefError, Unavailable
from kref.schemas.report import Status

MAX_VIEWERS = 200
RING_BYTES = 16 * 2**20
"""How far a viewer may fall behind. A new one starts with at most half of it, to have slack."""
POLL_SECONDS = 0.2
_CHUNKS_PER_READ = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Tally:
    """How much of the feed lies before a position. What a viewer missed is a difference of two."""

    chunks: int = 0
    points: int = 0
    unread: int = 0
    """Chunks that left the store before they were read here, so that their points are unknown."""

    def since(self, earlier: "_Tally") -> Missed:
        known = self.unread == earlier.unread
        return Missed(self.chunks - earlier.chunks, self.points - earlier.points if known else None)


@dataclass(frozen=True, slots=True)
class _Event:
    seq: int
    data: bytes
    before: _Tally
    after: _Tally


class _Points(msgspec.Struct):
    """As much of a FeedChunk as it takes to count its points."""

    points: list[msgspec.Raw]


class _Ring:
    """The newest events, up to a size in bytes."""

    def __init__(self) -> None:
        self._events: deque[_Event] = deque()
        self._size = 0
        self._end = _Tally()

    def add(self, seq: int, chunk: bytes, *, skipped: int) -> None:
        end = self._end
        before = _Tally(end.chunks + skipped, end.points, end.unread + skipped)
        try:
            points = len(msgspec.json.decode(chunk, type=_Points).points)
        except msgspec.DecodeError:  # Damaged in the store: viewers are told that they missed it.
            self._end = _Tally(before.chunks + 1, before.points, before.unread + 1)
            return
        self._end = replace(before, chunks=before.chunks + 1, points=before.points + points)
        data = b"id: %d\n%b" % (seq, _encode("points", chunk))
        self._events.append(_Event(seq, data, before, self._end))
        self._size += len(data)
        while self._size > RING_BYTES and len(self._events) > 1:
            self._size -= len(self._events.popleft().data)

    def start(self, last_seen: int | None) -> _Tally:
        """The position after the event `last_seen`, or else at the start of recent history."""
        position, room = self._end, RING_BYTES // 2
        for event in reversed(self._events):
            if event.seq == last_seen:
                return event.after
            room -= len(event.data)
            if room > 0:
                position = event.before
            if event.seq == 1:
                break  # Anything older is from before the store was emptied.
        return position

    def missed_before(self, position: _Tally, last_seen: int) -> Missed | None:
        """What lies between a viewer's last event, which the ring has lost, and `position`."""
        following = self.next(position)
        if following is None or following.seq <= last_seen + 1:
            return None
        return Missed(following.seq - last_seen - 1, None)

    def next(self, position: _Tally) -> _Event | None:
        """The event after a position; the newest, for a viewer that the ring has left behind."""
        found = None
        for event in reversed(self._events):
            if event.after.chunks <= position.chunks:
                return found
            found = event
        if found is None or found.before == position:
            return found
        return self._events[-1]


class Broadcast:
    """Fans the store's feed and the replica's status out to viewers. Lives on the event loop."""

    def __init__(
        self, read: Callable[[int, int], list[tuple[int, bytes]]], status: Callable[[], Status]
    ) -> None:
        self.viewers = 0
        self._read = read
        self._status = status
        self._thread = Threads(1)
        self._tasks: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()
        self._closed = False
        self._ring = _Ring()
        self._last: tuple[int, bytes] | None = None
        self._status_event = b""
        self._catch_ups = 0

    def close(self) -> None:
        """End every viewer's stream."""
        self._closed = True
        self._wake()

    def join(self) -> None:
        self.viewers += 1
        if self.viewers == 1:
            self._status_event = _encode("status", msgspec.json.encode(self._status()))
            self._tasks = [asyncio.create_task(job()) for job in (self._follow, self._tick)]

    def leave(self) -> None:
        self.viewers -= 1
        if self.viewers == 0:
            for task in self._tasks:
                task.cancel()
            self._ring, self._last = _Ring(), None

    async def events(self, last_seen: int | None) -> AsyncIterator[bytes]:
        """One viewer's stream, between its `join` and its `leave`."""
        status, position = None, None
        # Another replica may have only just sent `last_seen`: wait for a read begun after now.
        caught_up = self._catch_ups + (1 if last_seen is None else 2)
        while not self._closed:
            if status is not self._status_event:
                status = self._status_event
                yield status
            elif position is None and self._catch_ups >= caught_up:
                position = self._ring.start(last_seen)
                if last_seen and (missed := self._ring.missed_before(position, last_seen)):
                    yield _encode("missed", msgspec.json.encode(missed))
            elif position is not None and (event := self._ring.next(position)):
                if event.before != position:
                    yield _encode("missed", msgspec.json.encode(event.before.since(position)))
                position = event.after
                yield event.data
            else:
                await self._changed.wait()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._status_event = _encode("status", msgspec.json.encode(self._status()))
            self._wake()

    async def _follow(self) -> None:
        while True:
            try:
                while await self._read_some():
                    pass
                self._catch_ups += 1
                self._wake()
            except Unavailable:
                pass  # The status tells viewers what the replica is waiting for.
            except KrefError as error:
                log.warning("Cannot read the live feed: %s", error)
            await asyncio.sleep(POLL_SECONDS)

    async def _read_some(self) -> bool:
        """Move chunks from the store to the ring, and say whether more may be waiting."""
        # Reading the last chunk again shows whether the store still holds the same sequence.
        last = self._last
        after = last[0] - 1 if last else 0
        chunks = await self._thread.run(lambda: self._read(after, _CHUNKS_PER_READ))
        if last and (not chunks or (chunks[0][0] == last[0] and chunks[0] != last)):
            self._last = None
            return True
        for seq, chunk in chunks:
            skipped = seq - self._last[0] - 1 if self._last else 0
            if skipped >= 0:
                self._ring.add(seq, chunk, skipped=skipped)
                self._last = seq, chunk
        return len(chunks) == _CHUNKS_PER_READ

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class LiveResponse(StreamingResponse):
    """Holds one of the viewers' places for as long as the connection lasts."""

    def __init__(self, broadcast: Broadcast, last_seen: int | None) -> None:
        unbuffered = {"cache-control": "no-store, no-transform", "x-accel-buffering": "no"}
        super().__init__(broadcast.events(last_seen), 200, unbuffered, "text/event-stream")
        self._broadcast = broadcast

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._broadcast.viewers >= MAX_VIEWERS:
            detail = f"This replica already has {MAX_VIEWERS} viewers. Close one, or add a replica."
            await refusal(503, detail)(scope, receive, send)
            return
        self._broadcast.join()
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._broadcast.leave()


def _encode(name: str, data: bytes) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)
