"""Alertmanager's API, version 2. It knows an alert by its labels, and ends it at `endsAt`."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import urlsplit

from kref.connectors.notifications.posting import Poster
from kref.schemas.notification import Notification
from kref.schemas.stored.incidents import OutboxEntry

_PATH = "/api/v2/alerts"
_LASTS_SECONDS = 600
"""An alert that is not sent again ends after this, which is long enough for kref to restart."""
_OWN_LABELS = "alertname", "severity", "stream", "incident", "kind", "field"
_LONGEST_VALUE = 256


class Alertmanager:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix(_PATH) + _PATH
        self._poster = Poster(parts._replace(path=path).geturl(), "--alertmanager")

    def send(self, entry: OutboxEntry) -> None:
        new, old = entry.notification, entry.replaces
        if entry.paged_at is None:
            return
        alerts = [_alert(new, entry.paged_at, None if new.ongoing else new.time)]
        if old and _labels(old) != _labels(new):  # Or both would fire.
            alerts.append(_alert(old, entry.paged_at, new.time))
        self._poster.post(alerts, {})

    def remind(self, firing: Sequence[OutboxEntry]) -> None:
        if firing:
            self._poster.post([_alert(x.notification, x.paged_at or 0, None) for x in firing], {})

    def check(self) -> None:
        """Raise unless it takes alerts. None is sent."""
        self._poster.post([], {})

    def close(self) -> None:
        self._poster.close()


def _alert(notification: Notification, began: int, ended: int | None) -> dict[str, object]:
    """Its times are the clock's, as Alertmanager compares them with its own."""
    ends = time.time() + _LASTS_SECONDS if ended is None else ended / 1000
    notes = {
        "summary": notification.title,
        "link": notification.link,
        "observed": notification.observed,
        "expected": notification.expected,
        "resolution": notification.resolution,
    }
    return {
        "labels": _labels(notification),
        "annotations": {name: str(note) for name, note in notes.items() if note is not None},
        "startsAt": datetime.fromtimestamp(min(began / 1000, ends), UTC),
        "endsAt": datetime.fromtimestamp(ends, UTC),
        "generatorURL": notification.link,
    }


def _labels(notification: Notification) -> dict[str, str]:
    labels = {"alertname": "KrefStorm", "severity": "warning", "stream": notification.stream}
    if notification.id is not None:
        labels |= {"alertname": "KrefIncident", "incident": str(notification.id)}
        labels |= {"kind": notification.kind, "field": next(iter(notification.fields), "")}
    for field, value in sorted(notification.slice.items()):
        name = re.sub(r"\W", "_", field, flags=re.ASCII)
        # A record's own `severity` must not route its alert, and `__` is Prometheus's.
        while name in labels or name in _OWN_LABELS or not name[:1].isalpha():
            name = f"slice_{name}"
        labels[name] = value[:_LONGEST_VALUE] or "(missing)"
    return {name: value for name, value in labels.items() if value}
