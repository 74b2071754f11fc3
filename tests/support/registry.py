"""A small Schema Registry on loopback, enough for Confluent's serialisers and for kref."""

import contextlib
import json
import socket
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class SchemaRegistry:
    """Keeps its schemas and its port across `stop` and `start`.

    It compiles nothing: a Protobuf schema must be registered serialised, as Confluent's Python
    client does, and stands in for its own source with a comment.
    """

    def __init__(self, *, authorization=None, tls=None):
        self.authorization = authorization
        """The Authorization header that requests must have, if any."""
        self.failure = None
        """A status and a body with which to answer every request."""
        self.compiles_protobuf = True
        self.requests = []
        self._tls = tls
        self._schemas = []
        self._subjects = {}
        self._connections = set()
        self._server = None
        # Bound for good, so that nothing else is given the port while the registry is stopped.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self._address = self._reservation.getsockname()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._address[1]}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._reservation.close()

    def start(self):
        self._server = _Server(self._address, _Handler)
        self._server.registry = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def register(self, subject, schema, schema_type="AVRO", references=()):
        """The id of the schema, which is text or a dict."""
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
        if schema_type != "AVRO":
            entry["schemaType"] = schema_type
        if references:
            entry["references"] = list(references)
        if entry not in self._schemas:
            self._schemas.append(entry)
        schema_id = self._schemas.index(entry) + 1
        versions = self._subjects.setdefault(subject, [])
        if schema_id not in versions:
            versions.append(schema_id)
        return schema_id

    def answer(self, method, path, query, body):
        serialized = query.get("format") == ["serialized"]
        match method, path:
            case "GET", ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case "GET", ["schemas", "ids" | "guids" as by, key]:
                schema_id = int(key) if by == "ids" else uuid.UUID(key).int
                if not 0 < schema_id <= len(self._schemas):
                    return 404, {"error_code": 40403, "message": "Schema not found"}
                return 200, self._entry(schema_id, serialized)
            case "GET", ["subjects", subject, "versions", version]:
                versions = self._subjects.get(subject, [])
                number = len(versions) if version == "latest" else int(version)
                if not 0 < number <= len(versions):
                    return 404, {"error_code": 40402 if versions else 40401, "message": "Not found"}
                return 200, self._version(subject, versions[number - 1], serialized)
            case "POST", ["subjects", subject] | ["subjects", subject, "versions"]:
                kind, references = body.get("schemaType", "AVRO"), body.get("references", ())
                schema_id = self.register(subject, body["schema"], kind, references)
                return 200, self._version(subject, schema_id, serialized=True)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _entry(self, schema_id, serialized):
        entry = self._schemas[schema_id - 1]
        if entry.get("schemaType") == "PROTOBUF" and not (serialized and self.compiles_protobuf):
            return {**entry, "schema": 'syntax = "proto3"; // and so on'}
        return entry

    def _version(self, subject, schema_id, serialized):
        return {
            **self._entry(schema_id, serialized),
            "subject": subject,
            "id": schema_id,
            "guid": str(uuid.UUID(int=schema_id)),
            "version": self._subjects[subject].index(schema_id) + 1,
        }


class _Server(ThreadingHTTPServer):
    allow_reuse_port = True

    def handle_error(self, request, client_address):
        """Connections are cut on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        connections = self.server.registry._connections
        connections.add(self.connection)
        try:
            super().handle()
        finally:
            connections.discard(self.connection)

    def do_GET(self):
        registry, url = self.server.registry, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        registry.requests.append(url.path)
        if registry.failure:
            status, answer = registry.failure
        elif registry.authorization not in (None, self.headers.get("Authorization")):
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            path = [unquote(part) for part in url.path.strip("/").split("/")]
            status, answer = registry.answer(self.command, path, parse_qs(url.query), body)
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass
