"""What any release has stored opens whole."""

import gzip
import json
import shutil
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import convert

from kref.schemas.report import FrameHistory
from kref.schemas.settings import Settings
from kref.schemas.stored import FORMAT
from kref.state.opening import open_store
from kref.state.store import Change
from tests.stored.write import COUNTED, IN_INBOX, IN_JOURNAL, ON_TOPIC, OPTIONS, PROBES, topic_id
from tests.support.commands import run
from tests.support.servers import RedisServer
from tests.support.service import KREF, Replica
from tests.support.topics import Reader, produce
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


@pytest.fixture(params=["folder", "redis"])
def restored(request, stored, tmp_path):
    """The settings that open a copy of the state, and what its release answered."""
    answers = answers_of(stored, request.param)
    if request.param == "redis":
        shutil.copy(stored / "dump.rdb", tmp_path)
        with RedisServer(tmp_path) as server:
            yield {"redis": server.url}, answers
    else:
        database = gzip.decompress((stored / "state.sqlite.gz").read_bytes())
        (tmp_path / "state.sqlite").write_bytes(database)
        yield {"state_dir": tmp_path}, answers


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def test_a_service_carries_on_from_its_state(restored, tmp_path):
    settings, expected = restored
    assert "serve upgrades" in run("check", *flags(settings)).stdout
    total = COUNTED + IN_JOURNAL + IN_INBOX
    with Replica(tmp_path, *OPTIONS, *flags(settings)) as replica:
        stats, old = replica.counted(total), expected["stats"]
        assert (stats["projected"], stats["rejected"]) == (total - 1, 1)
        waiting = records(IN_JOURNAL, seed=2) + records(IN_INBOX, seed=3)
        ms, old_ms = stats["fields"]["ms"], old["fields"]["ms"]
        added = ms["mean"] * ms["count"] - old_ms["mean"] * old_ms["count"]
        assert added == pytest.approx(sum(record["ms"] for record in waiting))
        zones = Counter(old["fields"]["zone"]["categories"]) + Counter(r["zone"] for r in waiting)
        assert stats["fields"]["zone"]["categories"] == zones

        anomalies, [old_incident] = replica.get("/v1/anomalies"), expected["anomalies"]["incidents"]
        [incident] = anomalies["incidents"]
        del old_incident["ongoing"]  # It may have ended by now.
        assert old_incident.items() <= incident.items()
        assert anomalies["recent"] == expected["anomalies"]["recent"]
        # Through the model, which fills in optional fields that have been added since.
        history = convert(replica.get("/v1/frames"), FrameHistory)
        assert history.pinned and history == convert(expected["frames"], FrameHistory)
        assert_same_points(replica.post("/v1/project", PROBES), expected["project"])

        assert replica.post("/v1/records", records(1))["ids"] == [f"http:0:{total}"]
        assert replica.counted(total + 1)["fields"]["ms"]["count"] == total
        replica.post("/v1/frames/rollback")
        replica.post("/v1/frames/unpin")
        assert replica.post("/v1/frames/refit")["frames"][-1]["records"] >= 400


def test_offsets_that_were_counted_are_not_counted_again(restored, tmp_path, brokers, topic):
    settings, expected = restored
    settings, old, name = settings | {"stream": "orders"}, expected["topic"], topic()
    produce(brokers, name, encoded(records(ON_TOPIC + 30)))
    # The topic itself is long gone, so a new one stands in for it under the stored offsets.
    with closing(open_store(Settings(**settings))) as store:
        offsets = store.get("counted", f"{old['name']}:0")
        offsets = offsets.replace(old["id"].encode(), topic_id(brokers, name).encode())
        store.apply(Change(put={("counted", f"{name}:0"): offsets}))
    source = ("--brokers", brokers, "--topic", name, "--warmup-records", ON_TOPIC)
    with Replica(tmp_path, *flags(settings), *source) as replica:
        with Reader(brokers, f"{name}.points") as points:
            last = f"{name}:0:{ON_TOPIC + 29}"
            points.until(lambda found: found and json.loads(found[-1].value())["id"] == last)
        assert replica.counted(ON_TOPIC + 30)["projected"] == ON_TOPIC + 30
        assert len(replica.get("/v1/frames")["frames"]) == 1
