"""Drive a `Source` until a test has what it waits for."""

import time

PATIENCE = 60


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
