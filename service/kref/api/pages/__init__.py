"""What browsers load: the dashboard, the API's documentation and the sign-in form."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from string import Template

from fastapi import FastAPI, Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.staticfiles import StaticFiles

from kref.api.answers import refusal

_HERE = Path(__file__).parent
_DASHBOARD = _HERE.parent / "static"


def add_pages(app: FastAPI) -> None:
    """Call this last: the dashboard's files take every top-level path that is left."""

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def dashboard() -> Response:
        if not (_DASHBOARD / "index.html").is_file():
            return refusal(404, "The dashboard is not built in this checkout. Run `make demo`.")
        return FileResponse(_DASHBOARD / "index.html")

    @app.get("/docs", include_in_schema=False)
    def documentation() -> Response:
        return FileResponse(_HERE / "docs.html")

    @app.get("/docs/start.js", include_in_schema=False)
    def documentation_script() -> Response:
        return FileResponse(_HERE / "docs.js")

    app.mount("/docs", StaticFiles(directory=str(files("fastapi_offline") / "static")))
    static = StaticFiles(directory=_DASHBOARD, check_dir=False)

    @app.get("/{name}", include_in_schema=False)
    async def dashboard_file(name: str, request: Request) -> Response:
        return await static.get_response(name, request.scope)


def sign_in_page(*, failed: bool) -> Response:
    """One piece, style included, since every other file is behind the token."""
    style = (_HERE / "sign-in.css").read_text("utf-8")
    page = Template((_HERE / "sign-in.html").read_text("utf-8")).substitute(
        style=style, problem="That is not this service's token." if failed else ""
    )
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    )
    return HTMLResponse(
        page, 401, {"content-security-policy": policy, "www-authenticate": "Bearer"}
    )
