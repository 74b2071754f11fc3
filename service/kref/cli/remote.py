"""A client for a running service's frame routes."""

from typing import Any
from urllib.parse import quote

import msgspec

from kref.cli.terminal import printable
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.frame import Frame, decode_frame
from kref.schemas.report import FrameHistory
from kref.schemas.settings import Settings


class Remote:
    """The service that the command talks to."""

    def __init__(self, url: str | None, settings: Settings) -> None:
        host = "127.0.0.1" if settings.host.strip("[]") in ("0.0.0.0", "::") else settings.host
        url = url or (f"[{host.strip('[]')}]" if ":" in host else host) + f":{settings.port}"
        if "@" in url:
            raise SettingsError("--url takes no user or password. Give the token as KREF_TOKEN.")
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._token = settings.token

    def frame(self, id: str | None) -> Frame:
        path = f"frames/{quote(id, safe='')}" if id else "frame"
        return decode_frame(self._ask("GET", path), f"The answer of {self._url}")

    def history(self, method: str, path: str, **request: Any) -> FrameHistory:
        try:
            return msgspec.json.decode(self._ask(method, path, **request), type=FrameHistory)
        except msgspec.DecodeError:
            raise KrefError(f"{self._url} does not answer as kref does. Check --url.") from None

    def _ask(self, method: str, path: str, **request: Any) -> bytes:
        import httpx

        token = {"authorization": f"Bearer {self._token.get_secret_value()}"} if self._token else {}
        try:
            url = httpx.URL(f"{self._url}/v1/{path}")
            response = httpx.request(
                method,
                url,
                headers=token,
                timeout=httpx.Timeout(120, connect=5),  # A refit of many fields takes a while.
                # An HTTP_PROXY would be sent the token, and has a loopback of its own.
                trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
                **request,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise KrefError(
                f"No answer from {self._url}: {error}. "
                "Start `kref serve`, or say where it runs with --port or --url."
            ) from None
        if response.is_success:
            return response.content
        if response.status_code == 401:
            problem = "refused the token" if token else "needs its token"
            raise KrefError(f"{self._url} {problem}. Give the service's own as KREF_TOKEN.")
        try:
            detail = str(response.json()["detail"])
        except (ValueError, LookupError, TypeError):
            detail = f"{self._url} answered {response.status_code}, not as kref does. Check --url."
        raise KrefError(printable(detail))
