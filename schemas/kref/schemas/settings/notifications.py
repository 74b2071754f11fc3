"""Where incidents are announced, and how long they are kept."""

import re
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from kref.schemas.settings.group import Group


class AlertSettings(Group):
    """Notifications, and the history of incidents."""

    webhook: tuple[SecretStr, ...] = ()
    """POST each alert's opening, changes and closing to this URL, as JSON that Slack can read."""
    alertmanager: tuple[SecretStr, ...] = ()
    """Fire and resolve alerts in the Alertmanager at this URL. Name each member of a cluster."""
    public_url: str | None = None
    """The dashboard's address for whoever is paged, which starts the links in notifications."""
    incident_days: float = Field(30, gt=0)
    """How long an incident is kept after it ends."""
    incident_history_mb: float = Field(128, ge=1, le=4096)
    """The most that incidents and their records take in the store, in MiB."""

    @field_validator("webhook", "alertmanager")
    @classmethod
    def _check_destinations(cls, urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        return tuple(dict.fromkeys(SecretStr(_url(url.get_secret_value())) for url in urls))

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url and re.search(r"[@?#<>|]", url):
            raise ValueError("expected a URL with no user, query or fragment")
        return url and _url(url).rstrip("/")


def _url(text: str) -> str:
    """The error never quotes it, as it may hold a secret."""
    text = text.strip()  # A secret read from a file ends in a newline.
    try:
        parts = urlsplit(text)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or " " in text or not text.isprintable():
        raise ValueError("expected a URL that starts with http:// or https:// and a host")
    return text
