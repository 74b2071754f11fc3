"""Bytes to bytes, with no broker."""

import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

from benchmarks.speed import workloads
from benchmarks.speed.peers import river_bytes_to_bytes
from benchmarks.speed.result import Result, compared
from kref.connectors.inbox import FeedOnly
from kref.connectors.kafka.source import MOST_BYTES, MOST_MESSAGES
from kref.pipeline.fitting import fit_records
from kref.pipeline.survey import survey
from kref.records.messages import UNREAD, Partition, PartitionBatch, Start
from kref.runtime.collector import rare_collections
from kref.runtime.replay import replay
from kref.runtime.worker.loop import Worker
from kref.runtime.worker.reporter import Reporter
from kref.schemas.settings import Settings
from kref.state.frames import Frames
from kref.state.sqlite_store import SqliteStore
from tests.support.registry import FakeRegistry

ROUNDS = 3
PARTITION = Partition("events", 0)


class Backlog:
    """A source that is never behind, and stops the worker when it runs out."""

    def __init__(self, messages, count):
        self.stop = threading.Event()
        self._messages, self._offset = workloads.repeated(messages, count), 0
        self._size = min(MOST_MESSAGES, MOST_BYTES // len(messages[0]))

    def subscribe(self, listener):
        listener.on_assign([PARTITION])

    def seek(self, _):
        return {PARTITION: Start(UNREAD)}

    def poll(self, _, most):
        if not (values := list(itertools.islice(self._messages, min(self._size, most)))):
            self.stop.set()
            return []
        offsets = range(self._offset, self._offset + len(values))
        self._offset = offsets.stop
        times = [round(time.time() * 1000)] * len(values)
        return [PartitionBatch(PARTITION, offsets, values, times=times)]

    def commit(self, offsets):
        self.committed = offsets[PARTITION].position

    def extents(self):
        return {}

    def partitions(self):
        return [PARTITION]

    def pause(self, _):
        pass

    def throttle(self):
        return None


def worker_speed(messages, count, **chosen):
    """Records per CPU-second of a real worker, with its statistics, sample and feed in SQLite.

    It has a process to itself, as in a service, and a frame fitted to the first 4,000 messages.
    """
    settings = Settings(**chosen)
    first = survey(
        [PartitionBatch(None, range(4000), list(workloads.repeated(messages, 4000)))], settings
    )
    frame = fit_records(first.records, settings)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run_worker, messages, count, settings, frame).result()


def run_worker(messages, count, settings, frame):
    source, reports = Backlog(messages, count), []
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), rare_collections():
        store = SqliteStore(Path(folder), "events")
        Frames(store).publish(frame, "fitted")
        reporter = Reporter(reports.append)
        worker = Worker(settings, store, lambda _: (source, FeedOnly()), reporter, source.stop)
        start = time.process_time()
        worker.run()
        seconds = time.process_time() - start
    assert source.committed == count
    assert reports[-1].projected >= 0.98 * count
    return count / seconds


def replay_speed(messages, count, **settings):
    """Records per CPU-second of a file replay, which also warms up, watches drift and refits."""

    def parts():
        source = workloads.repeated(messages, count)
        for first in range(1, count + 1, 5000):
            values = list(itertools.islice(source, 5000))
            yield PartitionBatch(None, range(first, first + len(values)), values)

    start = time.process_time()
    stats = replay(parts(), FeedOnly(), Settings(**settings)).overview.stats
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
    clean, damaged, replayed, river = in_turns(
        lambda: worker_speed(messages, 1_000_000),
        lambda: worker_speed(broken, 1_000_000),
        lambda: replay_speed(messages, 1_000_000),
        lambda: river_speed(messages, 30_000),
    )
    names = ("kref, bytes to bytes", "river, bytes to bytes")
    yield compared("Bytes to bytes in a worker, against river", clean, river, 10, names)
    yield compared("Bytes to bytes in a file replay, with refits, against river", replayed, river)
    yield compared("1% of the messages broken, against none", damaged, clean, 0.7)


def other_data(options):
    records = workloads.flat_records()
    with FakeRegistry() as registry:
        speed = worker_speed(workloads.as_avro(records, registry), 300_000, registry=registry.url)
    yield Result("Bytes to bytes, the same records in Avro", f"{speed:,.0f}", "per CPU-second")
    if options.data:
        messages = workloads.nsl_kdd(options.data)
        ours, river = worker_speed(messages, 300_000), river_speed(messages, 15_000)
        yield compared("Bytes to bytes, nsl-kdd (41 fields), against river", ours, river)
        speed = worker_speed(workloads.earthquakes(options.data), 300_000)
        yield Result("Bytes to bytes, nested earthquake events", f"{speed:,.0f}", "per CPU-second")


def width(_):
    narrow, wide = (
        1e6 / worker_speed(workloads.as_json(workloads.flat_records(5000, n - 4)), 100_000)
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
