"""Bytes to bytes in one process: a whole replay, with its warm-up, statistics and refits."""

import itertools
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.speed import workloads
from benchmarks.speed.peers import river_bytes_to_bytes
from benchmarks.speed.result import Result, compared
from kref.schemas.settings import Settings
from kref.stream.inbox_source import FeedOnly
from kref.stream.messages import Run
from kref.stream.replay import replay
from tests.support.registry import SchemaRegistry

ROUNDS = 3


def replay_speed(messages, count, **settings):
    """Records per CPU-second."""

    def runs():
        source = workloads.repeated(messages, count)
        for first in range(1, count + 1, 5000):
            values = list(itertools.islice(source, 5000))
            yield Run(None, range(first, first + len(values)), values)

    start = time.process_time()
    stats = replay(runs(), FeedOnly(), Settings(**settings)).overview.stats
    assert stats.projected + stats.rejected == count
    assert stats.projected >= 0.98 * count
    return count / (time.process_time() - start)


def river_speed(messages, count):
    batch, start = list(workloads.repeated(messages, count)), time.process_time()
    river_bytes_to_bytes(batch)
    return count / (time.process_time() - start)


def in_turns(*measures):
    """The median of each, taking turns so that a change in the machine's load hits all alike."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [median(speeds) for speeds in zip(*rounds, strict=True)]


def bytes_to_bytes(_):
    messages = workloads.as_json(workloads.flat_records())
    broken = workloads.with_broken(messages)
    clean, damaged, river = in_turns(
        lambda: replay_speed(messages, 1_000_000),
        lambda: replay_speed(broken, 1_000_000),
        lambda: river_speed(messages, 30_000),
    )
    names = ("kref, bytes to bytes", "river, bytes to bytes")
    yield compared("Bytes to bytes, against river", clean, river, 10, names)
    yield compared("1% of the messages broken, against none", damaged, clean, 0.7)


def other_data(options):
    records = workloads.flat_records()
    with SchemaRegistry() as registry:
        speed = replay_speed(workloads.as_avro(records, registry), 500_000, registry=registry.url)
    yield Result("Bytes to bytes, the same records in Avro", f"{speed:,.0f}", "per CPU-second")
    if options.data:
        messages = workloads.nsl_kdd(options.data)
        ours, river = replay_speed(messages, 500_000), river_speed(messages, 15_000)
        yield compared("Bytes to bytes, nsl-kdd (41 fields), against river", ours, river)
        speed = replay_speed(workloads.earthquakes(options.data), 500_000)
        yield Result("Bytes to bytes, nested earthquake events", f"{speed:,.0f}", "per CPU-second")


def width(_):
    narrow, wide = (
        1e6 / replay_speed(workloads.as_json(workloads.flat_records(10_000, n - 4)), 200_000)
        for n in (100, 1000)
    )
    what, detail = (
        "Time per record, 1,000 fields against 100",
        f"{wide:.1f} against {narrow:.1f} µs",
    )
    yield Result(what, f"{wide / narrow:.1f}×", detail, "≤ 12×", wide / narrow <= 12)


def help_time(_):
    def once():
        start = time.perf_counter()
        subprocess.check_output([Path(sys.executable).with_name("kref"), "--help"])
        return time.perf_counter() - start

    seconds = median(once() for _ in range(9))
    yield Result("`kref --help`", f"{seconds:.2f} s", "wall time", "< 0.3 s", seconds < 0.3)
