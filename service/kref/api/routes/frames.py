"""Frames: reading them, and choosing the one that all replicas use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from kref.api.answers import AxesChange, answer
from kref.api.bodies import read_body
from kref.api.openapi import Models
from kref.api.threads import Threads
from kref.runtime.service import Service
from kref.schemas.errors import Conflict, KrefError, Unavailable
from kref.schemas.frame import Frame, decode_frame, encode_frame
from kref.schemas.report import FrameHistory


def frame_routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["frames"])
    frames = service.frames
    reading, changing = Threads(4), Threads(2)

    async def send(id: str | None) -> Response:
        body = await reading.run(lambda: encode_frame(kept_frame(service, id)))
        return Response(body, media_type="application/json")

    async def change(action: Callable[[], object]) -> Response:
        await changing.run(action)
        return await list_frames()

    @router.get("/frame", **models.route(Frame))
    async def get_current_frame() -> Response:
        """The frame in use, as `kref project --frame` reads it."""
        return await send(None)

    @router.get("/frames", **models.route(FrameHistory))
    async def list_frames() -> Response:
        """The frames that are kept, with why each was fitted and how far points moved."""
        return answer(await reading.run(frames.history))

    @router.get("/frames/{id}", **models.route(Frame))
    async def get_frame(id: str) -> Response:
        """One of the frames that are kept."""
        return await send(id)

    @router.post("/frames", **models.route(FrameHistory, takes=Frame))
    async def import_frame(request: Request) -> Response:
        """Switch to a frame from `kref fit` or from another service."""
        body = await read_body(request)

        def adopt() -> None:
            with _refusing(400):
                frame = decode_frame(body, "The request's body")
            service.adopt(frame, "imported")

        return await change(adopt)

    @router.post("/frames/refit", **models.route(FrameHistory))
    async def refit_frame() -> Response:
        """Fit a frame to recent records now, and wait for it."""
        return await change(service.refit)

    @router.post("/frames/pin", **models.route(FrameHistory))
    async def pin_frame(id: str | None = None) -> Response:
        """Stop automatic refits, on the current frame or on the kept frame `id`."""
        return await change(lambda: frames.pin(None if id is None else kept_frame(service, id).id))

    @router.post("/frames/unpin", **models.route(FrameHistory))
    async def unpin_frame() -> Response:
        """Let automatic refits go on."""
        return await change(frames.unpin)

    @router.post("/frames/rollback", **models.route(FrameHistory))
    async def roll_back_frame() -> Response:
        """Go back to the frame before the current one."""
        return await change(frames.rollback)

    @router.post("/frames/axes", **models.route(FrameHistory, takes=AxesChange))
    async def apply_axes(request: Request) -> Response:
        """Give the current frame those HOV³ axes that differ from the named frame's."""
        body = await read_body(request)

        def adopt() -> None:
            try:
                wanted = msgspec.json.decode(body, type=AxesChange)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                expected = '{"frame": ID, "axes": [[x, y], ...]}'
                raise HTTPException(400, f"Expected {expected}: {error}.") from None
            drawn_on = kept_frame(service, wanted.frame)
            with _refusing(400):
                service.apply_axes(drawn_on, wanted.axes)

        return await change(adopt)

    @router.delete("/frames/axes", **models.route(FrameHistory))
    async def restore_axes() -> Response:
        """Go back from applied axes to fitted ones."""
        return await change(service.restore_axes)

    return router


def kept_frame(service: Service, id: str | None) -> Frame:
    """With no id, the current one."""
    if id is not None:
        with _refusing(404):
            return service.frames.get(id)
    if frame := service.frames.current():
        return frame
    raise Unavailable("There is no frame until the warm-up ends. See /v1/status.")


@contextmanager
def _refusing(status: int) -> Iterator[None]:
    """Answer a KrefError with this status. An outage or a conflict stays what it is."""
    try:
        yield
    except (Unavailable, Conflict):
        raise
    except KrefError as error:
        raise HTTPException(status, str(error)) from None
