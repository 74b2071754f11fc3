"""Recent points of all replicas, with their values, for viewers."""

from kref.state.store import Change, Store

LOG = "feed"

_MOST_BYTES = 4 << 20


class Feed:
    """Workers add to it along with their summaries, so a replayed record does not show twice."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def after(self, seq: int, limit: int) -> list[tuple[int, bytes]]:
        """Encoded `FeedChunk`s with their numbers. There may be more, even if these are few."""
        return self._store.entries(LOG, seq, limit, _MOST_BYTES)

    def drop(self, through: int) -> None:
        self._store.apply(Change(trim={LOG: through}))
