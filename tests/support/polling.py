"""Drive a `Source` until a test has what it waits for."""

import time

from msgspec.structs import replace

PATIENCE = 60


class Member:
    """A source with the least of a worker around it, and no store. `events` are its rebalances."""

    def __init__(self, source):
        self.source, self.events, self.starts = source, [], {}
        self._unplaced = ()
        source.subscribe(self)

    def __getattr__(self, name):
        return getattr(self.source, name)

    def on_assign(self, partitions):
        self.events.append("assigned")
        self._unplaced = partitions

    def on_revoke(self):
        self.events.append("revoked")
        self._unplaced = ()

    def on_lost(self):
        self.events.append("lost")
        self._unplaced = ()

    def poll(self, timeout):
        parts = self.source.poll(timeout, 10**6)
        if self._unplaced:
            self.starts, self._unplaced = self.source.seek(dict.fromkeys(self._unplaced)), ()
        return parts

    def commit(self, positions):
        offsets = {p: self.starts[p].offsets for p in positions}
        self.source.commit(
            {p: replace(offsets[p], position=n, counted=n) for p, n in positions.items()}
        )


def poll_until(source, condition):
    """Poll until `condition(runs)` holds, and return those runs."""
    runs, deadline = [], time.monotonic() + PATIENCE
    while not condition(runs):
        assert time.monotonic() < deadline, f"only {len(ids_of(runs))} messages came"
        runs += source.poll(0.1)
    return runs


def read(source, count):
    """Runs that hold at least `count` messages."""
    return poll_until(source, lambda runs: sum(len(run.offsets) for run in runs) >= count)


def values_of(runs):
    return [value for run in runs for value in run.values]


def ids_of(runs):
    return ["{}:{}:{}".format(*run.partition, offset) for run in runs for offset in run.offsets]


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]
