"""A receiver of notifications."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.servers import LOOPBACK


class Webhook(ThreadingHTTPServer):
    """It keeps what it takes in `received`. While `failures` is above 0, it refuses that many."""

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url, self.received, self.failures = f"http://{LOOPBACK}:{self.server_port}/", [], 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Its clients are killed in mid-request."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if refused := self.server.failures > 0:
            self.server.failures -= 1
        else:
            self.server.received.append(body)
        self.send_response(503 if refused else 204)
        self.end_headers()

    def log_message(self, *_):
        pass
