"""A client of the live feed that reads only when it is asked to."""

import http.client
import json
import socket
import time
from typing import NamedTuple

from tests.support.servers import LOOPBACK


class Event(NamedTuple):
    name: str
    data: dict
    id: int | None


class Viewer:
    def __init__(self, replica, query="", headers=None):
        self._connection = http.client.HTTPConnection(LOOPBACK, replica.port, timeout=60)
        self._connection.connect()
        # A small buffer, so that a viewer that stops reading soon holds the server up.
        self._connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**17)
        self._connection.request("GET", f"/v1/live{query}", headers=headers or {})
        self.response = self._connection.getresponse()

    def next(self):
        """The next event, or None at the end of the stream."""
        fields = {}
        while line := self.response.readline().rstrip(b"\n"):
            name, _, value = line.decode().partition(": ")
            fields[name] = value
        if not fields:
            return None
        id = int(fields["id"]) if "id" in fields else None
        return Event(fields["event"], json.loads(fields["data"]), id)

    def until(self, condition):
        """The events other than `status`, up to the first that meets the condition."""
        events, deadline = [], time.monotonic() + 60
        while time.monotonic() < deadline:
            event = self.next()
            if event.name != "status":
                events.append(event)
            if condition(event):
                return events
        raise AssertionError(f"waited 60 s, and got {[(e.name, e.id) for e in events]}")

    def through(self, id):
        return self.until(lambda event: event.id == id)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()
        self._connection.close()
