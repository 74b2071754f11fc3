"""The recent events of the live feed, which all of a replica's viewers share."""

from collections import deque
from dataclasses import dataclass, replace

import msgspec

from kref.api.answers import Missed

SLACK_BYTES = 8 * 2**20
"""How far a viewer may fall behind, beyond the history that a new viewer starts with."""


@dataclass(frozen=True, slots=True)
class Position:
    """A place in the feed, as what lies before it. What a viewer missed is a difference of two."""

    chunks: int = 0
    points: int = 0
    unread: int = 0
    """Chunks that left the store before they were read here, so that their points are unknown."""

    def since(self, earlier: "Position") -> Missed:
        known = self.unread == earlier.unread
        return Missed(self.chunks - earlier.chunks, self.points - earlier.points if known else None)


@dataclass(frozen=True, slots=True)
class Event:
    """A `points` event, as it goes over the wire."""

    seq: int
    data: bytes
    before: Position
    after: Position


class _Points(msgspec.Struct):
    """As much of a FeedChunk as it takes to count its points."""

    points: list[msgspec.Raw]


class Ring:
    """The newest events, up to a size in bytes."""

    def __init__(self, history_bytes: int) -> None:
        self._history_bytes = history_bytes
        self._events: deque[Event] = deque()
        self._size = 0
        self._end = Position()

    def add(self, seq: int, chunk: bytes, *, skipped: int) -> None:
        end = self._end
        before = Position(end.chunks + skipped, end.points, end.unread + skipped)
        try:
            points = len(msgspec.json.decode(chunk, type=_Points).points)
        except msgspec.DecodeError:  # Damaged in the store: viewers are told that they missed it.
            self._end = Position(before.chunks + 1, before.points, before.unread + 1)
            return
        self._end = replace(before, chunks=before.chunks + 1, points=before.points + points)
        data = b"id: %d\n%b" % (seq, encode_event("points", chunk))
        self._events.append(Event(seq, data, before, self._end))
        self._size += len(data)
        while self._size > self._history_bytes + SLACK_BYTES and len(self._events) > 1:
            self._size -= len(self._events.popleft().data)

    def start(self, last_seen: int | None) -> Position:
        """The position after the event `last_seen`, or else at the start of recent history."""
        position, room = self._end, self._history_bytes
        for event in reversed(self._events):
            if event.seq == last_seen:
                return event.after
            if room > 0:
                position = event.before
            room -= len(event.data)
            if event.seq == 1:
                break  # Anything older is from before the store was emptied.
        return position

    def missed_before(self, position: Position, last_seen: int) -> Missed | None:
        """What lies between a viewer's last event, which the ring has lost, and `position`."""
        following = self.next(position)
        if following is None or following.seq <= last_seen + 1:
            return None
        return Missed(following.seq - last_seen - 1, None)

    def next(self, position: Position) -> Event | None:
        """The event after a position; the newest, for a viewer that the ring has left behind."""
        found = None
        for event in reversed(self._events):
            if event.after.chunks <= position.chunks:
                return found
            found = event
        if found is None or found.before == position:
            return found
        return self._events[-1]


def encode_event(name: str, data: bytes) -> bytes:
    """A server-sent event. `data` is one line of JSON."""
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)
