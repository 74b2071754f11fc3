"""The thread, in every replica, that watches the store and stands by to lead."""

import logging
import secrets
import threading
import time
from contextlib import suppress

from kref.connectors.notifications import destinations
from kref.runtime.leader.dispatcher import Dispatcher
from kref.runtime.leader.leadership import Leadership
from kref.schemas.errors import KrefError, Unavailable
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings
from kref.schemas.settings.shaping import SHAPING
from kref.state.frames import Frames
from kref.state.leader import no_status, read_status
from kref.state.opening import claim_id
from kref.state.settings import settle
from kref.state.store import Store

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.4
_HURRIED_STEP_SECONDS = 0.03
_LEASE, _LEASE_SECONDS = "keeper", 5
_INSPECT_SECONDS = 10
_FORGETTING = 0.99


class Election:
    """Seeks the lease, and leads while it has it.

    Its attributes are what it last saw, so that health checks never wait for the store.
    """

    def __init__(
        self, store: Store, store_id: str, frames: Frames, settings: Settings, file: bool = False
    ) -> None:
        self.frame: Frame | None = None
        self.pinned = False
        self.leader = no_status()
        self.disagreement: str | None = None
        self.waiting_for: str | None = None
        self._failure: str | None = None
        self._stepped_at, self._slowest = time.monotonic(), 0.0
        self._store, self.store_id = store, store_id
        self._frames, self._settings, self._file = frames, settings, file
        self._holder = secrets.token_hex(8)
        self._leadership: Leadership | None = None
        self._renew_at = self._inspect_at = 0.0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="leader", daemon=True)
        self._dispatchers = {
            name: Dispatcher(name, destination, store, self._leads, self._stop)
            for name, destination in destinations(settings, store_id).items()
        }

    @property
    def failure(self) -> str | None:
        """Why the leader is unhealthy. One that waits for an outage to end is not."""
        if (silence := time.monotonic() - self._stepped_at) > self._settings.stall_seconds:
            return f"The leader is stuck: one step has taken {silence:.0f} s."
        return self._failure

    def start(self) -> None:
        """A refit that is already due, for changed settings say, lands before any record does."""
        self._step()
        while self._leadership and self._leadership.busy:
            time.sleep(_HURRIED_STEP_SECONDS)
            self._step()
        for thread in self._thread, *self._dispatchers.values():
            thread.start()

    def stop(self, deadline: float) -> None:
        self._stop.set()
        for thread in self._thread, *self._dispatchers.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _leads(self) -> bool:
        leadership = self._leadership
        return leadership is not None and leadership.has_saved

    def _run(self) -> None:
        while not self._stop.wait(_HURRIED_STEP_SECONDS if self._hurried() else _STEP_SECONDS):
            self._step()
        if self._leadership:
            self._step()  # For the workers' last summaries.
            with suppress(Unavailable):
                self._store.lease(_LEASE, self._holder, 0)

    def _hurried(self) -> bool:
        return bool(self._leadership and (self._leadership.busy or self._leadership.awaited))

    def _step(self) -> None:
        self._stepped_at = time.monotonic()
        try:
            self._tend()
            if self._leadership and not self._leadership.step():
                self._leadership, self._renew_at = None, 0
            self._slowest = max(time.monotonic() - self._stepped_at, self._slowest * _FORGETTING)
        except KrefError as error:
            self._leadership = None
            self._wait(error)
            return
        except Exception as error:
            log.exception("The leader failed, and starts again from the store.")
            self._leadership, self._failure = (
                None,
                f"The leader failed with {type(error).__name__}.",
            )
            return
        try:
            self.frame, self.pinned = self._frames.current(), self._frames.history().pinned
            self.leader = read_status(self._store)
        except KrefError as error:
            self._wait(error)
        else:
            self.waiting_for = self._failure = None

    def _tend(self) -> None:
        """Give an emptied or damaged store back what this replica knows, and seek the lease."""
        now = time.monotonic()
        if now >= self._inspect_at or self.waiting_for or self._frames.is_behind():
            claim_id(self._store, self.store_id)
            if self._frames.restore():
                log.warning(
                    "The store had lost the current frame or pin, and has it back from here."
                )
            self._inspect_at = now + _INSPECT_SECONDS
        if now >= self._renew_at:
            # With very wide records one step can outlast the usual lease.
            leads = self._store.lease(_LEASE, self._holder, _LEASE_SECONDS + 2 * self._slowest)
            settings = self._settle(alone=leads)
            if not leads:
                self._leadership = None
            elif self._leadership is None or self._leadership.settings != settings:
                self._leadership = Leadership(
                    self._store, self._frames, settings, self._file, self._dispatchers
                )
            self._renew_at = now + _LEASE_SECONDS / 5

    def _settle(self, alone: bool) -> Settings:
        own, starting, disagreement = self._settings, not self._thread.is_alive(), None
        settings = settle(self._store, own, starting=starting, alone=alone)
        if names := [name for name in SHAPING if getattr(own, name) != getattr(settings, name)]:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in names)
            disagreement = (
                f"Another replica was started with a different {flags}, and frames follow that "
                "one. Give all replicas the same settings."
            )
            if disagreement != self.disagreement:
                log.warning("%s", disagreement)
        self.disagreement = disagreement
        return settings

    def _wait(self, error: KrefError) -> None:
        log.warning("Waiting: %s", error)
        self.waiting_for, self._renew_at = str(error), 0
