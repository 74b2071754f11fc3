"""The history of incidents: each one, its details and its records, and an index of them all."""

import zlib
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from kref.schemas.incident import Examples
from kref.schemas.report import Incident
from kref.schemas.settings import AlertSettings
from kref.schemas.stored.incidents import Details, Listing
from kref.state.documents import encode, readable
from kref.state.store import Key, Store

MOST = 20_000
"""Incidents, however small they are. Every request for a list reads the whole index."""

_INDEX = ("meta", "incidents")
_INCIDENTS, _DETAILS, _RECORDS = "incidents", "incident-details", "incident-records"
_LISTING_BYTES = 100
_DAY, _MINUTE = 86_400_000, 60_000


class Archive:
    """One leader's hold on the history. What `changes` returns must be stored before any read."""

    def __init__(self, store: Store, settings: AlertSettings, now: int) -> None:
        self._store, self._settings = store, settings
        self._puts: dict[Key, bytes | None] = {}
        self._pruned_at, index = 0, _stored_index(store)
        self._index_due = index is None
        self.listings = {listing.id: listing for listing in index or _rebuilt(store, now)}

    def put(self, incident: Incident, details: Details, now: int, policy: str) -> None:
        name, old = str(incident.id), self.listings.get(incident.id)
        documents = {(_INCIDENTS, name): encode(incident), (_DETAILS, name): encode(details)}
        new = self.listings[incident.id] = _listing(incident, now, documents.values(), policy)
        new.records_size = old.records_size if old else 0
        # The rest of an open one's line changes all the time, and no reader needs it.
        same = old and new == replace(old, end=new.end, stored=now, size=new.size)
        self._index_due |= not (same and new.ongoing)
        self._puts |= documents

    def put_examples(self, id: int, examples: Examples) -> None:
        document = self._puts[_RECORDS, str(id)] = zlib.compress(encode(examples), 1)
        self.listings[id].records_size, self._index_due = len(document), True

    def delete(self, id: int) -> None:
        if self.listings.pop(id, None):
            self._puts |= {(table, str(id)): None for table in (_INCIDENTS, _DETAILS, _RECORDS)}
            self._index_due = True

    def changes(self, now: int) -> dict[Key, bytes | None]:
        if self._index_due or now - self._pruned_at > _MINUTE:
            self._prune(now)
        if self._index_due:
            self._puts[_INDEX] = encode([self.listings[id] for id in sorted(self.listings)][::-1])
        puts, self._puts, self._index_due = self._puts, {}, False
        return puts

    def _prune(self, now: int) -> None:
        """Notices go before alerts, and the oldest first. Records go first, down to half of all."""
        self._pruned_at, room = now, self._settings.incident_history_mb * 2**20
        turns = sorted(self.listings.values(), key=lambda its: (its.ongoing, its.alert, its.id))
        size = sum(listing.size for listing in turns)
        records = sum(listing.records_size for listing in turns)
        for listing in turns:
            expired = now - listing.stored > self._settings.incident_days * _DAY
            crowded = len(self.listings) > MOST or size + min(records, room / 2) > room
            if (expired or crowded) and not listing.ongoing:
                size, records = size - listing.size, records - listing.records_size
                self.delete(listing.id)
        for listing in turns:
            if size + records > room and listing.records_size and listing.id in self.listings:
                records, listing.records_size = records - listing.records_size, 0
                self._puts[_RECORDS, str(listing.id)], self._index_due = None, True


def read_index(store: Store) -> list[Listing]:
    """Newest first."""
    index = _stored_index(store)
    return _rebuilt(store, 0) if index is None else index


def read_incidents(store: Store, ids: Sequence[int]) -> list[Incident]:
    """Those of them that are kept."""
    documents = store.many(_INCIDENTS, list(map(str, ids)))
    return list(filter(None, (readable(each, Incident, "incident") for each in documents)))


def read_details(store: Store, id: int) -> Details:
    details = readable(store.get(_DETAILS, str(id)), Details, "incident's chart")
    return details or Details(None, [], [], 0)


def read_examples(store: Store, id: int) -> Examples:
    document = store.get(_RECORDS, str(id))
    try:
        document = document and zlib.decompress(document)
    except zlib.error:
        document = b""
    return readable(document, Examples, "incident's set of records") or Examples()


def _stored_index(store: Store) -> list[Listing] | None:
    return readable(store.get(*_INDEX), list[Listing], "index of incidents")


def _rebuilt(store: Store, now: int) -> list[Listing]:
    """After an upgrade, or damage to the index."""
    listings = []
    for name, document in store.table(_INCIDENTS).items():
        if incident := readable(document, Incident, "incident"):
            listings.append(
                _listing(incident, now, [document, store.get(_DETAILS, name) or b""], "")
            )
            listings[-1].records_size = len(store.get(_RECORDS, name) or b"")
    return sorted(listings, key=lambda listing: -listing.id)


def _listing(incident: Incident, now: int, documents: Iterable[bytes], policy: str) -> Listing:
    return Listing(
        id=incident.id,
        start=incident.start,
        end=incident.end,
        ongoing=incident.ongoing,
        alert=incident.severity == "alert",
        stored=now,
        size=_LISTING_BYTES + sum(map(len, documents)),
        records_size=0,
        policy=policy,
    )
