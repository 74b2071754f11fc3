"""Brings the store into line with the field policy, after that has changed."""

import logging
import time
from contextlib import suppress

import msgspec

from kref.monitor.coordinator import Coordinator
from kref.monitor.redaction import redacted_example
from kref.schemas.errors import KrefError
from kref.schemas.report import FeedChunk
from kref.schemas.stored.summary import Entry
from kref.state.feed import Feed
from kref.state.frames import Frames
from kref.state.store import Change, Store

log = logging.getLogger(__name__)

_KEY = ("meta", "policy")
_SETTLING_SECONDS = 5
"""For this long after a frame is replaced, workers may still store what they made under it."""


class Redactor:
    """It works until nothing more comes from an older policy, and then notes that in the store."""

    def __init__(self, store: Store, frames: Frames, coordinator: Coordinator) -> None:
        self._store, self._frames, self._coordinator = store, frames, coordinator
        self._policy = coordinator.policy
        if not (len(coordinator.sample) or frames.history().frames):  # Nothing to redact.
            store.apply(Change(put={_KEY: self._policy.digest.encode()}))
        self._due = self._unsettled = store.get(*_KEY) != self._policy.digest.encode()
        self._since, self._fed = time.monotonic(), 0
        self._finished = False
        self._allowed: set[str] = set()

    def hear(self, entry: Entry) -> None:
        """Call it before the entry is folded."""
        if entry.policy != self._policy.digest:
            entry.summary.rare, self._due = [], True
        if self._due or self._unsettled:
            for examples in entry.summary.examples.values():
                examples[:] = [redacted_example(example, self._policy) for example in examples]

    def step(self, awaited: bool) -> bool:
        """Call it before a fit may start. True if the coordinator's state is to be saved.

        While other redaction is `awaited`, the store is not yet compacted.
        """
        now = time.monotonic()
        if self._due or self._coordinator.refitter.forbidden:
            if not self._unsettled:
                self._store.apply(Change(put={_KEY: None}))
            self._unsettled, self._since = True, now
        settled = self._unsettled and not awaited and now - self._since > _SETTLING_SECONDS
        if settled and self._finished:  # The last step has saved what it redacted.
            self._store.compact()
            self._store.apply(Change(put={_KEY: self._policy.digest.encode()}))
            self._unsettled = False
        elif settled or self._due:
            self._coordinator.redact()
            self._redact_feed()
            self._redact_frames()
            self._due, self._finished = False, settled
            return True
        self._finished = False
        return False

    def _redact_feed(self) -> None:
        """A log can lose only its start, so all goes up to the last chunk that must."""
        feed = Feed(self._store)
        while chunks := feed.after(self._fed, 1000):
            for self._fed, chunk in chunks:
                with suppress(msgspec.DecodeError):
                    if self._forbids(msgspec.json.decode(chunk, type=FeedChunk)):
                        feed.drop(through=self._fed)

    def _forbids(self, chunk: FeedChunk) -> bool:
        columns = zip(chunk.fields, zip(*chunk.values, strict=True), strict=False)
        values = ((name, v) for name, column in columns for v in set(column) if v is not None)
        records = map(msgspec.json.decode, filter(None, chunk.records))
        return (
            any(self._policy.forbids(*pair) for pair in values)
            or any(self._policy.point(point) != point for point in chunk.points)
            or any(self._policy.record(record) != record for record in records)
        )

    def _redact_frames(self) -> None:
        history = self._frames.history()
        for id in {entry.id for entry in history.frames} - {*self._allowed, history.current}:
            with suppress(KrefError):
                if self._policy.allows(self._frames.get(id)):
                    self._allowed.add(id)
                elif self._frames.delete(id):
                    log.info("Frame %s is deleted: it held what is now ignored or masked.", id)
