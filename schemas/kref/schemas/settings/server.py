"""How the HTTP server listens, and who may use it."""

import re

from pydantic import Field, SecretStr, field_validator

from kref.schemas.settings.group import Group


class ServerSettings(Group):
    """The API, the metrics and the dashboard."""

    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Anything but loopback needs a token."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on; 0 takes any free one."""
    token: SecretStr | None = None
    """A secret that guards everything but the health checks. Best given as KREF_TOKEN."""
    allow_origin: tuple[str, ...] = ()
    """Let pages from this origin, such as https://wall.example.com, read the API and the feed."""

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()  # A secret read from a file ends in a newline.
        if not re.fullmatch(r"[!-~]+", text):
            raise ValueError("expected ASCII without spaces, such as `openssl rand -hex 16` prints")
        return SecretStr(text)

    @field_validator("allow_origin")
    @classmethod
    def _as_browsers_spell_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        spelt = tuple(origin.lower().removesuffix("/") for origin in origins)
        for origin in spelt:
            if not re.fullmatch(r"https?://[^/*\s]+", origin):
                raise ValueError(f"expected an origin such as https://example.com, not {origin!r}")
        return spelt
