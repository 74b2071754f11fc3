"""Where notifications go: a webhook that notes what it takes, and the real Alertmanager."""

import json
import shutil
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.servers import LOOPBACK, ROOT, Server, program


class Hook(ThreadingHTTPServer):
    """`taken` has the JSON bodies that it answered 200 to. Set `status` to refuse them."""

    def __init__(self, path="/hook"):
        super().__init__((LOOPBACK, 0), _Taker)
        self.taken, self.headers, self.status, self.refused = [], [], 200, 0
        self.url = f"http://{LOOPBACK}:{self.server_port}{path}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Taker(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        if status == 200:
            self.server.headers.append(self.headers)
            self.server.taken.append(json.loads(body))
        else:
            self.server.refused += 1
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Alertmanager(Server):
    """With the Compose stack's own configuration, and no cluster."""

    @property
    def url(self):
        return f"http://{LOOPBACK}:{self.port}"

    def command(self):
        name = "alertmanager" if shutil.which("alertmanager") else "prometheus-alertmanager"
        return [
            program(name, "Run scripts/install-tools.sh."),
            f"--config.file={ROOT / 'deploy/prometheus/alertmanager.yml'}",
            f"--storage.path={self.folder}",
            f"--web.listen-address={LOOPBACK}:{self.port}",
            "--cluster.listen-address=",
        ]

    def alerts(self):
        """Those that have not been resolved."""
        return self._ask("GET", "alerts")

    def silence(self, **labels):
        now = datetime.now(UTC)
        times = {"startsAt": now.isoformat(), "endsAt": (now + timedelta(hours=1)).isoformat()}
        matchers = [{"name": k, "value": v, "isRegex": False} for k, v in labels.items()]
        self._ask(
            "POST", "silences", {"matchers": matchers, "createdBy": "a", "comment": "b", **times}
        )

    def _ask(self, method, path, body=None):
        url = f"{self.url}/api/v2/{path}"
        answer = httpx.request(method, url, json=body, timeout=60, trust_env=False)
        return answer.raise_for_status().json()
