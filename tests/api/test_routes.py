import gzip
import http.client
import json
import re
import select
import subprocess

import jsonschema
import pytest

from kref.api import bodies, live, ring
from kref.api.routes.records import MAX_WAITING_BYTES
from kref.pipeline.fitting import fit_records
from kref.runtime.service import MAX_RECORDS
from kref.schemas.frame import encode_frame
from kref.schemas.settings import Settings
from tests.support.servers import LOOPBACK, ROOT, wait_for
from tests.support.service import Replica
from tests.support.traffic import encoded, records

DOCS = (ROOT / "docs/api.md").read_text()
SLOW = {"ms": 900, "kb": 4, "zone": "a"}
TWO = [{"ms": 41, "kb": 4, "zone": "a"}, {"ms": 38, "kb": 5, "zone": "b"}]


def refusal(response):
    return response.status_code, response.json()["detail"]


@pytest.mark.parametrize(
    "request_",
    [
        {"json": TWO},
        {"content": b"\n".join(encoded(TWO)), "headers": {"content-type": "application/x-ndjson"}},
        {"content": json.dumps(TWO), "headers": {"content-type": "multipart/form-data"}},
        {
            "content": gzip.compress(json.dumps(TWO).encode()),
            "headers": {"content-encoding": "gzip"},
        },
    ],
    ids=["array", "lines", "wrong content type", "gzip"],
)
def test_every_kind_of_body_gives_the_same_points(running, request_):
    alone = [running.http.post("/v1/project", json=record).json()[0] for record in TWO]
    points = running.http.post("/v1/project", **request_).json()
    assert [point["id"] for point in points] == ["1", "2"]
    for point, expected in zip(points, alone, strict=True):
        assert point["kref"] == pytest.approx(expected["kref"])


def test_projecting_twice_gives_equal_answers_and_changes_nothing(running):
    def sync():
        """A record sent now is counted after anything sent before it."""
        sent = int(running.post("/v1/records", TWO[:1])["ids"][0].rpartition(":")[2]) + 1
        return sent, running.counted(sent)

    sent, _ = sync()
    frames = running.get("/v1/frames")
    body = [{"ms": 1e7, "kb": 4, "zone": "only projected"}]
    first, second = (running.http.post("/v1/project", json=body) for _ in range(2))
    assert first.content == second.content and first.json()[0]["anomaly"]
    now_sent, stats = sync()
    assert now_sent == sent + 1
    assert stats["fields"]["ms"]["max"] < 1e7
    assert "only projected" not in stats["fields"]["zone"]["categories"]
    assert running.get("/v1/frames") == frames


def test_features_come_on_request(running):
    assert "features" not in running.post("/v1/project", TWO)[0]
    assert len(running.post("/v1/project?with_features=true", TWO)[0]["features"]) == 3


def test_records_that_cannot_be_projected_are_named_beside_the_others_points(running):
    response = running.http.post("/v1/project", content=b'{"ms":30}\n{"ms":\n{"ms":31}')
    answer = response.json()
    assert response.status_code == 422 and "record 2" in answer["detail"]
    assert [rejection["id"] for rejection in answer["rejected"]] == ["2"]
    assert [point["id"] for point in answer["points"]] == ["1", "3"]


def test_a_receipt_has_every_id_and_the_anomaly_is_listed_under_its_own(running):
    receipt = running.post("/v1/records", [TWO[0], b"[1,2]", SLOW])
    assert len(set(receipt["ids"])) == 3
    assert [rejection["id"] for rejection in receipt["rejected"]] == [receipt["ids"][1]]

    def listed():
        return [p for p in running.get("/v1/anomalies")["recent"] if p["id"] == receipt["ids"][2]]

    assert wait_for(listed)[0]["why"][0]["field"] == "ms"


def test_each_event_of_a_message_has_an_id_of_its_own(running):
    body = b"\n".join(encoded([{"events": [*TWO, 7, SLOW]}, [TWO[0]], b"stray"]))
    receipt = running.http.post("/v1/records", content=body).json()
    first = int(receipt["ids"][0].split(":")[2])
    names = [*(f"{first}:{number}" for number in range(4)), first + 1, first + 2]
    assert receipt["ids"] == [f"http:0:{name}" for name in names]
    assert [each["id"] for each in receipt["rejected"]] == receipt["ids"][2::3]
    wait_for(lambda: receipt["ids"][3] in [p["id"] for p in running.get("/v1/anomalies")["recent"]])

    answer = running.http.post("/v1/project", content=body).json()
    assert [point["id"] for point in answer["points"]] == ["1", "2", "4", "5"]
    assert [each["id"] for each in answer["rejected"]] == ["3", "6"]


def test_events_count_towards_the_records_in_a_request(running):
    body = b"\n".join(encoded([[{}] * (MAX_RECORDS // 2 + 1)] * 2))
    assert running.http.post("/v1/records", content=body).status_code == 413


def test_a_body_declared_too_large_is_refused_before_it_is_sent(running):
    connection = http.client.HTTPConnection(LOOPBACK, running.port, timeout=30)
    connection.request("POST", "/v1/records", headers={"content-length": str(2**40)})
    response = connection.getresponse()
    assert response.status == 413 and b"33,554,432" in response.read()
    connection.close()


def test_a_chunked_body_is_refused_as_it_passes_the_limit(running):
    connection = http.client.HTTPConnection(LOOPBACK, running.port, timeout=30)
    connection.request("POST", "/v1/records", headers={"transfer-encoding": "chunked"})
    size = bodies.MAX_BODY_BYTES + 1
    connection.send(b"%x\r\n%b\r\n" % (size, b" " * size))  # With no last chunk: it never ends.
    assert connection.getresponse().status == 413
    connection.close()


def test_uploads_that_never_finish_cannot_take_unbounded_memory(running):
    stuck = [http.client.HTTPConnection(LOOPBACK, running.port) for _ in range(5)]
    size = MAX_WAITING_BYTES // 4 - 1
    for connection in stuck:
        connection.request("POST", "/v1/project", b" " * size, {"content-length": str(size + 1)})
    (answered, *_), _, _ = select.select([connection.sock for connection in stuck], [], [], 60)
    assert answered.recv(12) == b"HTTP/1.1 503"
    for connection in stuck:
        connection.close()
    wait_for(lambda: running.http.post("/v1/project", json=TWO).status_code == 200)
    assert "Traceback" not in running.log


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "/v1/nothing", b"", 404, "See /docs"),
        ("POST", "/v1/nothing", b"", 404, "See /docs"),
        ("GET", "/v1/records", b"", 405, "no GET /v1/records"),
        ("POST", "/v1/records", b"", 400, "empty"),
        ("POST", "/v1/project?with_features=perhaps", b"{}", 400, "with_features is 'perhaps'"),
        ("GET", "/v1/frames/abc", b"", 404, "Those kept are"),
        ("POST", "/v1/frames/pin?id=abc", b"", 404, "Those kept are"),
        ("POST", "/v1/frames", b'{"format":999}', 400, "format 999"),
        ("POST", "/v1/frames", b"\xff", 400, "not a frame"),
        ("POST", "/v1/frames/axes", b'{"frame":"a","axes":[[1]]}', 400, "axes[0]"),
        ("POST", "/v1/frames/refit", b"", 409, "pinned"),
    ],
)
def test_a_refusal_says_what_is_wrong(running, method, path, body, status, words):
    got, detail = refusal(running.http.request(method, path, content=body))
    assert got == status and words in detail


def test_axes_go_onto_the_current_frame_if_it_has_the_same_features(tmp_path):
    with Replica(tmp_path, "--warmup-records", 100, "--warmup-seconds", 600) as replica:
        for path in "/v1/frame", "/v1/quality", "/v1/feature-space":
            assert replica.http.get(path).headers["retry-after"] == "1"
        assert refusal(replica.http.post("/v1/project", json=TWO))[0] == 503

        replica.post("/v1/records", records(100))
        replica.counted(100)
        drawn_on = replica.get("/v1/frame")["id"]
        replica.post("/v1/records", records(30, seed=1))
        replica.counted(130)
        wait_for(
            lambda: replica.post("/v1/frames/refit") and replica.get("/v1/frame")["records"] > 100
        )
        newer = replica.get("/v1/frame")

        def apply(axes):
            return replica.http.post("/v1/frames/axes", json={"frame": drawn_on, "axes": axes})

        assert refusal(apply([[1, 0]]))[0] == 400
        history = apply([[1, 0], [0, 1], [0, 0]]).json()
        applied = replica.get("/v1/frame")
        assert history["current"] == applied["id"] != newer["id"]
        assert applied["references"] == newer["references"]
        (point,) = replica.post("/v1/project?with_features=true", [SLOW])
        assert point["hov3"] == pytest.approx(point["features"][:2], abs=1e-5)

        assert apply([[1, 0], [0, 1], [0, 0]]).json() == history
        status, detail = refusal(apply([[2, 0], [0, 1], [0, 0]]))
        assert status == 409 and "Someone else" in detail
        restored = replica.http.delete("/v1/frames/axes").json()
        assert (restored["current"], restored["pinned"]) == (newer["id"], False)

        # Two viewers each change one axis of the same frame.
        first = replica.get(f"/v1/frames/{drawn_on}")["axes"]
        apply([[1, 0], *first[1:]])
        apply([*first[:2], [0, 1]])
        assert replica.get("/v1/frame")["axes"] == [[1, 0], newer["axes"][1], [0, 1]]

        narrower = fit_records([{"ms": r["ms"]} for r in records(50)], Settings())
        imported = replica.http.post("/v1/frames", content=encode_frame(narrower))
        assert imported.json().get("current") == narrower.id, imported.text
        status, detail = refusal(apply([[1, 0], [0, 1], [0, 0]]))
        assert status == 409 and "other fields" in detail


def test_answers_match_the_published_schemas(running):
    document = running.get("/openapi.json")
    running.post("/v1/records", [SLOW] * 30)
    wait_for(lambda: running.get("/v1/anomalies")["incidents"] and running.answers("/v1/quality"))
    frame = running.get("/v1/frame")["id"]
    asked = [("get", path) for path, item in document["paths"].items() if "get" in item]
    asked += [("post", "/v1/records"), ("post", "/v1/project"), ("post", "/v1/frames/pin")]
    for method, path in asked:
        if path not in ("/v1/live", "/metrics"):
            content = document["paths"][path][method]["responses"]["200"]["content"]
            schema = content["application/json"]["schema"]
            assert schema, path
            id = 1 if "incidents" in path else frame
            response = running.http.request(method, path.format(id=id), json=[SLOW])
            jsonschema.validate(response.json(), {**schema, "components": document["components"]})


def test_the_docs_list_every_route_and_limit(running):
    paths = running.get("/openapi.json")["paths"]
    routes = {f"{method.upper()} {path}" for path, item in paths.items() for method in item}
    assert set(re.findall(r"(?:^\||`,) `((?:GET|POST|DELETE) [^`]+)", DOCS, re.M)) == routes
    for limit in [
        f"| 413 | The body is over {bodies.MAX_BODY_BYTES >> 20} MiB",
        f"over {MAX_RECORDS:,} events",
        f"{MAX_WAITING_BYTES >> 20} MiB of bodies",
        f"{live.MAX_VIEWERS} viewers",
        f" {ring.SLACK_BYTES >> 20} MiB more",
    ]:
        assert limit in DOCS


def test_the_docs_name_the_keys_of_the_feeds_events(running):
    schemas = running.get("/openapi.json")["components"]["schemas"]
    for event, model in ("points", "FeedChunk"), ("missed", "Missed"):
        keys = ", ".join(f"`{key}`" for key in schemas[model]["properties"])
        assert f"| `{event}` | {keys} |" in DOCS


def test_the_docs_curl_commands_work(running):
    commands = re.findall(r"^curl .*", DOCS.replace(":8000", f":{running.port}"), re.M)
    receipt, points = (
        json.loads(subprocess.check_output(f"{command} -sS --noproxy '*'", shell=True))
        for command in commands
    )
    assert len(receipt["ids"]) == 2 and not receipt["rejected"]
    assert points[0]["why"][0]["field"] == "ms"
