"""Who may ask: the token, the browser's session, and keeping other sites out."""

import hmac
import socket
import time
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kref.api.answers import refusal
from kref.api.bodies import read_body
from kref.api.pages import sign_in_page
from kref.schemas.errors import SettingsError
from kref.schemas.settings.server import ServerSettings

MIN_TOKEN_LENGTH = 16
SESSION_SECONDS = 30 * 24 * 3600

_HEALTH_CHECKS = ("/healthz", "/readyz")
_PAGES = ("/", "/docs")
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cache-control": "private, no-cache",
}


def guarded_address(settings: ServerSettings) -> tuple[socket.AddressFamily, Any]:
    """Where to listen. If other machines can reach it, a long enough token must guard it."""
    try:
        found = socket.getaddrinfo(
            settings.host.strip("[]"), settings.port, type=socket.SOCK_STREAM
        )
    except (OSError, UnicodeError) as error:
        raise SettingsError(
            f"--host {settings.host} is not an address: {error}. Give one such as 127.0.0.1."
        ) from None
    family, *_, address = min(found)  # IPv4 first: for `localhost`, that is what most clients try.
    if not _is_loopback(str(address[0])) and len(settings.token or "") < MIN_TOKEN_LENGTH:
        raise SettingsError(
            f"--host {settings.host} lets other machines read records and change frames, so it "
            f"needs a token of at least {MIN_TOKEN_LENGTH} characters. Set one with "
            "`export KREF_TOKEN=$(openssl rand -hex 16)`, or leave --host out."
        )
    return family, address


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class Token:
    """The secret, and sessions signed with it: every replica honours them and stores nothing."""

    def __init__(self, secret: str, clock: Callable[[], float] = time.time) -> None:
        self._secret = secret.encode()
        self._clock = clock

    def matches(self, offered: str) -> bool:
        return hmac.compare_digest(offered.strip().encode(), self._secret)

    def new_session(self) -> str:
        return self._signed(str(int(self._clock()) + SESSION_SECONDS))

    def honours(self, session: str) -> bool:
        expires = session.partition(".")[0]
        genuine = hmac.compare_digest(session.encode(), self._signed(expires).encode())
        return genuine and int(expires) > self._clock()

    def _signed(self, expires: str) -> str:
        return f"{expires}.{hmac.digest(self._secret, expires.encode(), 'sha256').hex()}"


class Guard:
    """Middleware that every request passes, so that a new route is guarded from the start."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._settings = settings
        self._token = Token(settings.token.get_secret_value()) if settings.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = await self._intercept(Request(scope, receive))
        await (answer or self._app)(scope, receive, send_hardened)

    async def _intercept(self, request: Request) -> Response | None:
        """The answer to a request that may go no further."""
        path = request.scope["path"]
        if self._token is None and not self._names_this_machine(request):
            # A site can point its own name at 127.0.0.1; it cannot forge this header.
            return refusal(
                403,
                "Without a token, kref answers only to localhost, and the Host header names "
                "something else. To reach it through a proxy, set KREF_TOKEN.",
            )
        if _from_another_site(request) and not self._open_to_other_sites(request):
            return refusal(
                403,
                "This request comes from another site's page. "
                "To let that page read from kref, name it with --allow-origin.",
            )
        if self._token is None or path in _HEALTH_CHECKS:
            return None
        if request.method == "POST" and path in _PAGES:
            return await _sign_in(request, self._token)
        if (request.method, path) == ("DELETE", "/"):
            return _sign_out(request)
        if _carries(request, self._token):
            return None
        if path in _PAGES:
            return sign_in_page(failed=False)
        return refusal(
            401,
            "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`.",
            {"www-authenticate": "Bearer"},
        )

    def _names_this_machine(self, request: Request) -> bool:
        host = request.headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        return _is_loopback(name) or name == self._settings.host.lower()

    def _open_to_other_sites(self, request: Request) -> bool:
        """Other sites may link to the pages; those that are allowed may read as well."""
        if request.method != "GET":
            return False
        follows_link = request.headers.get("sec-fetch-dest") == "document"
        allowed = request.headers.get("origin") in self._settings.allow_origin
        return allowed or (follows_link and request.scope["path"] in _PAGES)


def _from_another_site(request: Request) -> bool:
    # Sec-Fetch-Site stays true behind a proxy that rewrites Host, but browsers send it only to
    # HTTPS and to localhost. Clients that are not browsers send neither header.
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _carries(request: Request, token: Token) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token.matches(offered):
        return True
    return token.honours(request.cookies.get(_cookie_name(request), ""))


def _cookie_name(request: Request) -> str:
    # Cookies ignore ports, so two services on one machine would sign each other out.
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"kref_{port}" if port.isascii() and port.isdigit() else "kref"


async def _sign_in(request: Request, token: Token) -> Response:
    try:
        form = parse_qs((await read_body(request, limit=4096)).decode(errors="replace"))
    except HTTPException as error:
        return refusal(error.status_code, error.detail)
    if not token.matches(form.get("token", [""])[0]):
        return sign_in_page(failed=True)
    # Back to the page that showed the form, by a path that also holds under a proxy's prefix.
    response = RedirectResponse(f".{request.scope['path']}", status_code=303)
    response.set_cookie(
        _cookie_name(request),
        token.new_session(),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="lax",  # A link in an alert opens the page; nothing else crosses sites.
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return response


def _sign_out(request: Request) -> Response:
    response = Response(status_code=204)
    response.delete_cookie(_cookie_name(request))
    return response
