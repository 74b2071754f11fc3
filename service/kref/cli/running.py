"""Runs a service in the foreground, for `serve`, `demo` and `explore --serve`."""

import logging
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from kref.api.server import listen, serve, url_of
from kref.cli.logs import set_up_logs
from kref.runtime.service import Service
from kref.schemas.settings import Settings

log = logging.getLogger(__name__)

Feeder = Callable[[Service, threading.Event], None]
"""Sends records to a service until it is done or the event is set."""


def run_service(
    settings: Settings,
    feeder: Feeder | None = None,
    *,
    open_browser: bool = False,
    number_field: str | None = None,
) -> None:
    """Blocks until SIGTERM or SIGINT."""
    set_up_logs(settings.log_format)
    stop = threading.Event()
    # The server has its own handlers while it runs; this one covers starting and stopping.
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    def announce(url: str) -> None:
        log.info("kref is at %s", url)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with (
        listen(settings) as listener,
        Service(_linked(settings, listener), number_field=number_field) as service,
    ):
        feeding = threading.Thread(target=feeder, args=[service, stop], daemon=True)
        feeding.start()
        threading.Thread(target=_log_recoveries, args=[service, stop], daemon=True).start()
        if feeder is None:
            log.info("%s", _set_up(settings))
        try:
            serve(service, listener, announce, stop)
        finally:
            stop.set()
            feeding.join(2)
    log.info("Stopped.")


def run_briefly(
    settings: Settings,
    feeder: Feeder,
    *,
    open_browser: bool,
    number_field: str | None = None,
    folder: Path | None = None,
) -> None:
    """The same, with state that is thrown away afterwards, unless it has a `folder`."""
    with tempfile.TemporaryDirectory(prefix="kref-") as passing:
        changes = {"state_dir": folder or Path(passing), "log_format": "text"}
        settings = settings.model_copy(update=changes)
        run_service(settings, feeder, open_browser=open_browser, number_field=number_field)


def _linked(settings: Settings, listener: socket.socket) -> Settings:
    """Links lead to the port that was taken, unless they are told otherwise."""
    return settings.model_copy(update={"public_url": settings.public_url or url_of(listener)[:-1]})


def _set_up(settings: Settings) -> str:
    source = "POST /v1/records"
    if settings.brokers:
        source = f"{', '.join(settings.topic)} on {settings.brokers}"
    state = "Redis" if settings.redis else settings.state_dir.absolute()
    return f"kref {version('kref')} reads {source}, and keeps its state in {state}."


def _log_recoveries(service: Service, stop: threading.Event) -> None:
    """Workers and the leader each log what they wait for; this says when none of them does."""
    waiting = False
    while not stop.wait(0.5):
        waited, waiting = waiting, service.status().state == "waiting"
        if waited and not waiting:
            log.info("No longer waiting.")
