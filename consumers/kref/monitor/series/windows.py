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
_HISTORY = 64
"""Of the records before the length was chosen, this many windows' are used. Older ones may be
strays with a wrong clock."""


class Window(NamedTuple):
    """A stretch of the stream that is complete."""

    start: int
    end: int
    leaves: Leaves | None
    whole: bool = True
    """If not, some of its records may be missing, and its counts mean nothing."""


class Windows:
    """What comes out depends on the records alone, not on their tallies' cuts or order."""

    def __init__(self, stored: StoredWindows | None = None) -> None:
        stored = stored or StoredWindows(None, None, [], 0, [], 0, [])
        self.length, self.closed, self.late = stored.length, stored.closed, stored.late
        self._skipped, self._counts = stored.skipped, stored.counts
        self._last_record = stored.last_record
        self._pending = list(map(Leaves.load, stored.pending))

    def stored(self) -> StoredWindows:
        pending = [leaves.stored() for leaves in self._pending]
        return StoredWindows(
            self.length,
            self.closed,
            self._skipped,
            self._last_record,
            self._counts,
            self.late,
            pending,
        )

    @property
    def pending(self) -> list[Leaves]:
        return self._pending

    def add(self, leaves: Leaves) -> None:
        """Records of a window that has closed are counted as late, and no more."""
        if self.closed is not None and (late := int(np.searchsorted(leaves.starts, self.closed))):
            self.late += int(leaves.counts[:late].sum())
            leaves = leaves.take(slice(late, None))
        if len(leaves):
            self._pending.append(leaves)

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        """Drop some fields from what waits."""
        for at, leaves in enumerate(self._pending):
            self._pending[at] = leaves.without(unwanted)

    def skip(self, until: int) -> None:
        """Records may be missing from now until this time."""
        if self.closed is not None and until > self.closed:
            self._skipped.append((self.closed, until))

    def close(self, until: int) -> Iterator[Window]:
        """The windows that end by this time."""
        if self.length is None or self.closed is None:
            self._begin(until)
        if self.length and self.closed is not None and self.closed + self.length <= until:
            self._tidy()
            while window := self._next(self.closed, self.length, until):
                yield window
        elif len(self._pending) > _HISTORY:
            self._tidy()

    def finish(self) -> Iterator[Window]:
        """All that is left at the end of a file, which may have cut the last window short."""
        if not self._pending:
            return
        last = max(int(leaves.starts[-1]) for leaves in self._pending)
        yield from self.close(last)
        while self._pending and self.length and self.closed is not None:
            if window := self._next(self.closed, self.length, last + pace.LENGTHS[-1]):
                yield window._replace(whole=False) if not self._pending else window

    def _begin(self, until: int) -> None:
        """Try ever longer beginnings of the stream, until one shows its pace."""
        if not self._pending:
            return
        self._tidy()
        if self._pending[0].layout.window == UNTIMED_WINDOW:
            self.length, self.closed = UNTIMED_WINDOW, int(self._pending[0].starts[0])
            return
        seconds, rows = np.unique(
            np.concatenate([leaves.starts for leaves in self._pending]), return_inverse=True
        )
        counts = np.bincount(rows, np.concatenate([leaves.counts for leaves in self._pending]))
        complete, tried = np.searchsorted(seconds, until - FINEST_WINDOW, "right"), 14
        while tried <= complete:
            if length := pace.choose(seconds[:tried], counts[:tried].astype(float)):
                first = int(
                    seconds[np.searchsorted(seconds, seconds[tried - 1] - _HISTORY * length)]
                )
                # The window in which the stream began is not whole.
                self.length, self.closed = length, -(-first // length) * length
                self._last_record = self.closed
                self._split(self.closed)
                return
            tried += 1 + tried // 8

    def _next(self, start: int, length: int, until: int) -> Window | None:
        first = min((int(leaves.starts[0]) for leaves in self._pending), default=2**62)
        end = (start // length + 1) * length
        if first >= end:
            stride = (start - self._last_record) // _STRIDE // length * length
            end = min(max(end, start // length * length + stride), first // length * length)
        # Just after a change of length, some workers still tally by the longer one.
        for leaves in self._pending:
            if leaves.starts[0] < end and (coarse := leaves.layout.window) > length:
                end = max(end, int(leaves.starts[0]) + coarse)
        if end > until:
            return None
        parts = self._split(end)
        whole = not any(since < end and start < to for since, to in self._skipped)
        self._skipped = [(since, to) for since, to in self._skipped if to > end]
        self.closed = end
        if parts:
            self._last_record = end
        if length != UNTIMED_WINDOW and end - start == length:
            self._counts.append(int(sum(part.counts.sum() for part in parts)))
            self.length = pace.revise(length, self._counts)
            if self.length != length or len(self._counts) >= pace.PATIENCE:
                self._counts = []
        return Window(start, end, Leaves.stacked(parts) if parts else None, whole)

    def _split(self, end: int) -> list[Leaves]:
        """Remove and return what is earlier than `end`."""
        earlier, later = [], []
        for leaves in self._pending:
            if at := int(leaves.starts.searchsorted(end)):
                earlier.append(leaves.take(slice(at)))
            if at < len(leaves):
                later.append(leaves.take(slice(at, None)) if at else leaves)
        self._pending = later
        return earlier

    def _tidy(self) -> None:
        by_layout: dict[Layout, list[Leaves]] = {}
        for leaves in self._pending:
            by_layout.setdefault(leaves.layout, []).append(leaves)
        self._pending = []
        for parts in by_layout.values():
            leaves = Leaves.stacked(parts)
            room = _CELLS // (leaves.values.shape[1] + leaves.sums.shape[1] + 1)
            self.late += int(leaves.counts[room:].sum())
            self._pending.append(leaves.take(slice(room)) if len(leaves) > room else leaves)
