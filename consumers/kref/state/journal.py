"""The workers' side of the journal: summaries go in, and each offset is counted once."""

import hashlib
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kref.schemas.errors import Unavailable
from kref.schemas.summary import Entry
from kref.state import feed
from kref.state.documents import decode, encode
from kref.state.store import Change, Store

LOG = "journal"
MOST_BYTES = 64 << 20

_MARKS = "counted"

Lane = tuple[str, str]
"""A partition as `topic:number`, and the suffix of one life of its topic."""


class Mark(Struct, frozen=True):
    """How far a partition is counted, in each life of its topic."""

    first: str | None = None
    """The topic's id in its first life, whose suffix is empty."""
    latest: str = ""
    """The suffix of its latest life."""
    counted: dict[str, int] = {}
    """By suffix: every offset below this is counted."""
    aliases: dict[str, str] = {}
    """The suffixes of ids that a life was given later, when its brokers were upgraded."""


class Journal:
    """It keeps the marks that it last saw. A stale one makes `append` fail and read them again."""

    def __init__(self, store: Store, feed_bytes: int) -> None:
        self._store, self._feed_bytes = store, feed_bytes
        self._stored: dict[str, bytes] = {}
        self._marks: dict[str, Mark] = {}

    def suffix(self, partition: str, topic_id: str | None, same_topic: bool) -> str:
        """What tells this life of a topic from earlier ones. It is stored before it is used."""
        while True:
            mark = self._marks.get(partition)
            if mark and topic_id is None:
                return mark.latest
            if mark and topic_id:
                digest = hashlib.sha256(topic_id.encode()).hexdigest()[:6]
                suffix = "" if topic_id == mark.first else f"~{digest}"
                if suffix in mark.counted or suffix == "" or topic_id in mark.aliases:
                    return mark.aliases.get(topic_id, suffix)
                if same_topic:
                    mark = replace(mark, aliases={**mark.aliases, topic_id: mark.latest})
                else:
                    mark = replace(mark, latest=suffix, counted={**mark.counted, suffix: 0})
            else:
                mark = replace(mark or Mark(), first=topic_id)
            self._write({partition: mark}, {})

    def counted(self, lane: Lane) -> int:
        partition, suffix = lane
        return self._marks[partition].counted.get(suffix, 0)

    def append(
        self, entry: Entry, counted: Mapping[Lane, int], chunks: Sequence[bytes] = ()
    ) -> bool:
        """Store all this at once, if the marks are still as `counted()` gave them."""
        if self._store.size(LOG) > MOST_BYTES:
            raise Unavailable("The statistics are behind: no replica is folding the journal.")
        marks: dict[str, Mark] = {}
        for (partition, suffix), offset in counted.items():
            mark = marks.get(partition, self._marks[partition])
            marks[partition] = replace(mark, counted={**mark.counted, suffix: offset})
        return self._write(marks, {LOG: [encode(entry)], feed.LOG: chunks})

    def _write(self, marks: Mapping[str, Mark], append: Mapping[str, Sequence[bytes]]) -> bool:
        documents = {partition: encode(mark) for partition, mark in marks.items()}
        change = Change(
            expect={(_MARKS, partition): self._stored.get(partition) for partition in marks},
            put={(_MARKS, partition): document for partition, document in documents.items()},
            append=append,
            cap={feed.LOG: self._feed_bytes},
        )
        if self._store.apply(change):
            self._stored |= documents
            self._marks |= marks
            return True
        self._stored = self._store.table(_MARKS)
        # An emptied store has counted nothing, but ids must go on as they were.
        self._marks = {name: replace(mark, counted={}) for name, mark in self._marks.items()}
        self._marks |= {name: decode(mark, Mark, "offset") for name, mark in self._stored.items()}
        return False


def latest_suffixes(store: Store) -> dict[str, str]:
    """By partition: the suffix that its ids have now."""
    marks = store.table(_MARKS)
    return {partition: decode(mark, Mark, "offset").latest for partition, mark in marks.items()}
