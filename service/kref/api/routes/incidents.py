"""Incidents: what is wrong, since when, and where."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response

from kref.api.answers import Comparison, IncidentPage, answer
from kref.api.bodies import read_body
from kref.api.openapi import Models
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.incident import Examples, IncidentDetail, Trait
from kref.schemas.report import Severity


def incident_routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["incidents"])
    threads = Threads(2)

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
        """Open incidents and the latest closed ones, newest first. Times are epoch milliseconds."""
        found = [
            incident
            for incident in await threads.run(service.incidents)
            if state in (None, "open" if incident.ongoing else "closed")
            and severity in (None, incident.severity)
            and (since is None or incident.ongoing or incident.end >= since)
            and (until is None or incident.start <= until)
            and (before is None or incident.id < before)
        ]
        page = found[:limit]
        return answer(IncidentPage(page, page[-1].id if len(found) > limit else None))

    @router.get("/incidents/{id}", **models.route(IncidentDetail))
    async def get_incident(id: int) -> Response:
        """One incident, as it now stands."""
        if incident := await threads.run(lambda: service.incident(id)):
            return answer(IncidentDetail(**msgspec.structs.asdict(incident)))
        raise HTTPException(404, f"There is no incident {id}. /v1/incidents lists those kept.")

    @router.get("/incidents/{id}/records", **models.route(Examples))
    async def get_incident_records(id: int) -> Response:
        """Up to 1,000 of its records as they were sent, and normal ones to compare them with."""
        await get_incident(id)
        return answer(Examples())

    @router.post("/traits", **models.route(list[Trait], takes=Comparison))
    async def compare_records(request: Request) -> Response:
        """What sets one group of records apart from another. It changes nothing."""
        try:
            groups = msgspec.json.decode(await read_body(request), type=Comparison)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            expected = '{"inside": [{FIELD: VALUE}, ...], "outside": [...]}'
            raise HTTPException(400, f"Expected {expected}: {error}.") from None
        return answer(await threads.run(lambda: service.compare(groups.inside, groups.outside)))

    return router
