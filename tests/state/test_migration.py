"""How a store is upgraded. What becomes of real state is in tests/stored."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kref.schemas.errors import Unavailable
from kref.state import migration
from kref.state.documents import Damaged
from kref.state.opening import claim_id, is_outdated
from kref.state.store import Change


@pytest.fixture(autouse=True)
def old_store(store, monkeypatch):
    monkeypatch.setattr(migration, "_VACANT_SECONDS", 0.2)
    monkeypatch.setattr(migration, "_PATIENCE_SECONDS", 0.3)
    old = {("meta", "identity"): b'{"format":1,"id":"old"}', ("meta", "token"): b"00e1"}
    store.apply(Change(put=old, append={"journal": [b'{"n":1}', b'{"n":2}']}))


def test_replicas_that_start_together_upgrade_once(store, connect, monkeypatch):
    def add_ten(tables):
        for entry in tables["journal"].values():
            entry["n"] += 10

    monkeypatch.setitem(migration.STEPS, 1, [add_ten])
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(claim_id, [connect(), connect(), connect()])) == ["old"] * 3
    assert not is_outdated(store)
    assert [entry for _, entry in store.entries("journal", 0, 9, 99)] == [b'{"n":11}', b'{"n":12}']
    assert store.get("meta", "token") == b"00e1"


def test_nothing_is_upgraded_under_an_older_replica(store):
    store.lease("keeper", "an older replica", 60)
    with pytest.raises(Unavailable, match="older kref is still running"):
        claim_id(store)
    assert is_outdated(store)


def test_damage_stops_an_upgrade_before_anything_is_written(store):
    store.apply(Change(put={("meta", "frames"): b'{"current":"a"}'}))
    before = store.table("meta")
    with pytest.raises(Damaged, match="cannot be upgraded from format 1"):
        claim_id(store)
    assert store.table("meta") == before
