"""Health checks and metrics. They answer when the store does not."""

import asyncio
import time
from contextlib import suppress

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from kref.api.answers import Message, answer, refusal
from kref.api.live import Broadcast
from kref.api.metrics import Snapshot
from kref.api.openapi import Models
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.errors import KrefError

STORE_SECONDS = 2
"""How long a scrape waits for the store before it answers with this replica's metrics alone."""


def monitoring_routes(service: Service, broadcast: Broadcast, models: Models) -> APIRouter:
    router = APIRouter(tags=["monitoring"])
    threads = Threads(2)

    @router.head("/healthz", include_in_schema=False)
    @router.get("/healthz", **models.route(Message))
    async def check_health() -> Response:
        """503, with the reason, when a restart would help: a worker is dead or stuck."""
        return _verdict(service.unhealthy())

    @router.head("/readyz", include_in_schema=False)
    @router.get("/readyz", **models.route(Message))
    async def check_readiness() -> Response:
        """503, with the reason, while the replica is starting or waiting for something."""
        return _verdict(service.unready())

    @router.get("/metrics", response_class=PlainTextResponse)
    async def get_metrics() -> Response:
        """Metrics in Prometheus's text format."""
        stream = None
        with suppress(KrefError, TimeoutError):
            async with asyncio.timeout(STORE_SECONDS):
                stream = await threads.run(lambda: (service.overview(), service.frames.history()))
        snapshot = Snapshot(
            now=time.time(),
            status=service.status(),
            healthy=service.unhealthy() is None,
            ready=service.unready() is None,
            viewers=broadcast.viewers,
            reports=service.reports(),
            stream=stream,
        )
        return Response(generate_latest(snapshot), media_type="text/plain; version=0.0.4")

    return router


def _verdict(problem: str | None) -> Response:
    return answer(Message("ok")) if problem is None else refusal(503, problem)
