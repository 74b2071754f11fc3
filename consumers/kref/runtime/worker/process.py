"""A worker as a process of its own, so that viewers and refits never hold its interpreter lock.

Its parent writes the settings to its standard input, and closes that to stop it, so it also stops
when the parent dies. It answers with reports and log lines on its standard output.
"""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import msgspec

from kref.connectors import kafka
from kref.connectors.inbox import FeedOnly, InboxSource
from kref.records.messages import Sink, Source
from kref.runtime.collector import rare_collections
from kref.runtime.worker.loop import Worker
from kref.runtime.worker.reporter import Reporter
from kref.schemas.errors import KrefError
from kref.schemas.report import WorkerReport
from kref.schemas.settings import Settings
from kref.state.opening import open_store
from kref.state.store import Store

Line = tuple[WorkerReport | None, tuple[str, int, str] | None]
"""A report, or a logger's name, a level and a message."""

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _ToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write((None, (record.name, record.levelno, self.format(record))))


def main() -> None:
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    settings, store_id = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_at_end_of_input, args=[stop], daemon=True).start()
    logging.basicConfig(handlers=[_ToParent()], format="%(message)s")
    logging.getLogger("kref").setLevel(logging.INFO)
    reporter = Reporter(lambda report: _write((report, None)))
    while not stop.is_set():
        try:
            store = open_store(settings)
        except KrefError as error:
            reporter.waiting(str(error))
            stop.wait(1)
            continue
        with closing(store), rare_collections():
            Worker(settings, store, connector(settings, store, store_id), reporter, stop).run()


def connector(
    settings: Settings, store: Store, store_id: str
) -> Callable[[ExitStack], tuple[Source, Sink]]:
    """Opens a worker's source and sink, as often as it is called."""
    group = kafka.group_name(settings, store_id=store_id)
    # Under the same id, each connection ends the transaction that the one before left open.
    id = kafka.new_transactional_id(group) if settings.exactly_once else None

    def connect(opened: ExitStack) -> tuple[Source, Sink]:
        if not settings.brokers:
            return opened.enter_context(closing(InboxSource(store))), FeedOnly()
        sink = kafka.open_sink(settings, store_id=store_id, transactional_id=id)
        opened.callback(sink.close)
        source = kafka.open_source(settings, group=group, transaction=sink.transaction)
        return opened.enter_context(closing(source)), sink

    return connect


def _stop_at_end_of_input(stop: threading.Event) -> None:
    os.read(0, 1)
    stop.set()


_writing = threading.Lock()


def _write(line: Line) -> None:
    unsent = msgspec.json.encode(line) + b"\n"
    with _writing, suppress(BrokenPipeError):
        while unsent:
            unsent = unsent[os.write(1, unsent) :]


if __name__ == "__main__":
    main()
