"""A client for a running service, and the commands that use it."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import click
import msgspec

from kref.cli.loading import load_settings
from kref.cli.options import Action, config_option
from kref.cli.terminal import printable
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.frame import Frame, decode_frame
from kref.schemas.settings import Settings

T = TypeVar("T")


class Remote:
    """The service that the command talks to."""

    def __init__(self, url: str | None, settings: Settings) -> None:
        host = "127.0.0.1" if settings.host.strip("[]") in ("0.0.0.0", "::") else settings.host
        url = url or (f"[{host.strip('[]')}]" if ":" in host else host) + f":{settings.port}"
        if "@" in url:
            raise SettingsError("--url takes no user or password. Give the token as KREF_TOKEN.")
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._token = settings.token

    def frame(self, id: str | None) -> Frame:
        path = f"frames/{quote(id, safe='')}" if id else "frame"
        return decode_frame(self._request("GET", path), f"The answer of {self.url}")

    def ask(self, answer: type[T], method: str, path: str, **request: Any) -> T:
        try:
            return msgspec.json.decode(self._request(method, path, **request), type=answer)
        except msgspec.DecodeError:
            raise KrefError(f"{self.url} does not answer as kref does. Check --url.") from None

    def _request(self, method: str, path: str, **request: Any) -> bytes:
        import httpx

        token = {"authorization": f"Bearer {self._token.get_secret_value()}"} if self._token else {}
        try:
            url = httpx.URL(f"{self.url}/v1/{path}")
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
                f"No answer from {self.url}: {error}. "
                "Start `kref serve`, or say where it runs with --port or --url."
            ) from None
        if response.is_success:
            return response.content
        if response.status_code == 401:
            problem = "refused the token" if token else "needs its token"
            raise KrefError(f"{self.url} {problem}. Give the service's own as KREF_TOKEN.")
        try:
            detail = str(response.json()["detail"])
        except (ValueError, LookupError, TypeError):
            detail = f"{self.url} answered {response.status_code}, not as kref does. Check --url."
        raise KrefError(printable(detail))


def remote_command(
    group: click.Group, name: str, example: str
) -> Callable[[Action], click.Command]:
    """A subcommand that is told where the service is, and is passed `remote`."""

    def decorate(action: Action) -> click.Command:
        @group.command(name, epilog=f"\b\nExample:\n  kref {group.name} {name} {example}")
        @click.option("--url", envvar="KREF_URL", help="The service, if not on this machine.")
        @click.option("--port", metavar="NUMBER", help="Its port on this machine.  [default: 8000]")
        @click.option("--token", help="Its token, if it has one. Best given as KREF_TOKEN.")
        @config_option
        @functools.wraps(action)
        def command(
            url: str | None, port: str | None, token: str | None, config: Path | None, **rest: Any
        ) -> None:
            given_url = click.get_current_context().get_parameter_source("url")
            if url and port and given_url is click.core.ParameterSource.COMMANDLINE:
                raise SettingsError("--url and --port both say where the service is. Give one.")
            flags = {"host": None, "port": port, "token": token}
            action(Remote(None if port else url, load_settings(config, os.environ, flags)), **rest)

        return command

    return decorate
