"""A webhook: each notification as JSON, with the keys that Slack makes a message of."""

import html
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from kref.connectors.notifications.posting import Poster
from kref.schemas.notification import Notification
from kref.schemas.stored.incidents import OutboxEntry

_LONGEST_TITLE = 1000


class Webhook:
    def __init__(self, url: str) -> None:
        self._poster = Poster(url, "--webhook")

    def send(self, entry: OutboxEntry) -> None:
        notification = entry.notification
        if not notification.paged:
            return
        if entry.replaces is None:  # It may have waited for a backlog, or have been a notice.
            notification = replace(notification, event="opened")
        # With `parse` off, Slack makes no link or mention out of plain text.
        slack = {"text": _text(notification), "parse": "none", "unfurl_links": False}
        self._poster.post(asdict(notification) | slack, {"idempotency-key": notification.key})

    def remind(self, firing: Sequence[OutboxEntry]) -> None:
        """A webhook is told each thing once."""

    def close(self) -> None:
        self._poster.close()


def _text(notification: Notification) -> str:
    closed = f":large_green_circle: *{(notification.resolution or 'closed').capitalize()}*"
    heads = {"opened": ":red_circle: *Alert*", "changed": ":large_orange_circle: *Update*"}
    label = "Open kref" if notification.id is None else f"Incident {notification.id}"
    return (
        f"{heads.get(notification.event, closed)} in {_literal(notification.stream)}: "
        f"{_literal(notification.title[:_LONGEST_TITLE])}\n"
        f"<{html.escape(notification.link, quote=False)}|{label}>"
    )


def _literal(text: str) -> str:
    """Slack escapes only `&`, `<` and `>`. Its other marks do nothing within one line of code."""
    line = "".join(c if c.isprintable() else " " for c in text.replace("`", "'"))
    return f"`{html.escape(line, quote=False)}`"
