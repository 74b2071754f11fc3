"""How messages are decoded."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from kref.schemas.record import TimeFormat
from kref.schemas.settings.group import Group

_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?(/[\w.~%:/-]*)?", re.I | re.ASCII)


class FormatSettings(Group):
    """Message formats and their limits."""

    envelope: Literal["auto", "none"] = "auto"
    """`auto` takes records out of envelopes and batches, and values out of their wrappers; `none`
    reads each JSON object as it stands."""
    time_format: TimeFormat = "auto"
    """Settles a `--time` that reads two ways: `day-first` or `month-first` for 01/02/2026,
    `year-first` for 20260201, `spreadsheet` for days since 1900, `epoch` for a number since
    1970."""

    registry: str | None = None
    """The URL of a Schema Registry, for Avro, Protobuf and JSON Schema."""
    registry_username: str | None = None
    """The user name or API key for the registry's basic authentication."""
    registry_password: SecretStr | None = None
    """The password or API secret that goes with it."""
    registry_token: SecretStr | None = None
    """A bearer token for the registry, in place of a user name and password."""
    registry_ca: Path | None = None
    """A PEM file of authorities that may sign the registry's certificate."""
    registry_cert: Path | None = None
    """A PEM client certificate, for a registry that asks for mutual TLS."""
    registry_key: Path | None = None
    """That certificate's private key, unless it is in the same file."""

    max_message_bytes: int = Field(default=8 * 2**20, ge=1)
    """A larger message is rejected."""
    max_record_values: int = Field(default=20_000, ge=1)
    """A record with more values is rejected. Nested objects, arrays and their items all count."""

    @field_validator("registry")
    @classmethod
    def _registry_is_plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if "@" in url:
            raise ValueError(
                "expected a URL without credentials, since it is shown in logs; "
                "give them as --registry-username and KREF_REGISTRY_PASSWORD"
            )
        if not _URL.fullmatch(url):
            raise ValueError(f"expected one URL such as http://localhost:8081, got {url!r}")
        return url.rstrip("/")

    @field_validator("registry_token")
    @classmethod
    def _registry_token_fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("expected a token of ASCII characters on one line")
        return SecretStr(text)

    @model_validator(mode="after")
    def _registry_credentials_agree(self) -> Self:
        if (self.registry_username is None) != (self.registry_password is None):
            raise ValueError("--registry-username and --registry-password go together; give both")
        if self.registry_token and self.registry_username:
            raise ValueError("give --registry-token or --registry-username, not both")
        if self.registry_key and not self.registry_cert:
            raise ValueError("--registry-key needs its certificate; add --registry-cert")
        return self
