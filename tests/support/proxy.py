"""A TCP proxy that stands for the network between clients and a server."""

import contextlib
import socket
import threading
import time

from tests.support.servers import LOOPBACK, free_port


class Proxy:
    """Passes bytes to the loopback port `target`, which may change for later connections.

    While `frozen`, connections stay open and nothing passes. Replies wait `delay` seconds.
    """

    def __init__(self, target, port=None):
        self.target, self.port = target, port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.delay = 0
        self._flowing = threading.Event()
        self._flowing.set()
        self._connections = set()
        self.start()

    @property
    def frozen(self):
        return not self._flowing.is_set()

    @frozen.setter
    def frozen(self, frozen):
        self._flowing.clear() if frozen else self._flowing.set()

    def start(self):
        self._listener = socket.create_server((LOOPBACK, self.port))
        _in_background(self._accept, self._listener)

    def stop(self):
        """Drop every connection and refuse new ones, as a server that is down does."""
        _cut(self._listener)
        self._listener.close()
        self.drop_connections()

    def drop_connections(self):
        _cut(*self._connections.copy())

    def close(self):
        self.stop()
        self.frozen = False

    def passes(self, data, client, is_reply):
        """Whether these bytes go on. If not, their connection is cut."""
        return True

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self._connections.add(client)
                if listener.fileno() < 0:
                    client.close()
                _in_background(self._serve, client)

    def _serve(self, client):
        with contextlib.suppress(OSError), client:
            server = socket.create_connection((LOOPBACK, self.target))
            with server:
                for connection in client, server:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                replies = _in_background(self._pump, server, client, client)
                self._pump(client, server, client)
                replies.join()
        self._connections.discard(client)

    def _pump(self, source, sink, client):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 20)) and self.passes(data, client, sink is client):
                if self.delay and sink is client:
                    time.sleep(self.delay)
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()
        _cut(source, sink)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _cut(*connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
