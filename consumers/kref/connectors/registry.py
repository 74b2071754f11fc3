"""The reading half of a Schema Registry's REST interface."""

import ssl
from contextlib import closing
from typing import TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx
import msgspec

from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings.formats import FormatSettings

T = TypeVar("T")

_TIMEOUT = 5.0
_NOT_FOUND = (40401, 40402, 40403)
"""The registry's own codes for an unknown subject, version and schema. Any other 404 is more
likely a wrong URL or a proxy in trouble, and must not turn good records into rejects."""


class Reference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, frozen=True):
    text: str = msgspec.field(name="schema")
    type: str = msgspec.field(name="schemaType", default="AVRO")
    references: list[Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class NotRegistered(Exception):
    """The registry answered, and has no such thing."""


class Registry:
    """Every call asks the registry, and may raise `Unavailable`."""

    def __init__(self, settings: FormatSettings) -> None:
        self.url = settings.registry or ""
        headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if settings.registry_token:
            headers["Authorization"] = f"Bearer {settings.registry_token.get_secret_value()}"
        auth = None
        if settings.registry_username is not None and settings.registry_password is not None:
            auth = (settings.registry_username, settings.registry_password.get_secret_value())
        self._client = httpx.Client(
            base_url=self.url, headers=headers, auth=auth, verify=_tls(settings), timeout=_TIMEOUT
        )

    def schema(self, schema_id: int | UUID, *, serialized: bool = False) -> Schema:
        """With `serialized`, a Protobuf schema comes compiled, as base64."""
        by = "guids" if isinstance(schema_id, UUID) else "ids"
        return self._get(f"schemas/{by}/{schema_id}", _format(serialized), Schema)

    def referenced(self, reference: Reference, *, serialized: bool = False) -> Schema:
        path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
        return self._get(path, {"deleted": "true", **_format(serialized)}, Schema)

    def types(self) -> list[str]:
        return self._get("schemas/types", {}, list[str])

    def close(self) -> None:
        self._client.close()

    def _get(self, path: str, query: dict[str, str], expected: type[T]) -> T:
        try:
            response = self._client.get(path, params=query)
        except (httpx.HTTPError, OSError) as error:
            cause = str(error) or type(error).__name__
            remedy = "check --registry, and that the registry is running"
            if self.url.lower().startswith("https"):
                remedy += "; for TLS, check --registry-ca and --registry-cert"
            raise Unavailable(
                f"cannot reach the Schema Registry at {self.url} ({cause}); {remedy}"
            ) from None
        status = response.status_code
        if status in (401, 403):
            raise Unavailable(
                f"the Schema Registry at {self.url} refused access (HTTP {status}); check "
                "--registry-username and its password, or the token, and that they may read schemas"
            )
        try:
            if status == 200:
                return msgspec.json.decode(response.content, type=expected)
            if msgspec.json.decode(response.content, type=_Failure).error_code in _NOT_FOUND:
                raise NotRegistered(path)
        except ValueError:
            pass
        raise Unavailable(
            f"expected a Schema Registry's answer from {self.url}/{path}, got another with HTTP "
            f"status {status}; check --registry, and the registry's log"
        )


def check_registry(settings: FormatSettings) -> list[str]:
    """The schema types that the registry supports, or `Unavailable` with the remedy."""
    with closing(Registry(settings)) as registry:
        return registry.types()


def _format(serialized: bool) -> dict[str, str]:
    return {"format": "serialized"} if serialized else {}


def _tls(settings: FormatSettings) -> ssl.SSLContext:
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
