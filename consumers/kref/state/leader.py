"""The leader's state, and what it publishes for every replica to read."""

import secrets
from collections.abc import Callable, Mapping, Sequence

from kref.schemas.report import Incident, Overview, Tick
from kref.schemas.stored.leader import (
    LeaderStatus,
    Progress,
    Reference,
    SampledRecord,
    SeriesStep,
    Snapshot,
)
from kref.schemas.stored.summary import Entry, Totals
from kref.schemas.tally import FINEST_WINDOW
from kref.state import journal, series_log
from kref.state.documents import decode, encode, readable
from kref.state.incidents import read_incidents, read_index
from kref.state.store import Change, Key, Store

STATUS = ("meta", "status")
OVERVIEW = ("meta", "overview")
PAST = ("meta", "timeline")
_VERSION = ("meta", "version")
_TOTALS = ("meta", "totals")
_PROGRESS = ("meta", "progress")
_REFERENCE = ("meta", "reference")
_SAMPLE, _RECENT, _RARE = "sample", "held", "rare"
_LATEST_INCIDENTS = 200


class LeaderState:
    """One leader's hold on the stored state. Saving fails if anyone else has saved since."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version = store.get(*_VERSION)
        self._folded, self._series = 0, series_log.SeriesLog(store)
        self._saved: dict[Key, object] = {}

    def load(self) -> Snapshot:
        """Damage costs only the document that has it. The totals alone cannot be learnt again."""
        totals = self._store.get(*_TOTALS)
        reference = readable(self._store.get(*_REFERENCE), Reference, "drift reference")
        self._saved = {_REFERENCE: reference}
        return Snapshot(
            totals=None if totals is None else decode(totals, Totals, "totals"),
            progress=readable(self._store.get(*_PROGRESS), Progress, "progress"),
            reference=reference,
            sample=self._load_table(_SAMPLE),
            recent=self._load_table(_RECENT),
            rare=self._load_table(_RARE),
            anomalies=read_overview(self._store).recent,
            incidents=self._latest_incidents(),
            series=self._series.read(),
        )

    def is_current(self) -> bool:
        return self._store.get(*_VERSION) == self._version

    def unfolded(self) -> list[Entry]:
        """The next entries of the journal. The next save removes them from it."""
        found = self._store.entries(journal.LOG, self._folded, 1000, 8 << 20)
        self._folded = found[-1][0] if found else self._folded
        return [entry for _, document in found if (entry := readable(document, Entry, "summary"))]

    def save(
        self,
        snapshot: Snapshot,
        published: Mapping[Key, object],
        steps: Sequence[SeriesStep],
        dump: Callable[[], bytes],
        documents: Mapping[Key, bytes | None],
    ) -> bool:
        """Of the sampled records, only those that came or went are written."""
        parts: dict[Key, object] = {_REFERENCE: snapshot.reference}
        samples = {_SAMPLE: snapshot.sample, _RECENT: snapshot.recent, _RARE: snapshot.rare}
        for table, members in samples.items():
            parts |= {(table, member.id): member for member in members}
        changed = {key: part for key, part in parts.items() if part is not self._saved.get(key)}
        changed |= dict.fromkeys(self._saved.keys() - parts.keys())
        changed |= {_TOTALS: snapshot.totals, _PROGRESS: snapshot.progress, **published}
        put = {key: None if part is None else encode(part) for key, part in changed.items()}
        put |= documents
        put[_VERSION] = version = secrets.token_hex(8).encode()
        entries, cap = self._series.write(steps, dump)
        expect, trim = {_VERSION: self._version}, {journal.LOG: self._folded}
        if saved := self._store.apply(Change(expect, trim, put, {series_log.LOG: entries}, cap)):
            self._version, self._saved = version, parts
        return saved

    def _latest_incidents(self) -> list[Incident]:
        index = enumerate(read_index(self._store))
        ids = [each.id for at, each in index if each.ongoing or at < _LATEST_INCIDENTS]
        return read_incidents(self._store, ids)

    def _load_table(self, table: str) -> tuple[SampledRecord, ...]:
        members = _read_table(self._store, table)
        self._saved |= {(table, id): member for id, member in members.items()}
        return tuple(filter(None, members.values()))


def read_sample(store: Store) -> list[SampledRecord]:
    return list(filter(None, _read_table(store, _SAMPLE).values()))


def read_status(store: Store) -> LeaderStatus:
    return readable(store.get(*STATUS), LeaderStatus, "leader status") or no_status()


def no_status() -> LeaderStatus:
    return LeaderStatus(
        sampled=0,
        writers=1,
        sampling_rate=0,
        stride=1000,
        window=FINEST_WINDOW,
        backlog={},
        folded=0,
        wanted=[],
        fitting=False,
        problem=None,
    )


def read_overview(store: Store) -> Overview:
    return readable(store.get(*OVERVIEW), Overview, "overview") or Overview()


def read_past(store: Store) -> list[Tick]:
    """The timeline before the overview's."""
    return readable(store.get(*PAST), list[Tick], "timeline") or []


def _read_table(store: Store, table: str) -> dict[str, SampledRecord | None]:
    return {
        id: readable(row, SampledRecord, "sampled record") for id, row in store.table(table).items()
    }
