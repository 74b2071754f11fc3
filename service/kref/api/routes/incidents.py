"""Incidents: what is wrong, since when, and where."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response

from kref.api.answers import Comparison, answer
from kref.api.bodies import read_body
from kref.api.openapi import Models
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.incident import Examples, IncidentDetail, IncidentPage, Trait
from kref.schemas.report import Severity
from kref.schemas.stored.incidents import Listing


def incident_routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["incidents"])
    reading, changing = Threads(4), Threads(2)

    @router.get("/incidents", **models.route(IncidentPage))
    async def list_incidents(
        *,
        state: Literal["open", "closed"] | None = None,
        severity: Severity | None = None,
        since: Annotated[int | None, Query(description="Open, or ended at or after this.")] = None,
        until: Annotated[int | None, Query(description="Started at or before this.")] = None,
        before: Annotated[int | None, Query(description="The last page's `next`.")] = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Response:
        """The incidents that are kept, newest first. Times are epoch milliseconds."""

        def wanted(listing: Listing) -> bool:
            return (
                state in (None, "open" if listing.ongoing else "closed")
                and severity in (None, "alert" if listing.alert else "notice")
                and (since is None or listing.ongoing or listing.end >= since)
                and (until is None or listing.start <= until)
                and (before is None or listing.id < before)
            )

        return answer(
            IncidentPage(*await reading.run(lambda: service.incidents.find(wanted, limit)))
        )

    @router.get("/incidents/{id}", **models.route(IncidentDetail))
    async def get_incident(id: int) -> Response:
        """One incident as it now stands, with its chart and what sets its records apart."""
        return answer(await reading.run(lambda: service.incidents.get(id)))

    @router.get("/incidents/{id}/records", **models.route(Examples))
    async def get_incident_records(id: int) -> Response:
        """Up to 1,000 of its records as they were sent, and normal ones to compare them with."""
        return answer(await reading.run(lambda: service.incidents.records(id)))

    @router.post("/incidents/{id}/accept", **models.route(IncidentDetail))
    async def accept_incident(id: int) -> Response:
        """Say that this is normal. It closes, and the series and the frame learn from it."""
        return answer(await changing.run(lambda: service.incidents.accept(id, accepted=True)))

    @router.delete("/incidents/{id}/accept", **models.route(IncidentDetail))
    async def undo_acceptance(id: int) -> Response:
        """Take that back."""
        return answer(await changing.run(lambda: service.incidents.accept(id, accepted=False)))

    @router.post("/traits", **models.route(list[Trait], takes=Comparison))
    async def compare_records(request: Request) -> Response:
        """What sets one group of records apart from another. It changes nothing."""
        try:
            groups = msgspec.json.decode(await read_body(request), type=Comparison)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            expected = '{"inside": [{FIELD: VALUE}, ...], "outside": [...]}'
            raise HTTPException(400, f"Expected {expected}: {error}.") from None
        return answer(await changing.run(lambda: service.compare(groups.inside, groups.outside)))

    return router
