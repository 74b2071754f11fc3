"""The leader's state, and what it publishes for every replica to read."""

import logging
import secrets
from collections.abc import Mapping
from typing import Any, TypeVar

from kref.schemas.report import Overview
from kref.schemas.stored.leader import LeaderStatus, Progress, Reference, SampledRecord, Snapshot
from kref.schemas.summary import Entry, Totals
from kref.state import journal
from kref.state.documents import Damaged, decode, encode
from kref.state.store import Change, Key, Store

log = logging.getLogger(__name__)

T = TypeVar("T")

STATUS = ("meta", "status")
OVERVIEW = ("meta", "overview")
_VERSION = ("meta", "version")
_TOTALS = ("meta", "totals")
_PROGRESS = ("meta", "progress")
_REFERENCE = ("meta", "reference")
_INCIDENTS = ("meta", "incidents")
_SAMPLE, _RECENT = "sample", "held"


class LeaderState:
    """One leader's hold on the stored state. Saving fails if anyone else has saved since."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version = store.get(*_VERSION)
        self._folded = 0
        self._saved: dict[Key, object] = {}

    def load(self, incidents: Any) -> Snapshot:
        """Damage costs only the document that has it. The totals alone cannot be learnt again."""
        totals = self._store.get(*_TOTALS)
        reference = _read(self._store.get(*_REFERENCE), Reference, "drift reference")
        self._saved = {_REFERENCE: reference}
        return Snapshot(
            totals=None if totals is None else decode(totals, Totals, "totals"),
            progress=_read(self._store.get(*_PROGRESS), Progress, "progress"),
            reference=reference,
            sample=self._load_table(_SAMPLE),
            recent=self._load_table(_RECENT),
            incidents=_read(self._store.get(*_INCIDENTS), incidents, "list of incidents"),
        )

    def is_current(self) -> bool:
        return self._store.get(*_VERSION) == self._version

    def unfolded(self) -> list[Entry]:
        """The next entries of the journal. The next save removes them from it."""
        found = self._store.entries(journal.LOG, self._folded, 1000, 8 << 20)
        self._folded = found[-1][0] if found else self._folded
        return [entry for _, document in found if (entry := _read(document, Entry, "summary"))]

    def save(self, snapshot: Snapshot, published: Mapping[Key, object]) -> bool:
        """Only the sampled records that came or went are written."""
        parts: dict[Key, object] = {_REFERENCE: snapshot.reference}
        for table, members in ((_SAMPLE, snapshot.sample), (_RECENT, snapshot.recent)):
            parts |= {(table, member.id): member for member in members}
        changed = {key: part for key, part in parts.items() if part is not self._saved.get(key)}
        changed |= dict.fromkeys(self._saved.keys() - parts.keys())
        changed |= {_TOTALS: snapshot.totals, _PROGRESS: snapshot.progress, **published}
        changed[_INCIDENTS] = snapshot.incidents
        put = {key: None if part is None else encode(part) for key, part in changed.items()}
        put[_VERSION] = version = secrets.token_hex(8).encode()
        change = Change({_VERSION: self._version}, {journal.LOG: self._folded}, put)
        if saved := self._store.apply(change):
            self._version, self._saved = version, parts
        return saved

    def _load_table(self, table: str) -> tuple[SampledRecord, ...]:
        members = _read_table(self._store, table)
        self._saved |= {(table, id): member for id, member in members.items()}
        return tuple(filter(None, members.values()))


def read_sample(store: Store) -> list[SampledRecord]:
    return list(filter(None, _read_table(store, _SAMPLE).values()))


def read_status(store: Store) -> LeaderStatus:
    return _read(store.get(*STATUS), LeaderStatus, "leader status") or no_status()


def no_status() -> LeaderStatus:
    return LeaderStatus(
        sampled=0,
        writers=1,
        sampling_rate=0,
        stride=1000,
        backlog={},
        folded=0,
        fitting=False,
        problem=None,
    )


def read_overview(store: Store) -> Overview:
    return _read(store.get(*OVERVIEW), Overview, "overview") or Overview()


def _read_table(store: Store, table: str) -> dict[str, SampledRecord | None]:
    return {
        id: _read(row, SampledRecord, "sampled record") for id, row in store.table(table).items()
    }


def _read(document: bytes | None, kind: type[T], what: str) -> T | None:
    try:
        return None if document is None else decode(document, kind, what)
    except Damaged:
        log.error("A stored %s is damaged, and kref goes on without it.", what)
        return None
