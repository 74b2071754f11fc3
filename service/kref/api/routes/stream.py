"""What the stream looks like: its totals, quality, anomalies and live points."""

from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse

from kref.api.answers import Anomalies, answer
from kref.api.live import Broadcast, LiveResponse
from kref.api.openapi import Models
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.errors import Unavailable
from kref.schemas.report import Quality, Stats, Status, Tick


def stream_routes(service: Service, broadcast: Broadcast, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["stream"])
    threads = Threads(4)

    @router.get("/status", **models.route(Status))
    async def get_status() -> Response:
        """What this replica is doing or waiting for."""
        return answer(service.status())

    @router.get("/stats", **models.route(Stats))
    async def get_stats() -> Response:
        """Exact totals by field, and why some fields are not on the map."""
        return answer((await threads.run(service.overview)).stats)

    @router.get("/quality", **models.route(Quality))
    async def get_quality() -> Response:
        """Both views beside PCA, and drift by field, on recent records."""
        quality = (await threads.run(service.overview)).quality
        if quality is None:
            raise Unavailable(f"Quality has not been measured yet. {service.status().detail}")
        return answer(quality)

    @router.get("/anomalies", **models.route(Anomalies))
    async def get_anomalies() -> Response:
        """Recent anomalies from all replicas, grouped into incidents."""
        overview = await threads.run(service.overview)
        return answer(Anomalies(overview.incidents, overview.recent))

    @router.get("/timeline", **models.route(list[Tick]))
    async def get_timeline(since: int | None = None) -> Response:
        """Records, anomalies, quality and frame, second by second.

        With `since` it starts there, up to 30 days back, and older entries cover more `seconds`.
        """
        return answer(await threads.run(lambda: service.timeline(since)))

    @router.get("/feature-space", **models.route(dict[str, list[float]]))
    async def get_feature_space() -> Response:
        """Each field as a point in 3D: fields that move together lie close."""
        return answer(await threads.run(service.feature_space))

    @router.get(
        "/live",
        response_class=StreamingResponse,
        responses={200: {"content": {"text/event-stream": {}}}, **models.refusals()},
    )
    async def watch_live(
        after: int | None = None, last_event_id: Annotated[int | None, Header()] = None
    ) -> Response:
        """Server-sent events: `status` (Status), `points` (FeedChunk), `missed` (Missed).

        Recent history comes first, unless `Last-Event-ID` or `after` says where to resume.
        """
        return LiveResponse(broadcast, after if last_event_id is None else last_event_id)

    return router
