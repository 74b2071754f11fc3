from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from kref.api.openapi import Models
from kref.api.routes.incidents import incident_routes
from kref.schemas.report import Incident


def incident(id, ongoing=False, severity="alert"):
    times = {"start": 100 * id, "end": 100 * id + 50}
    rest = {"count": 0, "peak": 0, "fields": {}, "points": []}
    return Incident(id=id, ongoing=ongoing, severity=severity, **times, **rest)


@pytest.fixture
def client():
    kept = {4: incident(4), 3: incident(3, severity="notice"), 2: incident(2), 1: incident(1, True)}
    app, service = FastAPI(), SimpleNamespace(incidents=kept.values, incident=kept.get)
    app.include_router(incident_routes(service, Models()))
    return TestClient(app)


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
    assert client.get("/v1/incidents/5").status_code == 404
