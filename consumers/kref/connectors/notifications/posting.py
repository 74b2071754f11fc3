"""POSTs JSON to a URL that may itself be a secret."""

from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from kref.schemas.errors import Unavailable

if TYPE_CHECKING:
    import httpx

_TIMEOUT_SECONDS = 10
_BODY_REFUSED = 400, 413, 422


class Refused(Unavailable):
    """The receiver answered, and did not take it."""

    def __init__(self, message: str, *, for_its_body: bool, retry_after: int) -> None:
        super().__init__(message)
        self.for_its_body, self.retry_after = for_its_body, retry_after


class Poster:
    """Its errors give the host alone. It follows no redirect, and reads no answer's body."""

    def __init__(self, url: str, flag: str) -> None:
        parts = urlsplit(url)
        self._url, self._name = url, f"{flag} at {parts.netloc.rpartition('@')[2]}"
        self._local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._client: httpx.Client | None = None

    def post(self, body: object, headers: Mapping[str, str]) -> None:
        import httpx  # It is slow to import.

        content, headers = (
            msgspec.json.encode(body),
            {"content-type": "application/json", **headers},
        )
        # A proxy has a loopback of its own.
        self._client = self._client or httpx.Client(
            timeout=_TIMEOUT_SECONDS, trust_env=not self._local
        )
        try:
            with self._client.stream("POST", self._url, content=content, headers=headers) as answer:
                status, retry_after = answer.status_code, answer.headers.get("retry-after", "")
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise Unavailable(f"{self._name} cannot be reached: {cause}. Check its URL.") from None
        if not answer.is_success:
            raise Refused(
                f"{self._name} answered {status}. Check its URL, and its own log.",
                for_its_body=status in _BODY_REFUSED,
                retry_after=int(retry_after[:6]) if retry_after.isdecimal() else 0,
            )

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()
