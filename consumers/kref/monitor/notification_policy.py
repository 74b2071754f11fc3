"""Decides what to say of incidents, and when it is worth a page."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import asdict, replace

from kref.monitor.watermark import Watermark
from kref.schemas.fingerprint import fingerprint
from kref.schemas.notification import Event, Notification
from kref.schemas.report import Incident
from kref.schemas.stored.incidents import Notified, OutboxEntry, OutboxHead, Storm

_PAGES, _PAGES_MS = 10, 300_000
"""Past this many new alerts in this time, the rest are a storm."""
_FIRST_PAUSE_MS, _LONGEST_PAUSE_MS = 10_000, 600_000
"""Between two changes of one incident. It doubles each time."""
_WORSE = 2
"""A change in the figures is news once they are this many times as far from those expected."""
_LIVE_MS = 10_000
"""A partition that is read to within this of the present has no backlog."""
_CATCHING_UP = 1.5
"""A page waits while stream time runs this many times as fast as the clock."""


class NotificationPolicy:
    """Turns incidents into entries for the outbox, and keeps its state in the outbox's head."""

    def __init__(self, head: OutboxHead, stream: str, url: str) -> None:
        self._head, self._stream, self._url = head, stream, url
        self._entries: list[OutboxEntry] = []
        self._now = 0

    def step(
        self, incidents: Iterable[tuple[Incident, dict[str, str]]], watermark: Watermark, now: int
    ) -> list[OutboxEntry]:
        """Give it all that are open or have just closed, each with the values that it shows."""
        head, self._entries, self._now = self._head, [], now
        head.pages = [time for time in head.pages if now - time < _PAGES_MS]
        behind = any(at is None or abs(now - at) > _LIVE_MS for at in watermark.backlog.values())
        for incident, shows in incidents:
            self._follow(self._draft(incident, shows), watermark.time or 0, behind)
        if head.storm:
            self._follow_storm(head.storm)
        return self._entries

    def withdraw(self, id: int, now: int) -> list[OutboxEntry]:
        """Close an incident that may no longer be shown, if anyone was told of it."""
        self._entries, self._now = [], now
        if told := self._head.told.pop(id, None):
            closed = replace(told.last.notification, ongoing=False)
            self._tell(replace(told.last, notification=closed), "closed", told)
        return self._entries

    def redact(self, redacted: Callable[[OutboxEntry], OutboxEntry]) -> None:
        storm = self._head.storm
        for told in filter(None, [*self._head.told.values(), storm.told if storm else None]):
            told.last = redacted(told.last)
        if storm:
            storm.latest = redacted(storm.latest)

    def _follow(self, draft: OutboxEntry, stream_time: int, behind: bool) -> None:
        head, new = self._head, draft.notification
        assert new.id is not None
        told = head.told.pop(new.id, None)
        if not new.ongoing:
            self._tell(draft, "closed", told)
            return
        held = None
        summarised = head.storm and new.id in head.storm.ids
        if new.severity == "alert" and not (summarised or (told and told.last.paged_at)):
            since, reached = held = (told and told.held) or (self._now, stream_time)
            waited = self._now - since
            if not behind or (waited > _LIVE_MS and stream_time - reached < _CATCHING_UP * waited):
                held = None
                self._page(draft)
        if told is None:
            told = self._tell(draft, "opened", None)
        elif draft.paged_at or self._is_news(new, told):
            told = self._tell(draft, "changed", told)
        told.held, head.told[new.id] = held, told

    def _page(self, draft: OutboxEntry) -> None:
        head = self._head
        if len(head.pages) < _PAGES:
            head.pages.append(self._now)
            draft.paged_at = self._now
        else:
            storm = head.storm = head.storm or Storm([], 0, draft, None)
            storm.ids.append(draft.notification.id or 0)
            storm.count, storm.latest = storm.count + 1, draft

    def _follow_storm(self, storm: Storm) -> None:
        head, latest = self._head, storm.latest.notification
        storm.ids = [id for id in storm.ids if id in head.told]
        # Until there is room to page again, so that brief alerts do not each make a storm.
        ongoing = bool(storm.ids) or len(head.pages) >= _PAGES
        alerts = f"{storm.count:,} more alert{'s' * (storm.count > 1)}"
        summary = replace(
            latest,
            id=None,
            link=f"{self._url}/",
            title=f"A storm: {alerts}, {len(storm.ids):,} still open. The latest: {latest.title}",
            slice={},
            fields={},
            observed=None,
            expected=None,
            count=storm.count,
            ongoing=ongoing,
        )
        draft = OutboxEntry(summary, storm.latest.shows, self._now, None)
        if storm.told is None:
            storm.told = self._tell(draft, "opened", None)
        elif not ongoing:
            self._tell(draft, "closed", storm.told)
            head.storm = None
        elif storm.count != storm.told.last.notification.count and self._paused(storm.told):
            storm.told = self._tell(draft, "changed", storm.told)

    def _is_news(self, new: Notification, told: Notified) -> bool:
        old = told.last.notification
        differs = _cause(new) != _cause(old) or _distance(new) > _WORSE * _distance(old)
        return new.severity != old.severity or (differs and self._paused(told))

    def _paused(self, told: Notified) -> bool:
        pause = min(_FIRST_PAUSE_MS << told.changes, _LONGEST_PAUSE_MS)
        return self._now - told.last.notification.time >= pause

    def _draft(self, incident: Incident, shows: dict[str, str]) -> OutboxEntry:
        fields = asdict(incident) | {"key": "", "event": "opened", "time": 0, "paged": False}
        fields |= {"stream": self._stream, "link": f"{self._url}/#incident={incident.id}"}
        return OutboxEntry(msgspec.convert(fields, Notification), shows, None, None)

    def _tell(self, draft: OutboxEntry, event: Event, told: Notified | None) -> Notified:
        self._head.last += 1
        earlier = told.last if told and told.last.paged_at else None
        paged_at = earlier.paged_at if earlier else draft.paged_at
        notification = replace(
            draft.notification,
            key=fingerprint([self._stream, self._now, self._head.last, draft.notification.id]),
            event=event,
            time=self._now,
            paged=paged_at is not None,
        )
        entry = OutboxEntry(
            notification, draft.shows, paged_at, earlier.notification if earlier else None
        )
        self._entries.append(entry)
        return Notified(replace(entry, replaces=None), told.changes + 1 if told else 0, None)


def _cause(notification: Notification) -> object:
    return notification.kind, notification.slice, next(iter(notification.fields), None)


def _distance(notification: Notification) -> float:
    return abs((notification.observed or 0) - (notification.expected or 0))
