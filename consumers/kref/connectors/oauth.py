"""Access tokens from an identity provider, by OAuth's client credentials grant (RFC 6749, 4.4)."""

import ssl
import threading
import time
from typing import NamedTuple
from urllib.parse import quote_plus

import msgspec

from kref.schemas.errors import Unavailable
from kref.schemas.settings.kafka import KafkaSettings

_RENEW_AT = 0.5
"""Of a token's life. Kafka's clients ask again at 80% of what is left, and need a new one."""


class Token(NamedTuple):
    value: str
    expires: float
    """In epoch seconds."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class Tokens:
    """The current token of one client. It is thread-safe."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._turn = settings, threading.Lock()
        self._token, self._renew_at = Token("", 0), 0.0

    def get(self) -> Token:
        """While the provider is out of reach the last token serves, until it expires."""
        with self._turn:
            if (now := time.time()) >= self._renew_at:
                try:
                    grant = self._request()
                except Unavailable:
                    if time.time() >= self._token.expires:
                        raise
                    self._renew_at = (time.time() + self._token.expires) / 2
                else:
                    self._token = Token(grant.access_token, now + grant.expires_in)
                    self._renew_at = now + grant.expires_in * _RENEW_AT
            return self._token

    def _request(self) -> _Grant:
        import httpx  # It is slow to import.

        settings = self._settings
        assert (
            settings.oauth_token_url and settings.oauth_client_id and settings.oauth_client_secret
        )
        secret = settings.oauth_client_secret.get_secret_value()
        scope = {"scope": settings.oauth_scope} if settings.oauth_scope else {}
        try:
            trusted = ssl.create_default_context()
            if settings.kafka_ca:
                trusted.load_verify_locations(settings.kafka_ca)
            response = httpx.post(
                settings.oauth_token_url,
                data={"grant_type": "client_credentials", **scope},
                auth=(quote_plus(settings.oauth_client_id), quote_plus(secret)),
                verify=trusted,
                timeout=settings.broker_timeout,
            )
            if response.is_success:
                return msgspec.json.decode(response.content, type=_Grant, strict=False)
            cause = f"it answers with HTTP {response.status_code}"
            refused = response.status_code in (400, 401, 403)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause, refused = str(error) or type(error).__name__, False
        except msgspec.DecodeError:
            cause, refused = "its answer has no access_token", False
        remedy = (
            "--oauth-client-id, its secret and --oauth-scope" if refused else "--oauth-token-url"
        )
        raise Unavailable(
            f"Cannot get an OAuth token from {settings.oauth_token_url}: {cause}. Check {remedy}."
        )


_by_client: dict[object, Tokens] = {}


def tokens_for(settings: KafkaSettings) -> Tokens:
    """All of a process's connections share their tokens, since providers limit the rate."""
    client = settings.oauth_client_id, settings.oauth_client_secret, settings.oauth_scope
    return _by_client.setdefault((settings.oauth_token_url, *client), Tokens(settings))
