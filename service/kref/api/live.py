"""The live feed as server-sent events.

One task reads the store while anyone watches, and keeps recent events, encoded once, in a ring.
A viewer is only a position in that ring: a slow one holds no queue and delays nobody.
"""

import asyncio
import logging
from collections.abc import AsyncIterator

import msgspec
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from kref.api.answers import refusal
from kref.api.ring import Ring, encode_event
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.errors import Unavailable

MAX_VIEWERS = 200
POLL_SECONDS = 0.2
_CHUNKS_PER_READ = 32

log = logging.getLogger(__name__)


class Broadcast:
    """Fans the store's feed and the replica's status out to viewers. Lives on the event loop."""

    def __init__(self, service: Service, history_bytes: int) -> None:
        self.viewers = 0
        self._feed, self._status = service.feed, service.status
        self._history_bytes = history_bytes
        self._thread = Threads(1)
        self._tasks: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()
        self._closed = False
        self._ring = Ring(self._history_bytes)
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
            self._status_event = encode_event("status", msgspec.json.encode(self._status()))
            self._tasks = [asyncio.create_task(job()) for job in (self._follow, self._tick)]

    def leave(self) -> None:
        self.viewers -= 1
        if self.viewers == 0:
            for task in self._tasks:
                task.cancel()
            self._ring, self._last = Ring(self._history_bytes), None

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
                    yield encode_event("missed", msgspec.json.encode(missed))
            elif position is not None and (event := self._ring.next(position)):
                if event.before != position:
                    yield encode_event("missed", msgspec.json.encode(event.before.since(position)))
                position = event.after
                yield event.data
            else:
                await self._changed.wait()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._status_event = encode_event("status", msgspec.json.encode(self._status()))
            self._wake()

    async def _follow(self) -> None:
        while True:
            try:
                while await self._read_some():
                    self._wake()
                self._catch_ups += 1
                self._wake()
            except Unavailable:
                pass  # The status tells viewers what the replica is waiting for.
            except Exception:
                log.exception("Cannot read the live feed. Trying again.")
            await asyncio.sleep(POLL_SECONDS)

    async def _read_some(self) -> bool:
        """Move chunks from the store to the ring. False when there were none to move."""
        last = self._last
        chunks = await self._thread.run(lambda: self._chunks_after(last))
        if chunks is None:
            self._last = None
            return True
        for seq, chunk in chunks:
            self._ring.add(seq, chunk, skipped=seq - self._last[0] - 1 if self._last else 0)
            self._last = seq, chunk
        return bool(chunks)

    def _chunks_after(self, last: tuple[int, bytes] | None) -> list[tuple[int, bytes]] | None:
        """None if the store was emptied, so that its numbers have started over."""
        if last is None:
            return self._feed.after(0, _CHUNKS_PER_READ)
        chunks = self._feed.after(last[0], _CHUNKS_PER_READ)
        again = self._feed.after(last[0] - 1, 1)
        # A higher number only means that the store has since dropped its oldest chunks.
        return chunks if again and (again[0] == last or again[0][0] > last[0]) else None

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
