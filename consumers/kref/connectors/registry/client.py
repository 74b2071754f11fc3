"""The reading half of a Schema Registry's REST interface."""

import ssl
from collections.abc import Generator
from contextlib import closing, suppress
from typing import TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx
import msgspec

from kref.connectors.oauth import tokens_for
from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings import Settings

T = TypeVar("T")

_TIMEOUT = 5.0
_NOT_FOUND = (400, 404, 405, 422)
"""How registries answer for an id that they lack, or for a kind of id that they do not know."""


class Reference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, frozen=True):
    text: str = msgspec.field(name="schema")
    type: str = msgspec.field(name="schemaType", default="AVRO")
    references: list[Reference] | None = None


class NotRegistered(Exception):
    """The registry answered, and has no such thing."""


class Declined(Unavailable):
    """The registry answered with an error, which may concern this one request alone."""


class _OAuth(httpx.Auth):
    """The token may be meant for the brokers alone, so it goes only to a registry that asks."""

    def __init__(self, settings: Settings) -> None:
        self._tokens = tokens_for(settings)

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if (yield request).status_code == 401:
            request.headers["Authorization"] = f"Bearer {self._tokens.get().value}"
            yield request


class Registry:
    """Every call asks the registry, and may raise `Unavailable`."""

    def __init__(self, settings: Settings) -> None:
        self.url = settings.registry or ""
        headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if settings.registry_token:
            headers["Authorization"] = f"Bearer {settings.registry_token.get_secret_value()}"
        auth: httpx.Auth | tuple[str, str] | None = None
        if settings.registry_username is not None and settings.registry_password is not None:
            auth = (settings.registry_username, settings.registry_password.get_secret_value())
        elif settings.oauth_token_url and not settings.registry_token:
            auth = _OAuth(settings)
        self._client = httpx.Client(
            base_url=self.url, headers=headers, auth=auth, verify=_tls(settings), timeout=_TIMEOUT
        )

    def schema(self, schema_id: int | UUID, subject: str) -> Schema:
        """The `subject` tells the registry in which of its contexts to look."""
        if isinstance(schema_id, UUID):
            return self._schema(f"schemas/guids/{schema_id}", {})
        if schema_id >= 2**31:  # The registry's ids are Java's int.
            raise NotRegistered(f"schemas/ids/{schema_id}")
        return self._schema(f"schemas/ids/{schema_id}", {"subject": subject} if subject else {})

    def imports(self, schema: Schema) -> dict[str, str]:
        """All that `schema` refers to, by name, each after what it refers to itself."""
        texts: dict[str, str] = {}
        visited: set[str] = set()

        def visit(referrer: Schema) -> None:
            for reference in referrer.references or ():
                if reference.name not in visited:
                    visited.add(reference.name)
                    subject = quote(reference.subject, safe="")
                    path = f"subjects/{subject}/versions/{reference.version}"
                    referenced = self._schema(path, {"deleted": "true"})
                    visit(referenced)
                    texts[reference.name] = referenced.text

        visit(schema)
        return texts

    def types(self) -> list[str]:
        return self._decoded(self._get("schemas/types", {}), list[str])

    def close(self) -> None:
        self._client.close()

    def _schema(self, path: str, query: dict[str, str]) -> Schema:
        response = self._get(path, query)
        if response.status_code in _NOT_FOUND:
            self.types()  # A wrong URL, or a proxy in trouble, must not make rejects of records.
            raise NotRegistered(path)
        return self._decoded(response, Schema)

    def _get(self, path: str, query: dict[str, str]) -> httpx.Response:
        try:
            return self._client.get(path, params=query)
        except (httpx.HTTPError, OSError) as error:
            cause = str(error) or type(error).__name__
            remedy = "check --registry, and that the registry is running"
            if self.url.lower().startswith("https"):
                remedy += "; for TLS, check --registry-ca and --registry-cert"
            raise Unavailable(
                f"cannot reach the Schema Registry at {self.url} ({cause}); {remedy}"
            ) from None

    def _decoded(self, response: httpx.Response, expected: type[T]) -> T:
        status = response.status_code
        if status in (401, 403):
            raise Declined(
                f"the Schema Registry at {self.url} refused access (HTTP {status}); check "
                "--registry-username and its password, or the token, and that they may read schemas"
            )
        with suppress(ValueError):
            if status == 200:
                return msgspec.json.decode(response.content, type=expected)
        raise Declined(
            f"expected a Schema Registry's answer from {response.url}, got another with HTTP "
            f"status {status}; check --registry, and the registry's log"
        )


def check_registry(settings: Settings) -> list[str]:
    """The schema types that the registry supports, or `Unavailable` with the remedy."""
    with closing(Registry(settings)) as registry:
        return registry.types()


def _tls(settings: Settings) -> ssl.SSLContext:
    flag, path = "--registry-ca", settings.registry_ca
    try:
        context = ssl.create_default_context(cafile=path)
        if settings.registry_cert:
            flag, path = "--registry-cert, with its key,", settings.registry_cert
            # An empty password, or OpenSSL would wait at the terminal for one.
            context.load_cert_chain(path, settings.registry_key, password="")
    except OSError as error:
        raise SettingsError(
            f"cannot load {flag} from {path} ({error.strerror}); expected unencrypted PEM"
        ) from None
    return context
