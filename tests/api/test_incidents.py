from contextlib import closing
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from kref.api.app import create_app
from kref.runtime.history import History
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import Details
from kref.state.incidents import Archive
from kref.state.sqlite_store import SqliteStore
from kref.state.store import Change
from tests.support.incidents import incident


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with closing(SqliteStore(tmp_path_factory.mktemp("state"), "t")) as store:
        archive = Archive(store, settings := Settings(), 0)
        for id in 1, 2, 3, 4:
            one = incident(id, ongoing=id == 1, severity="notice" if id == 3 else "alert")
            archive.put(one, Details(None, [], [], 0), 0, "")
        store.apply(Change(put=archive.changes(0)))
        service = SimpleNamespace(
            settings=settings, incidents=History(store, settings), frames=None
        )
        yield TestClient(create_app(service, None), "http://localhost")


@pytest.mark.parametrize(
    ("query", "ids", "next"),
    [
        ("", [4, 3, 2, 1], None),
        ("state=open", [1], None),
        ("state=closed&severity=alert", [4, 2], None),
        ("since=340", [4, 3, 1], None),
        ("since=240&until=300", [3, 2, 1], None),
        ("limit=2", [4, 3], 3),
        ("limit=2&before=3", [2, 1], None),
    ],
)
def test_incidents_are_filtered_and_paged(client, query, ids, next):
    page = client.get(f"/v1/incidents?{query}").json()
    assert ([each["id"] for each in page["incidents"]], page["next"]) == (ids, next)


def test_one_is_found_by_its_id(client):
    assert client.get("/v1/incidents/3").json()["severity"] == "notice"
    for method, path in ("GET", ""), ("GET", "/records"), ("POST", "/accept"):
        assert client.request(method, f"/v1/incidents/5{path}").status_code == 404


def test_any_two_groups_can_be_compared(running):
    groups = {"inside": [{"ms": 9}, {"ms": 7}], "outside": [{"ms": 1}]}
    [trait] = running.http.post("/v1/traits", json=groups).json()
    assert (trait["field"], trait["inside"], trait["outside"]) == ("ms", 8, 1)
    assert running.http.post("/v1/traits", json={"inside": [[]]}).status_code == 400
