"""Holds tallies until the watermark has passed, and gives them back a window at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kref.monitor.series import pace
from kref.monitor.series.leaves import Leaves
from kref.schemas.stored.series import StoredWindows
from kref.schemas.tally import FINEST_WINDOW, UNTIMED_WINDOW, Layout

_CELLS = 8_000_000
"""Of all that waits, about 100 MB. Past it, what lies farthest ahead is dropped."""
_STRIDE = 100
"""An empty window is at least this many times shorter than the silence before it, or one length."""
_EARLY = 16
"""Until the pace is known, windows grow by a second for each so many seconds that had records."""
_UNTIDY = 64
_STRAY = 1000
"""At the end of a file, records this many windows past all the others have a wrong time."""


class Window(NamedTuple):
    """A stretch of the stream that is complete."""

    start: int
    end: int
    leaves: Leaves | None
    whole: bool
    """If not, some of its records may be missing, and its counts mean nothing."""
    early: bool
    """The stream's pace is not yet known, so its length is arbitrary."""


class Windows:
    """What comes out depends on the records alone, not on their tallies' cuts or order."""

    def __init__(self, stored: StoredWindows | None = None) -> None:
        stored = stored or StoredWindows(None, None, False, [], 0, {}, [], 0, 0, [])
        self.length, self.closed, self.late = stored.length, stored.closed, stored.late
        self.untimed = stored.untimed
        self._skipped, self._last_record = stored.skipped, stored.last_record
        self._seconds, self._counts = stored.seconds, stored.counts
        self._rate = stored.rate
        self.pending = list(map(Leaves.load, stored.pending))

    def stored(self) -> StoredWindows:
        state = self._skipped, self._last_record, self._seconds, self._counts, self.late
        pending = [leaves.stored() for leaves in self.pending]
        return StoredWindows(self.length, self.closed, self.untimed, *state, self._rate, pending)

    def add(self, leaves: Leaves) -> None:
        """Records of a window that has closed are counted as late, and no more."""
        if self.closed is not None and (late := int(np.searchsorted(leaves.starts, self.closed))):
            self.late += int(leaves.counts[:late].sum())
            leaves = leaves.take(slice(late, None))
        if len(leaves):
            self.pending.append(leaves)

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        """Drop some fields from what waits."""
        for at, leaves in enumerate(self.pending):
            self.pending[at] = leaves.without(unwanted)

    def skip(self, until: int) -> None:
        """Records may be missing from now until this time."""
        if self.closed is not None and until > self.closed:
            self._skipped.append((self.closed, until))

    def close(self, until: int) -> Iterator[Window]:
        """The windows that end by this time."""
        if len(self.pending) > _UNTIDY:
            self._tidy()
        while window := self._next(until):
            yield window

    def finish(self) -> Iterator[Window]:
        """All that is left at the end of a file."""
        while self.pending:
            if self.closed and self.length and self._first() - self.closed > _STRAY * self.length:
                return
            if window := self._next(2**62):
                yield window

    def _first(self) -> int:
        return min((int(leaves.starts[0]) for leaves in self.pending), default=2**62)

    def _next(self, until: int) -> Window | None:
        first = self._first()
        start, early = first if self.closed is None else self.closed, self.length is None
        self.untimed |= early and any(p.layout.window == UNTIMED_WINDOW for p in self.pending)
        if self.untimed:
            self.length, early = pace.untimed(start), False
        length = self.length or FINEST_WINDOW * (1 + len(self._seconds) // _EARLY)
        end = (start // length + 1) * length
        if first >= end and self.closed is not None:
            stride = (start - self._last_record) // (1 if early else _STRIDE)
            end = min(max(end, (start + stride) // length * length), first // length * length)
        # Just after a change of length, some workers still tally by the longer one.
        for leaves in self.pending:
            if leaves.starts[0] < end and (coarse := leaves.layout.window) > length:
                end = max(end, int(leaves.starts[0]) + coarse)
        if end > until:
            return None
        parts = self._split(end)
        stacked = Leaves.stacked(parts) if parts else None
        whole = not any(since < end and start < to for since, to in self._skipped)
        self._skipped = [(since, to) for since, to in self._skipped if to > end]
        self.closed, self._last_record = end, end if stacked else self._last_record
        if early and stacked:
            self._try_pace(stacked)
        elif not (early or self.untimed) and end - start == length:
            self._counts.append(int(stacked.counts.sum()) if stacked else 0)
            self.length = pace.revise(length, self._counts, self._rate)
            if self.length != length:
                self._rate = sum(self._counts) / len(self._counts) / length
            if self.length != length or len(self._counts) >= pace.PATIENCE:
                self._counts = []
        # The first window of a new length is cut short, and is no measure of a periodic stream.
        return Window(start, end, stacked, whole and end - start >= length, early)

    def _try_pace(self, leaves: Leaves) -> None:
        for second, count in zip(leaves.starts.tolist(), leaves.counts.tolist(), strict=True):
            self._seconds[second] = self._seconds.get(second, 0) + int(count)
        counts = np.array(list(self._seconds.values()), float)
        if length := pace.choose(np.array(list(self._seconds)), counts):
            self._rate = float(counts.sum()) / (max(self._seconds) - min(self._seconds) + length)
            self.length, self._seconds = length, {}

    def _split(self, end: int) -> list[Leaves]:
        """Remove and return what is earlier than `end`."""
        earlier, later = [], []
        for leaves in self.pending:
            if at := int(leaves.starts.searchsorted(end)):
                earlier.append(leaves.take(slice(at)))
            if at < len(leaves):
                later.append(leaves.take(slice(at, None)) if at else leaves)
        self.pending = later
        return earlier

    def _tidy(self) -> None:
        by_layout: dict[Layout, list[Leaves]] = {}
        for leaves in self.pending:
            by_layout.setdefault(leaves.layout, []).append(leaves)
        self.pending = []
        for parts in by_layout.values():
            leaves = Leaves.stacked(parts)
            room = _CELLS // (leaves.values.shape[1] + 3 * leaves.sums.shape[1] + 2)
            self.late += int(leaves.counts[room:].sum())
            self.pending.append(leaves.take(slice(room)) if len(leaves) > room else leaves)
