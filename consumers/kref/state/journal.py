"""The workers' side of the journal: summaries go in together with the offsets that they count."""

import logging
from collections.abc import Collection, Mapping, Sequence

from kref.schemas.errors import Unavailable
from kref.schemas.stored.offsets import Offsets
from kref.schemas.stored.summary import Entry
from kref.state import feed
from kref.state.documents import Damaged, decode, encode
from kref.state.store import Change, Store

log = logging.getLogger(__name__)

LOG = "journal"
MOST_BYTES = 64 << 20

_TABLE = "counted"


class Journal:
    """Appends on condition that the offsets are as it last saw them."""

    def __init__(self, store: Store, feed_bytes: int) -> None:
        self._store, self._feed_bytes = store, feed_bytes
        self.offsets: dict[str, Offsets] = {}
        """By partition, as `topic:number`."""
        self._documents: dict[str, bytes] = {}

    def refresh(self) -> None:
        self._documents = self._store.table(_TABLE)
        self.offsets = _readable(self._documents)

    def append(
        self,
        entry: Entry,
        offsets: Mapping[str, Offsets],
        owned: Collection[str] = (),
        chunks: Sequence[bytes] = (),
    ) -> bool:
        """Store all this at once. If the `owned` partitions' offsets have changed, only refresh."""
        if self._store.size(LOG) > MOST_BYTES:
            raise Unavailable("The statistics are behind: no replica is folding the journal.")
        documents = {partition: encode(its) for partition, its in offsets.items()}
        change = Change(
            expect={(_TABLE, partition): self._documents.get(partition) for partition in owned},
            put={(_TABLE, partition): document for partition, document in documents.items()},
            append={LOG: [encode(entry)], feed.LOG: chunks},
            cap={feed.LOG: self._feed_bytes} if chunks else {},
        )
        if not self._store.apply(change):
            self.refresh()
            return False
        for partition in (documents.keys() & self._documents.keys()) - self.offsets.keys():
            log.warning("The stored offsets of %s were damaged, and have been rebuilt.", partition)
        self._documents |= documents
        self.offsets |= offsets
        return True


def read_offsets(store: Store) -> dict[str, Offsets]:
    """By partition, as `topic:number`."""
    return _readable(store.table(_TABLE))


def _readable(documents: Mapping[str, bytes]) -> dict[str, Offsets]:
    """A damaged row is as good as none: its worker, or the group's commit, has another copy."""
    offsets = {}
    for partition, document in documents.items():
        try:
            offsets[partition] = decode(document, Offsets, "offset")
        except Damaged:
            continue
    return offsets
