"""When frames are fitted."""

from pydantic import Field

from kref.schemas.settings.group import Group


class RefitSettings(Group):
    """Warm-up and refits. Periods run on the records' own time, or count records that have none."""

    warmup_records: int = Field(1000, ge=1, le=100_000)
    """Hold records until this many have come, then fit the first frame."""
    warmup_seconds: float = Field(10, gt=0)
    """Fit the first frame after this long, however few records have come."""
    adopt_after_seconds: float = Field(900, gt=0)
    """The frame adopts a change that lasts this long, and stops flagging it; sooner in a young,
    wandering stream. Its alert stays open."""
    adopt_after_records: int = Field(12_000, ge=100)
    """The same, for records that have no time."""
