"""Brings a store that an earlier release wrote up to this one's format, in one atomic write."""

import logging
import sys
import time
from contextlib import suppress
from typing import Any

import msgspec

from kref.schemas.errors import Unavailable
from kref.schemas.stored import FORMAT
from kref.schemas.stored.migrations import STEPS
from kref.state.documents import Damaged, encode
from kref.state.store import Change, Key, Store

log = logging.getLogger(__name__)

_TABLES = ("meta", "counted", "sample", "held")
_JOURNAL = "journal"
_LEASE = "keeper"
_VACANT_SECONDS = 2
"""A running replica takes a free lease sooner than this."""
_PATIENCE_SECONDS = 12
"""The lease of a replica that was killed runs out sooner than this."""


def migrate(store: Store, identity: bytes) -> None:
    """It does nothing if another replica has changed the store's `identity` document first."""
    if not _await_vacancy(store, identity):
        return
    entries = store.entries(_JOURNAL, 0, 2**31, sys.maxsize)
    stored = {table: store.table(table) for table in _TABLES}
    stored[_JOURNAL] = {str(number): entry for number, entry in entries}
    if stored["meta"].get("identity") != identity:
        return
    tables = {table: _parsed(documents) for table, documents in stored.items()}
    readable = [(table, name) for table in _TABLES for name in tables[table]]
    old = tables["meta"]["identity"]["format"]
    try:
        for step in (step for format in range(old, FORMAT) for step in STEPS[format]):
            step(tables)
    except (LookupError, TypeError, AttributeError) as error:
        raise Damaged(
            f"The stored state is damaged, and cannot be upgraded from format {old} ({error!r}). "
            "Restore it from a backup, or start afresh with another --stream."
        ) from None
    tables["meta"]["identity"]["format"] = FORMAT
    journal = list(map(encode, tables.pop(_JOURNAL).values()))
    put: dict[Key, bytes | None] = dict.fromkeys(readable)
    put |= {(table, name): encode(doc) for table in tables for name, doc in tables[table].items()}
    trim = {_JOURNAL: entries[-1][0]} if entries else {}
    if store.apply(Change({("meta", "identity"): identity}, trim, put, {_JOURNAL: journal})):
        log.info("Upgraded the stored state from format %d to %d.", old, FORMAT)


def _parsed(documents: dict[str, bytes]) -> dict[str, Any]:
    """What is not a JSON object, such as a token or a damaged row, is left as it is."""
    parsed = {}
    for name, document in documents.items():
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            parsed[name] = msgspec.json.decode(document, type=dict)
    return parsed


def _await_vacancy(store: Store, identity: bytes) -> bool:
    """An older replica would go on writing its own format, so none may be running."""
    began = vacant_since = time.monotonic()
    while time.monotonic() - vacant_since < _VACANT_SECONDS:
        vacant = store.lease(_LEASE, "migration", 0)
        if store.get("meta", "identity") != identity:
            return False
        if not vacant:
            vacant_since = time.monotonic()
            if vacant_since - began > _PATIENCE_SECONDS:
                raise Unavailable(
                    "An older kref is still running on this state, which must be upgraded. Stop "
                    "all of its replicas, then start this one. No records are lost meanwhile."
                )
        time.sleep(0.1)
    return True
