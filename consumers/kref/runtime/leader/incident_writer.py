"""What the leader stores of incidents: their history, and the notifications about them."""

import time
from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from kref.monitor import redaction
from kref.monitor.coordinator import Coordinator
from kref.monitor.examples import Collector
from kref.monitor.notification_policy import NotificationPolicy
from kref.schemas.incident import Examples
from kref.schemas.report import Incident, Overview
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import Details, OutboxEntry
from kref.state.incidents import Archive, read_details, read_examples, read_incidents
from kref.state.opening import stream_name
from kref.state.outbox import Outbox, type_of
from kref.state.store import Key, Store

_CHART_MS = 2000
_LONGEST_RECORDS_MS = 60_000
"""An open incident's records are stored ever less often, but at least this often."""
_WORK_SECONDS = 0.1
"""In one step, on records. What is left waits for the next, so a storm cannot stall the leader."""


class IncidentWriter:
    """What `step` returns goes into the same write as the coordinator's state."""

    def __init__(
        self,
        store: Store,
        coordinator: Coordinator,
        settings: Settings,
        destinations: Collection[str],
        now: int,
    ) -> None:
        self.collector = Collector()
        self._store, self._coordinator, self._policy = store, coordinator, coordinator.policy
        self._archive, self._outbox = Archive(store, settings, now), Outbox(store, destinations)
        url = settings.public_url or f"http://localhost:{settings.port}"
        self._notifications = NotificationPolicy(self._outbox.head, stream_name(settings), url)
        self._redacted = partial(redaction.redacted_entry, policy=self._policy)
        if self._outbox.head.policy != self._policy.digest:
            self._outbox.redact(self._redacted)
            self._notifications.redact(self._redacted)
            self._outbox.head.policy = self._policy.digest
        listings = self._archive.listings.values()
        self._stale = sorted(each.id for each in listings if each.policy != self._policy.digest)
        # If the series were lost, nothing else would say that these have ended.
        opened = [each.id for each in listings if each.ongoing]
        listed = {each.id: each for each in coordinator.incidents.listed}
        self._inherited = [
            listed.get(each.id) or replace(each, ongoing=False)
            for each in read_incidents(store, opened)
        ]
        self._followed: dict[int, Incident] = {}
        """Those that are open, or whose last records have yet to be stored."""
        self._records_at: dict[int, tuple[int, int]] = {}
        """When each one's records were first stored, and when they are next due."""
        self._details: dict[int, Details] = {}

    @property
    def redacting(self) -> bool:
        """Whether some of the history has yet to pass the field policy."""
        return bool(self._stale)

    def step(self, changed: Sequence[Incident], now: int) -> dict[Key, bytes | None]:
        coordinator, deadline = self._coordinator, time.monotonic() + _WORK_SECONDS
        news = {each.id: each for each in (*self._inherited, *changed)}
        current = {each.id: each for each in coordinator.incidents.listed if each.ongoing} | news
        self._inherited, entries, shown = [], list[OutboxEntry](), []
        for id in sorted(current):
            if id in news or id not in self._followed or self._chart_is_due(id, now):
                entries += self._follow(current[id], now)
            if incident := self._followed.get(id):
                shown.append((incident, redaction.shown_by(incident, self._details[id])))
        entries += self._notifications.step(shown, coordinator.watermark, now)
        for id in sorted(self._followed, key=lambda id: self._records_at.get(id, (0, 0))[1]):
            if time.monotonic() < deadline:
                self._gather(self._followed[id], now)
        while self._stale and time.monotonic() < deadline + _WORK_SECONDS:
            self._redact(self._stale.pop())
        return self._archive.changes(now) | self._outbox.changes(entries)

    def describe(self, overview: Overview) -> None:
        head, overview.undelivered = self._outbox.head, {}
        overview.incidents = [i for i in overview.incidents if i.id in self._archive.listings]
        due = (told.last.notification for told in head.told.values() if not told.held)
        overview.alerts = {n.id: n.link for n in due if n.id and n.severity == "alert"}
        for name, taken in sorted(self._outbox.progress.items(), key=lambda its: -its[1]):
            overview.undelivered[type_of(name)] = head.last - max(taken, head.first - 1)

    def _stored_examples(self, id: int) -> Examples:
        examples = read_examples(self._store, id)
        if self._archive.listings[id].policy == self._policy.digest:
            return examples
        return redaction.redacted_examples(examples, self._policy)

    def _chart_is_due(self, id: int, now: int) -> bool:
        return now - self._archive.listings[id].stored >= _CHART_MS

    def _follow(self, incident: Incident, now: int) -> list[OutboxEntry]:
        """Store it as it stands. One that may not be shown is deleted, and its closing returned."""
        id, coordinator = incident.id, self._coordinator
        details = self._details.get(id) or read_details(self._store, id)
        details.chart = coordinator.chart(id) or details.chart
        if incident.ongoing or not details.slices:
            details.slices = coordinator.incidents.slices(id)
        if not (allowed := redaction.redacted(incident, details, self._policy)):
            self._archive.delete(id)
            self._forget(id)
            return list(map(self._redacted, self._notifications.withdraw(id, now)))
        self._followed[id], listing = allowed, self._archive.listings.get(id)
        details = self._details[id] = redaction.redacted_details(details, self._policy)
        # Its records stay under their old policy until they are stored again.
        self._archive.put(allowed, details, now, listing.policy if listing else self._policy.digest)
        return []

    def _gather(self, incident: Incident, now: int) -> None:
        id, details = incident.id, self._details[incident.id]
        case = self.collector.follow(incident, details.slices, partial(self._stored_examples, id))
        first, due = self._records_at.get(id, (now, now))
        if case.changed and (now >= due or not incident.ongoing):
            case.settle()
            case.changed, details.traits = False, case.traits()
            details.records = len(case.examples.records)
            self._archive.put(incident, details, now, self._policy.digest)
            self._archive.put_examples(id, case.examples)
            pause = min(max(_CHART_MS, (now - first) // 4), _LONGEST_RECORDS_MS)
            self._records_at[id] = first, now + pause
        if not incident.ongoing:
            self._forget(id)

    def _redact(self, id: int) -> None:
        listing = self._archive.listings.get(id)
        if not listing or listing.policy == self._policy.digest or id in self._followed:
            return
        details = read_details(self._store, id)
        stored = read_incidents(self._store, [id])
        if not stored or not (incident := redaction.redacted(stored[0], details, self._policy)):
            self._archive.delete(id)
            return
        if listing.records_size:
            self._archive.put_examples(id, self._stored_examples(id))
        details = redaction.redacted_details(details, self._policy)
        self._archive.put(incident, details, listing.stored, self._policy.digest)

    def _forget(self, id: int) -> None:
        for each in self._followed, self._records_at, self._details, self.collector.cases:
            each.pop(id, None)
