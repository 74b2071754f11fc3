"""Puts the application together: the guard, the routes, the pages, and errors as sentences."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import Receive, Scope, Send

from kref.api.access import Guard
from kref.api.answers import refusal
from kref.api.live import Broadcast
from kref.api.openapi import Models
from kref.api.pages import add_pages
from kref.api.routes.frames import frame_routes
from kref.api.routes.incidents import incident_routes
from kref.api.routes.monitoring import monitoring_routes
from kref.api.routes.points import point_routes
from kref.api.routes.records import record_routes
from kref.api.routes.stream import stream_routes
from kref.runtime.service import Service
from kref.schemas.errors import KrefError, NotFound, TooLarge, Unavailable


def create_app(service: Service, broadcast: Broadcast) -> FastAPI:
    settings = service.settings
    app = FastAPI(
        title="kref",
        summary="A live map of a stream that stays put, with anomalies that explain themselves.",
        version=version("kref"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    models = Models()
    app.include_router(record_routes(service, models))
    app.include_router(stream_routes(service, broadcast, models))
    app.include_router(incident_routes(service, models))
    app.include_router(frame_routes(service, models))
    app.include_router(point_routes(service, models))
    app.include_router(monitoring_routes(service, broadcast, models))
    add_pages(app)
    models.add_to(app, needs_token=settings.token is not None)

    app.exception_handler(HTTPException)(_on_refusal)
    app.exception_handler(RequestValidationError)(_on_bad_parameter)
    app.exception_handler(KrefError)(_on_service_error)
    app.exception_handler(Exception)(_on_fault)
    app.add_middleware(_Compressing, compresslevel=3)
    app.add_middleware(Guard, settings=settings)
    if settings.allow_origin:  # Outside the guard: a browser's preflight carries no token.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allow_origin,
            allow_headers=["authorization", "last-event-id"],
        )
    return app


class _Compressing(GZipMiddleware):
    """Compresses what a phone reads, and spends nothing on the answers to records."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reading = scope.get("method") == "GET" and scope["path"] != "/v1/live"
        await (super().__call__ if reading else self.app)(scope, receive, send)


async def _on_refusal(request: Request, error: HTTPException) -> Response:
    detail = error.detail
    if detail in ("Not Found", "Method Not Allowed"):
        detail = f"There is no {request.method} {request.scope['path']}. See /docs for the routes."
    return refusal(error.status_code, detail, error.headers)


async def _on_bad_parameter(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return refusal(400, f"{first['loc'][-1]} is {first['input']!r}. {first['msg']}.")


async def _on_service_error(request: Request, error: KrefError) -> Response:
    statuses = {Unavailable: 503, TooLarge: 413, NotFound: 404}
    status = next((code for kind, code in statuses.items() if isinstance(error, kind)), 409)
    return refusal(status, str(error))


async def _on_fault(request: Request, error: Exception) -> Response:
    return refusal(500, "kref failed on this request. Its log has the details.")
