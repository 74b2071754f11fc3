"""The tracker in the store, so that any replica can take over as keeper."""

import logging
import secrets
from collections.abc import Mapping

from msgspec import Struct, field

from kref.monitor.drift import Reference
from kref.monitor.reservoir import Entrant
from kref.monitor.tracker import Progress, Tracker
from kref.schemas.settings import Settings
from kref.schemas.summary import Entry
from kref.state import journal
from kref.state.documents import Damaged, decode, encode
from kref.state.store import Change, Key, Store

log = logging.getLogger(__name__)

_VERSION = ("meta", "version")
_BOOKS = ("meta", "totals")
_REFERENCE = ("meta", "reference")
_SAMPLE = "sample"
_HELD = "held"


class Warmup(Struct, kw_only=True):
    """What the first frame is waiting for."""

    began: int | None = None
    heard: set[str] = field(default_factory=set)
    awaited: set[str] = field(default_factory=set)


class Books(Struct, kw_only=True):
    """The part of the keeper's state that changes with every summary."""

    progress: Progress = field(default_factory=Progress)
    warmup: Warmup = field(default_factory=Warmup)
    settings: str | None = None
    """A digest of the settings that the current frame answers to."""


class Archive:
    """The keeper's state as loaded. Saving fails if anyone else has saved since."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._version = store.get(*_VERSION)
        self._folded = 0
        self.books = decode(store.get(*_BOOKS) or b"{}", Books, "totals")
        reference = store.get(*_REFERENCE)
        sample, held = read_sample(store), read_sample(store, _HELD)
        self.tracker = Tracker(
            settings,
            self.books.progress,
            sample,
            held,
            None if reference is None else decode(reference, Reference, "drift reference"),
        )
        self._saved: dict[Key, object] = {
            **{(_SAMPLE, entrant.id): entrant for entrant in sample},
            **{(_HELD, entrant.id): entrant for entrant in held},
            _REFERENCE: self.tracker.reference,
        }

    def is_current(self) -> bool:
        return self._store.get(*_VERSION) == self._version

    def unfolded(self) -> list[Entry]:
        """The next entries of the journal. The next save removes them from it."""
        entries = []
        for number, document in self._store.entries(journal.LOG, self._folded, 1000, 8 << 20):
            self._folded = number
            try:
                entries.append(decode(document, Entry, "summary"))
            except Damaged:
                log.error("A stored summary is damaged, so its records are not in the totals.")
        return entries

    def save(self, published: Mapping[Key, object]) -> bool:
        """Only the sampled records that came or went are written."""
        tracker = self.tracker
        parts: dict[Key, object] = {_REFERENCE: tracker.reference}
        for table, reservoir in ((_SAMPLE, tracker.sample), (_HELD, tracker.held)):
            parts |= {(table, id): entrant for id, entrant in reservoir.members.items()}
        changed = {key: part for key, part in parts.items() if part is not self._saved.get(key)}
        changed |= dict.fromkeys(self._saved.keys() - parts.keys())
        changed |= {_BOOKS: self.books, **published}
        put = {key: None if part is None else encode(part) for key, part in changed.items()}
        put[_VERSION] = version = secrets.token_hex(8).encode()
        if not self._store.apply(
            Change({_VERSION: self._version}, {journal.LOG: self._folded}, put)
        ):
            return False
        self._version, self._saved = version, parts
        return True


def read_sample(store: Store, table: str = _SAMPLE) -> list[Entrant]:
    return [decode(document, Entrant, "sample") for document in store.table(table).values()]
