"""What any release has stored opens whole."""

import gzip
import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec import convert

from kref.schemas.report import FrameHistory
from kref.schemas.stored import FORMAT
from tests.stored.write import OPTIONS, PROBES
from tests.support.servers import RedisServer
from tests.support.service import KREF, Replica
from tests.support.traffic import encoded, records

pytestmark = pytest.mark.parametrize(
    "stored",
    [Path(__file__).with_name(f"format-{number}") for number in range(1, FORMAT)],
    ids=lambda folder: folder.name,
)


def answers_of(stored, kind):
    return json.loads((stored / "answers.json").read_text())[kind]


def assert_same_points(points, expected):
    for point, old in zip(points, expected, strict=True):
        assert (point["frame"], point["anomaly"]) == (old["frame"], old["anomaly"])
        assert point["kref"] + point["hov3"] == pytest.approx(old["kref"] + old["hov3"], abs=1e-6)
        assert point["score"] == pytest.approx(old["score"], rel=1e-4)


def test_a_frame_gives_the_points_that_it_gave(stored):
    command = [*KREF, "project", "-", "--frame", stored / "frame.json"]
    lines = subprocess.check_output(command, input=b"\n".join(encoded(PROBES))).splitlines()
    assert_same_points(map(json.loads, lines), answers_of(stored, "folder")["project"])


@pytest.mark.parametrize("kind", ["folder", "redis"])
def test_a_service_carries_on_from_its_state(stored, kind, tmp_path):
    expected, options = answers_of(stored, kind), list(OPTIONS)
    with ExitStack() as running:
        if kind == "redis":
            shutil.copy(stored / "dump.rdb", tmp_path)
            options += ["--redis", running.enter_context(RedisServer(tmp_path)).url]
        else:
            (tmp_path / ".kref").mkdir()
            database = gzip.decompress((stored / "state.sqlite.gz").read_bytes())
            (tmp_path / ".kref" / "state.sqlite").write_bytes(database)
        replica = running.enter_context(Replica(tmp_path, *options))

        assert replica.get("/v1/stats") == expected["stats"]
        assert replica.get("/v1/anomalies") == expected["anomalies"]
        # Through the model, which fills in optional fields that have been added since.
        history = convert(replica.get("/v1/frames"), FrameHistory)
        assert history == convert(expected["frames"], FrameHistory)
        assert_same_points(replica.post("/v1/project", PROBES), expected["project"])

        assert replica.post("/v1/records", records(1))["ids"] == ["http:0:451"]
        assert replica.counted(452)["fields"]["ms"]["count"] == 451
        replica.post("/v1/frames/rollback")
        replica.post("/v1/frames/unpin")
        assert replica.post("/v1/frames/refit")["frames"][-1]["records"] >= 400
