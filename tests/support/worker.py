"""A real worker on a thread of the test's own process, which is far cheaper than a replica."""

import copy
import json
import threading
from functools import cache

from kref.connectors import kafka
from kref.pipeline.fitting import fit_records
from kref.runtime.worker.loop import Worker
from kref.runtime.worker.process import connector
from kref.runtime.worker.reporter import Reporter
from kref.schemas.report import WorkerReport
from kref.schemas.settings import Settings
from kref.state import feed, journal
from kref.state.frames import Frames
from tests.support.servers import wait_for
from tests.support.traffic import records

frame = cache(lambda: fit_records(records(100), Settings()))


class RunningWorker:
    """It starts as a service does, under a frame for `traffic.records`, but with no leader."""

    def __init__(self, settings, store, store_id="own"):
        self.store, self.report, self.reports = store, WorkerReport(), []
        self.group = kafka.group_name(settings, store_id=store_id)
        kafka.prepare_topics(settings, store_id=store_id, stored=journal.read_offsets(store))
        Frames(store).publish(frame(), "fitted", only_if=lambda history: not history.current)
        self._stop = threading.Event()
        opening = connector(settings, store, store_id)
        worker = Worker(settings, store, opening, Reporter(self._hear), self._stop)
        self._thread = threading.Thread(target=worker.run, daemon=True)
        self._thread.start()

    def _hear(self, report):
        self.report = copy.deepcopy(report)
        self.reports.append(self.report)

    def until(self, condition):
        """Its report, once `condition(report)` holds."""
        try:
            return wait_for(lambda: condition(report := self.report) and report, 60)
        except BaseException as error:
            error.add_note(str(self.report))
            raise

    def sent(self, count):
        return self.until(lambda report: report.projected >= count)

    def placed(self):
        """Wait until it knows its lag, and has none."""
        return self.until(
            lambda report: report.partitions and all(p.lag == 0 for p in report.partitions)
        )

    def close(self):
        self._stop.set()
        self._thread.join()


def logged(store, log):
    return [json.loads(entry) for _, entry in store.entries(log, 0, 10**6, 2**40)]


def counted(store):
    """How many points the summaries in a store's journal count."""
    return sum(entry["summary"]["totals"]["projected"] for entry in logged(store, journal.LOG))


def fed(store):
    """The ids of the points in a store's feed."""
    return [point["id"] for chunk in logged(store, feed.LOG) for point in chunk["points"]]
