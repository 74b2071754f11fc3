"""The list of the frames that a store keeps."""

from kref.schemas.stored import Stored


class ListedFrame(Stored):
    """A frame's place in the history, with the fields of the public `FrameEntry`."""

    id: str
    time: int
    reason: str
    records: int
    replaced: str | None
    movement: dict[str, float] | None
    since: int | None


class FrameList(Stored):
    """The kept frames, oldest first, and which of them is in use."""

    revision: int
    """Rises with each change, so that a store which has gone back in time is noticed."""
    current: str | None
    pinned: bool
    frames: list[ListedFrame]
