"""Takes the outbox's entries to one destination, in order, for as long as its replica leads."""

import logging
import threading
import time
from collections.abc import Callable

from kref.connectors.notifications import Destination
from kref.connectors.notifications.posting import Refused
from kref.schemas.errors import KrefError
from kref.schemas.stored.incidents import OutboxEntry
from kref.state import outbox
from kref.state.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_LONGEST_RETRY_SECONDS, _LONGEST_ASKED_SECONDS = 15, 300
_REMIND_SECONDS = 30
_COMPLAIN_SECONDS = 600
_GIVE_UP_SECONDS = 600
"""An entry whose body is refused for this long is passed over, or it would hold up all the rest."""


class Dispatcher(threading.Thread):
    """Each has a thread of its own, so a dead destination holds up neither another nor a worker."""

    def __init__(
        self,
        name: str,
        destination: Destination,
        store: Store,
        leading: Callable[[], bool],
        stop: threading.Event,
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._destination, self._store = destination, store
        self._leading, self._stopping = leading, stop
        self._remind_at = self._complain_at = 0.0
        self._refused_since: float | None = None

    def run(self) -> None:
        pause = _POLL_SECONDS
        while not self._stopping.wait(pause):
            try:
                self.deliver()
                pause, self._complain_at = _POLL_SECONDS, 0
            except Exception as error:
                self._complain(error)
                self._destination.close()
                asked = error.retry_after if isinstance(error, Refused) else 0
                pause = max(
                    min(2 * pause, _LONGEST_RETRY_SECONDS), min(asked, _LONGEST_ASKED_SECONDS)
                )
        self._destination.close()

    def deliver(self) -> None:
        """Progress is stored after each entry is taken, so a crash sends at most one again."""
        if not self._leading() or (taken := outbox.read_progress(self._store, self.name)) is None:
            return
        head = outbox.read_head(self._store)
        for number in range(max(taken + 1, head.first), head.last + 1):
            if self._stopping.is_set() or not self._leading():
                return
            if entry := outbox.read_entry(self._store, number):
                self._send(entry)
            outbox.advance(self._store, self.name, number)
        if time.monotonic() >= self._remind_at:
            self._destination.remind(head.firing())
            self._remind_at = time.monotonic() + _REMIND_SECONDS

    def _send(self, entry: OutboxEntry) -> None:
        since, self._refused_since = self._refused_since or time.monotonic(), None
        try:
            self._destination.send(entry)
        except Refused as refusal:
            if not refusal.for_its_body or time.monotonic() - since < _GIVE_UP_SECONDS:
                self._refused_since = since if refusal.for_its_body else None
                raise
            log.error("Notification %s is dropped. %s", entry.notification.key, refusal)

    def _complain(self, error: Exception) -> None:
        if time.monotonic() >= self._complain_at and not self._stopping.is_set():
            # Any other error's text might quote the URL.
            cause = error if isinstance(error, KrefError) else f"{type(error).__name__}."
            log.warning("Notifications wait for the %s: %s", outbox.type_of(self.name), cause)
            self._complain_at = time.monotonic() + _COMPLAIN_SECONDS
