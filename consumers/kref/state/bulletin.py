"""What the keeper publishes for every replica to read."""

from msgspec import Struct

from kref.schemas.report import Overview
from kref.state.documents import decode
from kref.state.store import Store

BULLETIN = ("meta", "bulletin")
OVERVIEW = ("meta", "overview")


class Bulletin(Struct, kw_only=True):
    """The little that replicas read several times a second."""

    sampled: int = 0
    """How many records the reservoir holds."""
    writers: int = 1
    """How many workers are busy. They share the feed's rate and the sample's."""
    problem: str | None = None
    """Why the last fit failed."""


def read_bulletin(store: Store) -> Bulletin:
    return decode(store.get(*BULLETIN) or b"{}", Bulletin, "bulletin")


def read_overview(store: Store) -> Overview:
    return decode(store.get(*OVERVIEW) or b"{}", Overview, "overview")
