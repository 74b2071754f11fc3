"""A real worker with no broker, and the river transformer."""

import gc
import itertools
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from benchmarks.speed import workloads
from benchmarks.speed.result import costlier, in_turns
from kref.connectors.inbox import FeedOnly
from kref.connectors.kafka.source import MOST_BYTES, MOST_MESSAGES
from kref.records.messages import UNREAD, Partition, PartitionBatch, Start
from kref.runtime.collector import rare_collections
from kref.runtime.replay import replay
from kref.runtime.worker.loop import Worker
from kref.runtime.worker.reporter import Reporter
from kref.schemas.settings import Settings
from kref.state.frames import Frames
from kref.state.sqlite_store import SqliteStore

PARTITION = Partition("events", 0)


class Backlog:
    """A source that is never behind, and stops the worker once all is committed."""

    def __init__(self, messages, count):
        self.stop, self._count = threading.Event(), count
        self.start = None
        self._messages, self._offset = workloads.repeated(messages, count), 0
        self._size = min(MOST_MESSAGES, MOST_BYTES // len(messages[0]))

    def subscribe(self, listener):
        listener.on_assign([PARTITION])

    def seek(self, _):
        return {PARTITION: Start(UNREAD)}

    def poll(self, timeout, most):
        if not (values := list(itertools.islice(self._messages, min(self._size, most)))):
            self.stop.wait(timeout)
            return []
        offsets = range(self._offset, self._offset + len(values))
        self._offset = offsets.stop
        times = [round(time.time() * 1000)] * len(values)
        return [PartitionBatch(PARTITION, offsets, values, times=times)]

    def commit(self, offsets):
        if (position := offsets[PARTITION].position) <= self._count / 2 or not self.start:
            self.start = position, time.process_time()
        if position == self._count:
            self.speed = (position - self.start[0]) / (time.process_time() - self.start[1])
            self.stop.set()

    def extents(self):
        return {}

    def partitions(self):
        return [PARTITION]

    def pause(self, _):
        pass

    def throttle(self):
        return None


def frame_for(messages):
    """The last frame of a replay of them."""
    part = PartitionBatch(None, range(1, len(messages) + 1), messages)
    return replay([part], FeedOnly(), Settings()).frame


def worker_speed(messages, count, frame):
    """Events per CPU-second, with the statistics, the sample and the feed stored in SQLite.

    The first half is left out, and with it the burst that the feed and the sample allow.
    """
    source, reports = Backlog(messages, count), []
    gc.collect()
    with tempfile.TemporaryDirectory() as folder, rare_collections():
        store = SqliteStore(Path(folder), "events")
        Frames(store).publish(frame, "fitted")
        reporter = Reporter(reports.append)
        worker = Worker(Settings(), store, lambda _: (source, FeedOnly()), reporter, source.stop)
        worker.run()
    assert reports[-1].projected >= 0.98 * count
    return source.speed * reports[-1].projected / count


def broken():
    messages = workloads.as_json(workloads.flat_records())
    speed = partial(worker_speed, count=150_000, frame=frame_for(messages[:2000]))
    speeds = in_turns(partial(speed, workloads.with_broken(messages)), partial(speed, messages))
    yield costlier("A worker with 1% of the messages broken, against none", *speeds, 1.4)


# What grows, from what to what, the most that an event may then cost, and the messages for each.
GROWTH = {
    "Fields in a record": (workloads.wide_json, 100, 1000, 12, 30_000, 6000),
    "Fields in JSON inside a string": (workloads.nested_text, 20, 200, 12, 70_000, 16_000),
    "Words in a log line": (workloads.wordy_lines, 10, 100, 12, 70_000, 50_000),
    "Keys in a map keyed by data": (workloads.keyed_maps, 5, 50, 12, 70_000, 50_000),
    "Spans in a message of OTLP": (workloads.otlp_spans, 100, 1000, 1.2, 600, 60),
    "Entities": (workloads.devices, 100, 10_000, 1.2, 200_000, 200_000),
}


def growth():
    for what, (make, usual, large, target, *counts) in GROWTH.items():
        inputs = zip((make(usual), make(large)), counts, strict=True)
        speeds = [worker_speed(each, count, frame_for(each)) for each, count in inputs]
        yield costlier(f"{what}, {large:,} against {usual:,}", *speeds[::-1], target)


def transformer():
    from river import anomaly, preprocessing

    from kref.projection import KRef

    records = [
        {name: value for name, value in record.items() if isinstance(value, float)}
        for record in workloads.flat_records(20_000, 12)
    ]

    def speed(model, use, records):
        start = time.process_time()
        for record in records:
            use(model, record)
            model.learn_one(record)
        return len(records) / (time.process_time() - start)

    scaler = preprocessing.MinMaxScaler()
    scaled = [scaler.learn_one(record) or scaler.transform_one(record) for record in records]
    ours, trees = in_turns(
        lambda: speed(KRef(), KRef.transform_one, records),
        lambda: speed(anomaly.HalfSpaceTrees(seed=0), anomaly.HalfSpaceTrees.score_one, scaled),
    )
    yield costlier("`KRef`'s learn and transform, against HalfSpaceTrees' two", ours, trees, 1)
