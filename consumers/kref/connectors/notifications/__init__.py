"""Where notifications go: the incidents topic, webhooks and Alertmanager."""

from collections.abc import Sequence
from typing import Protocol

from kref.connectors.notifications.alertmanager import Alertmanager
from kref.connectors.notifications.topic import IncidentsTopic
from kref.connectors.notifications.webhook import Webhook
from kref.schemas.fingerprint import fingerprint
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import OutboxEntry


class Destination(Protocol):
    """It belongs to one thread, and connects when it needs to. Its calls may raise `KrefError`."""

    def send(self, entry: OutboxEntry) -> None:
        """Return once it has been taken, or at once if it is not for this destination."""

    def remind(self, firing: Sequence[OutboxEntry]) -> None:
        """It is called now and then, when all has been sent, with the alerts that are open."""

    def close(self) -> None:
        """Let go of the connection. The next call makes another."""


def destinations(settings: Settings, store_id: str) -> dict[str, Destination]:
    """By names that may be stored, as they hold nothing of a URL."""
    found: dict[str, Destination] = {}
    if settings.brokers:
        found["topic:"] = IncidentsTopic(settings, store_id)
    for url in (secret.get_secret_value() for secret in settings.webhook):
        found[f"webhook:{fingerprint(url)}"] = Webhook(url)
    for url in (secret.get_secret_value() for secret in settings.alertmanager):
        found[f"alertmanager:{fingerprint(url)}"] = Alertmanager(url)
    return found
