"""A real Schema Registry's client, and a fake for the answers that Apicurio cannot give."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import httpx

from tests.support.servers import LOOPBACK


class Subjects:
    """Registers schemas. Tests share one registry, so each has a `topic` of its own."""

    def __init__(self, url):
        self.url, self.topic = url, f"t-{uuid.uuid4().hex[:10]}"

    def register(self, name, schema, schema_type="AVRO", references=()):
        """The id of the schema, which is text or a dict. `references` are names given earlier."""
        body = {
            "schema": schema if isinstance(schema, str) else json.dumps(schema),
            "schemaType": schema_type,
            "references": list(map(self.reference, references)),
        }
        subject = quote(self.reference(name)["subject"], safe="")
        answer = httpx.post(
            f"{self.url}/subjects/{subject}/versions", json=body, timeout=60, trust_env=False
        )
        return answer.raise_for_status().json()["id"]

    def reference(self, name):
        return {"name": name, "subject": f"{self.topic}/{name}", "version": 1}

    def header(self, schema, schema_type="AVRO", references=()):
        """The start of a message that was written with this schema."""
        name = uuid.uuid4().hex
        return b"\0" + self.register(name, schema, schema_type, references).to_bytes(4)


class FakeRegistry(ThreadingHTTPServer):
    """For GUIDs, contexts, authentication and failures.

    `answers` gives a status and a body by path, with or without its query. With `accepts`, that
    function judges each request's Authorization header.
    """

    def __init__(self, *, tls=None):
        super().__init__((LOOPBACK, 0), _Handler)
        self.answers = {"/schemas/types": (200, ["AVRO"])}
        self.accepts, self.failure, self.requests = None, None, []
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def serves(self, path, schema):
        self.answers[f"/schemas/{path}"] = (200, {"schema": json.dumps(schema)})

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests.append(self.path)
        unknown = registry.answers.get(self.path.partition("?")[0], (404, {"error_code": 40403}))
        status, body = registry.failure or registry.answers.get(self.path, unknown)
        if registry.accepts and not registry.accepts(self.headers.get("Authorization")):
            status, body = 401, {"error_code": 401}
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
