"""Opens the port, and runs the application on it until the process is told to stop."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any

import uvicorn

from kref.api.access import guarded_address
from kref.api.app import create_app
from kref.api.live import Broadcast
from kref.runtime.service import Service
from kref.schemas.errors import KrefError
from kref.schemas.settings.server import ServerSettings

GRACE_SECONDS = 2
"""How long requests may take to finish at a stop. The workers need the rest of ten seconds."""


def listen(settings: ServerSettings) -> socket.socket:
    """Take the port, so that a busy one or a missing token is reported before anything starts."""
    family, address = guarded_address(settings)
    try:
        listener = _bind(family, address)
    except OSError as error:
        raise KrefError(
            f"Cannot listen on {settings.host}:{settings.port}: {os.strerror(error.errno or 0)}. "
            "Choose another --port (0 takes any free one) or --host."
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, small answers take 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _bind(family: socket.AddressFamily, address: Any) -> socket.socket:
    """`::` is every address of either kind, so that one image serves IPv4 and IPv6 pods."""
    if address[0] != "::":
        return socket.create_server(address, family=family)
    if socket.has_dualstack_ipv6():
        return socket.create_server(address, family=family, dualstack_ipv6=True)
    return socket.create_server(("", address[1]))


def serve(
    service: Service,
    listener: socket.socket,
    on_ready: Callable[[str], None],
    stop: threading.Event,
) -> None:
    """Answer requests, and return on SIGTERM, SIGINT or `stop`. `on_ready` gets the page's URL."""
    history_bytes = round(service.settings.feed_history_mb * 2**20)
    broadcast = Broadcast(service, history_bytes)
    config = uvicorn.Config(
        create_app(service, broadcast),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS + 1,
    )
    _Server(config, broadcast, on_ready, stop).run([listener])


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class _Server(uvicorn.Server):
    """uvicorn, taught to end the live streams at a stop and then to return."""

    def __init__(
        self,
        config: uvicorn.Config,
        broadcast: Broadcast,
        on_ready: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        super().__init__(config)
        self._broadcast = broadcast
        self._on_ready = on_ready
        self._stop = stop

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if sockets:
            self._on_ready(url_of(sockets[0]))

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._broadcast.close()
        # A client that has stopped reading, or sending, would otherwise keep its request alive.
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._drop_clients)
        await super().shutdown(sockets)

    def _drop_clients(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn's own version raises the signal again at the end, which would kill the process
        # before the workers have flushed and committed.
        stops = signal.SIGINT, signal.SIGTERM
        before = {number: signal.signal(number, self.handle_exit) for number in stops}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
