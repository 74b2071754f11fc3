"""How the HTTP server listens."""

from kref.schemas.settings.group import Group


class ServerSettings(Group):
    """The API, the metrics and the dashboard."""

    host: str = "127.0.0.1"
    """The address to listen on. Anything but loopback needs a token."""
    port: int = 8000
    """The port to listen on."""
