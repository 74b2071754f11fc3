"""Points that were emitted earlier, placed under the frame that a viewer draws."""

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from kref.api.answers import IncidentPoints, ToPlace, answer
from kref.api.bodies import read_body
from kref.api.openapi import Models
from kref.api.routes.frames import kept_frame
from kref.api.threads import Threads
from kref.runtime import viewing
from kref.runtime.service import Service
from kref.schemas.report import Placed


def point_routes(service: Service, models: Models) -> APIRouter:
    router, threads = APIRouter(prefix="/v1"), Threads(2)

    @router.post("/frames/{id}/place", tags=["frames"], **models.route(Placed, takes=ToPlace))
    async def place_points(id: str, request: Request) -> Response:
        """Where a kept frame puts points of the feed, from their values. It changes nothing."""
        body = await read_body(request)

        def place() -> Response:
            try:
                given = msgspec.json.decode(body, type=ToPlace)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                expected = "the lists `fields`, `values`, `scores` and `anomalies`"
                raise HTTPException(400, f"Expected {expected}: {error}.") from None
            values = [dict(zip(given.fields, row, strict=True)) for row in given.values]
            frame = kept_frame(service, id)
            return answer(viewing.place(frame, values, given.scores, given.anomalies))

        return await threads.run(place)

    @router.get("/incidents/{id}/points", tags=["incidents"], **models.route(IncidentPoints))
    async def get_incident_points(id: int, frame: str | None = None) -> Response:
        """Its records and normal ones, as the feed would give them under a frame."""

        def recall() -> Response:
            under, kept = kept_frame(service, frame), service.incidents.records(id)
            sides = kept.records, [*kept.normal, *kept.before]
            return answer(IncidentPoints(*(viewing.recalled(under, side) for side in sides)))

        return await threads.run(recall)

    return router
