"""A TCP proxy to Redis that can lose the reply to a script which Redis has run."""

import contextlib
import random
import socket
import threading

from tests.support.servers import LOOPBACK, free_port


class LossyProxy:
    """Set `loss` to the share of scripts whose connection is cut instead of answered."""

    def __init__(self, redis_port, seed):
        self.port = free_port()
        self.loss = 0.0
        self.lost = 0
        self._redis_port, self._draw = redis_port, random.Random(seed)
        self._listener = socket.create_server((LOOPBACK, self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _cut(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        doomed = threading.Event()
        with contextlib.suppress(OSError), client:
            redis = socket.create_connection((LOOPBACK, self._redis_port))
            for connection in (client, redis):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._reply, args=[redis, client, doomed], daemon=True).start()
            try:
                while request := client.recv(1 << 20):
                    if b"EVALSHA" in request[:30] and self._draw.random() < self.loss:
                        doomed.set()
                    redis.sendall(request)
            finally:
                _cut(redis)

    def _reply(self, redis, client, doomed):
        with contextlib.suppress(OSError):
            while (reply := redis.recv(1 << 20)) and not doomed.is_set():
                client.sendall(reply)
        self.lost += doomed.is_set()
        _cut(client)


def _cut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
