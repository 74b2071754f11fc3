"""`kref frames`: a running service's frames, over its HTTP API."""

import functools
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import click
import msgspec

from kref.cli.decisions import printable
from kref.cli.options import Action, load_settings
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.frame import Frame, NumericField, decode_frame, encode_frame
from kref.schemas.report import FrameHistory
from kref.schemas.settings import Settings
from kref.stream.files import replacing


class Remote:
    """The service that the command talks to."""

    def __init__(self, url: str | None, settings: Settings) -> None:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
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


@click.group(epilog="\b\nExample:\n  kref frames list --url https://kref.example.com")
def frames() -> None:
    """List, export, import, refit, pin and roll back a running service's frames.

    A frame is the fixed snapshot that places and scores records. A change reaches all replicas.
    """


def _command(name: str, example: str) -> Callable[[Action], click.Command]:
    """A subcommand that is told where the service is, and is passed `remote`."""

    def decorate(action: Action) -> click.Command:
        @frames.command(name, epilog=f"\b\nExample:\n  kref frames {name} {example}")
        @click.option("--url", envvar="KREF_URL", help="The service, if not on this machine.")
        @click.option("--port", metavar="NUMBER", help="Its port on this machine.  [default: 8000]")
        @click.option("--token", help="Its token, if it has one. Best given as KREF_TOKEN.")
        @click.option(
            "--config",
            envvar="KREF_CONFIG",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="Its settings file, to take the address and the token from.",
        )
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


@_command("list", "--port 8000")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def list_frames(remote: Remote, as_json: bool) -> None:
    """Show the frames that are kept, oldest first, and how far each moved the points."""
    history = remote.history("GET", "frames")
    if as_json:
        click.echo(msgspec.json.encode(history))
        return
    if not history.frames:
        click.echo("There is no frame yet: the service is warming up.", err=True)
        return
    click.echo(f"{'':8}{'FRAME':14}{'PUBLISHED':21}{'RECORDS':>7}{'MOVED':>8}  REASON")
    for entry in history.frames:
        mark = ("pinned" if history.pinned else "current") if entry.id == history.current else ""
        time = f"{datetime.fromtimestamp(entry.time / 1000):%Y-%m-%d %H:%M:%S}"
        moved = f"{entry.movement['kref']:.1%}" if entry.movement else "-"
        line = f"{mark:8}{entry.id:14}{time:21}{entry.records:7,}{moved:>8}  {entry.reason}"
        click.echo(printable(line))


@_command("show", "9c1f0a7be2d4")
@click.argument("id", required=False)
def show(remote: Remote, id: str | None) -> None:
    """Describe the current frame, or the frame ID."""
    frame = remote.frame(id)
    lines = [
        f"Frame {frame.id}, fitted to {frame.records:,} records",
        f"kRef: {len(frame.references)} reference points, {frame.distance} distance",
        f"Anomalies: {'flagged' if frame.calibrated else 'not flagged, for too few records'}",
        "Fields:",
    ]
    width = min(48, max(map(len, [*frame.kinds, *frame.left_out])))
    for field in frame.fields:
        if isinstance(field, NumericField):
            about = f"numeric, {field.low:.6g} to {field.high:.6g}"
        else:
            about = f"nominal, {len(field.categories):,} categories"
        lines.append(f"  {field.name:{width}}  {about}")
    if frame.left_out:
        lines += [
            "Left out:",
            *(f"  {name:{width}}  {why}" for name, why in frame.left_out.items()),
        ]
    click.echo("\n".join(map(printable, lines)))


@_command("export", "-o frame.json")
@click.argument("id", required=False)
@click.option("-o", "--output", default="-", metavar="FILE", help="Write here, not to the screen.")
def export(remote: Remote, id: str | None, output: str) -> None:
    """Write the current frame, or the frame ID, as JSON."""
    frame = remote.frame(id)
    with replacing(output) as file:
        file.write(encode_frame(frame) + b"\n")


@_command("import", "frame.json")
@click.argument("file", type=click.File("rb"))
def import_frame(remote: Remote, file: IO[bytes]) -> None:
    """Switch to a frame from `kref fit` or `kref frames export`; - is standard input."""
    frame = decode_frame(file.read(), getattr(file, "name", "Standard input"))
    _report(remote.history("POST", "frames", content=encode_frame(frame)))


@_command("refit", "--port 8000")
def refit(remote: Remote) -> None:
    """Fit a frame to recent records now."""
    _report(remote.history("POST", "frames/refit"))


@_command("pin", "9c1f0a7be2d4")
@click.argument("id", required=False)
def pin(remote: Remote, id: str | None) -> None:
    """Stop refits, on the current frame or on the frame ID."""
    _report(remote.history("POST", "frames/pin", params={} if id is None else {"id": id}))


@_command("unpin", "--port 8000")
def unpin(remote: Remote) -> None:
    """Let refits go on."""
    _report(remote.history("POST", "frames/unpin"))


@_command("rollback", "--port 8000")
def rollback(remote: Remote) -> None:
    """Go back to the frame before the current one, and pin it."""
    _report(remote.history("POST", "frames/rollback"))


def _report(history: FrameHistory) -> None:
    if history.current is None:
        outcome = "There is no frame yet."
    elif history.pinned:
        outcome = f"Frame {history.current} is pinned: no refits until `kref frames unpin`."
    else:
        outcome = f"Frame {history.current} is current. Refits are automatic."
    click.echo(printable(outcome), err=True)
