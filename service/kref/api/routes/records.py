"""Records in: to join the stream, or only to be projected."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Meta, Raw

from kref.api.answers import PartlyProjected, Receipt, Rejection, answer
from kref.api.bodies import MAX_BODY_BYTES, decompress, read_body, split_records
from kref.api.openapi import Models
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.point import Point

MAX_WAITING_BYTES = 4 * MAX_BODY_BYTES
"""Of all the bodies that are under way to one route."""

_Records = Annotated[list[dict[str, Any]], Meta(examples=[[{"ms": 41, "kb": 7, "zone": "a"}]])]


class _Uploads:
    """Bounds the memory that bodies take when they come faster than they are handled."""

    def __init__(self, threads: int) -> None:
        self._threads = Threads(threads)
        self._waiting = 0

    async def handle(self, request: Request, use: Callable[[list[bytes]], Response]) -> Response:
        size = 0

        def admit(more: int) -> None:
            nonlocal size
            if self._waiting + more > MAX_WAITING_BYTES:
                raise HTTPException(503, "Too many records are coming in. Send these again soon.")
            self._waiting += more
            size += more

        try:
            body = await read_body(request, admit=admit)
            encoding = request.headers.get("content-encoding", "identity")
            return await self._threads.run(lambda: use(split_records(decompress(body, encoding))))
        finally:
            self._waiting -= size


def record_routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["records"])
    joining, projecting = _Uploads(threads=4), _Uploads(threads=2)

    @router.post("/records", **models.route(Receipt, takes=_Records))
    async def add_records(request: Request) -> Response:
        """Add a JSON array or JSON Lines to the stream. Answers once the records are safe."""

        def ingest(values: list[bytes]) -> Response:
            accepted = service.ingest(values)
            rejected = [Rejection(accepted.ids[i], why) for i, why in accepted.rejects.items()]
            return answer(Receipt(accepted.ids, rejected))

        return await joining.handle(request, ingest)

    @router.post(
        "/project", **models.route(list[Point], takes=_Records, also={422: PartlyProjected})
    )
    async def project_records(request: Request, with_features: bool = False) -> Response:
        """Place and score records under the current frame, and change nothing."""

        def project(values: list[bytes]) -> Response:
            projected = service.project(values, with_features)
            points = [Raw(point) for point in projected.points]
            if not projected.rejects:
                return answer(points)
            rejected = [Rejection(*each) for each in projected.rejects.items()]
            detail = (
                f"{len(rejected)} of {len(rejected) + len(points)} records cannot be projected. "
                f"The first is record {rejected[0].id}: {rejected[0].reason}"
            )
            return answer({"detail": detail, "rejected": rejected, "points": points}, 422)

        return await projecting.handle(request, project)

    return router
