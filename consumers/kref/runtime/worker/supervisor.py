"""Starts a worker process, listens to it, and starts it again if it dies."""

import logging
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import msgspec

from kref.runtime.worker import process
from kref.schemas.report import WorkerReport
from kref.schemas.settings import Settings

log = logging.getLogger(__name__)

_RESTART_SECONDS = 5


class Supervisor:
    """One worker, as its parent sees it."""

    def __init__(self, number: int, settings: Settings, store_id: str) -> None:
        self.report = WorkerReport()
        """Its counters go on rising over a restart."""
        self.started = False
        self._name = f"Worker {number}"
        self._settings, self._store_id = settings, store_id
        self._heard = time.monotonic()
        self._death: str | None = None
        self._stopping = threading.Event()
        self._turn = threading.Lock()
        self._child = self._spawn()
        self._listener = threading.Thread(target=self._supervise, name=self._name, daemon=True)
        self._listener.start()

    def failure(self) -> str | None:
        """Why the worker is unhealthy. One that is idle, or waits for an outage to end, is not."""
        silence = time.monotonic() - self._heard
        if self._death is None and silence > self._settings.stall_seconds:
            return f"{self._name} is stuck: it has not been heard from for {silence:.0f} s."
        return self._death

    def stop(self) -> None:
        """Ask it to flush, commit and exit."""
        with self._turn, suppress(OSError):
            self._stopping.set()
            assert self._child.stdin
            self._child.stdin.close()

    def join(self, deadline: float) -> None:
        self._listener.join(max(deadline - time.monotonic(), 0))
        if self._listener.is_alive():
            log.warning("%s did not stop in time. Its last records will be read again.", self._name)
            self._child.kill()
            self._listener.join()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        # -P keeps files in the user's working folder from standing in for modules.
        command = [sys.executable, "-P", "-m", process.__name__]
        # The child inherits the mask, so Ctrl-C waits until it has imported and can stop cleanly.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, process.STOP_SIGNALS)
        try:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        assert child.stdin
        with suppress(BrokenPipeError):
            pickle.dump((self._settings, self._store_id), child.stdin)
            child.stdin.flush()
        return child

    def _supervise(self) -> None:
        while True:
            self._listen()
            status = self._child.wait()
            if self._stopping.is_set():
                return
            how = (
                f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            )
            self._death = f"{self._name} is dead: it {how}, and is being started again."
            self.report = msgspec.structs.replace(self.report, partitions=[])
            # A signal to the whole process group may have reached the worker first.
            log.log(logging.ERROR if status else logging.DEBUG, "%s", self._death)
            self._stopping.wait(_RESTART_SECONDS)
            with self._turn:
                if self._stopping.is_set():
                    return
                self._child = self._spawn()

    def _listen(self) -> None:
        assert self._child.stdout
        before, decoder = self.report, msgspec.json.Decoder(process.Line)
        with self._child.stdout as lines:
            for line in lines:
                # A line is cut short if the worker is killed while it writes.
                with suppress(msgspec.DecodeError):
                    report, message = decoder.decode(line)
                    if message:
                        logging.getLogger(message[0]).log(message[1], "%s", message[2])
                    if report:
                        self.report = _continued(before, report)
                        self._heard, self._death, self.started = time.monotonic(), None, True


def _continued(before: WorkerReport, report: WorkerReport) -> WorkerReport:
    report.count_in(before)
    for stage, seconds in before.stage_seconds.items():
        report.stage_seconds[stage] = report.stage_seconds.get(stage, 0) + seconds
    for event, count in before.events.items():
        report.events[event] = report.events.get(event, 0) + count
    report.missed += before.missed
    return report
