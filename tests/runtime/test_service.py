"""Whole replicas that take their records by HTTP."""

import signal
from contextlib import closing

import pytest

from kref.pipeline.fitting import fit_records
from kref.records.totals import CATEGORIES_PER_FIELD
from kref.runtime.service import Service
from kref.schemas.errors import KrefError, SettingsError
from kref.schemas.frame import encode_frame
from kref.schemas.settings import Settings
from kref.state.frames import Frames
from kref.state.opening import open_store
from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.traffic import records

PROBE = [{"ms": 44, "kb": 3.5, "zone": "b"}]


def reasons(replica):
    return [entry["reason"] for entry in replica.get("/v1/frames")["frames"]]


def test_a_few_records_come_out_at_the_time_limit_and_the_frame_improves(tmp_path):
    with Replica(tmp_path, "--warmup-seconds", 2) as replica:
        assert replica.get("/v1/status")["state"] == "warming_up"
        replica.post("/v1/records", records(5))
        assert replica.counted(5)["anomalies"] == 0
        wait_for(lambda: replica.get("/v1/status")["state"] == "calibrating")
        replica.post("/v1/records", records(1500, seed=1))
        wait_for(lambda: replica.get("/v1/status")["state"] == "running")
        assert replica.get("/v1/frame")["records"] > 1000


@pytest.mark.parametrize(
    ("value", "remedy"), [("01/02/2026", "--time-format day-first"), (20260102, "year-first")]
)
def test_a_time_in_doubt_is_logged_once_without_its_value(tmp_path, value, remedy):
    with Replica(tmp_path, "--time", "at", "--warmup-records", 5) as replica:
        for total in (5, 10):
            replica.post("/v1/records", [record | {"at": value} for record in records(5)])
            replica.counted(total)
        (line,) = [line for line in replica.log.splitlines() if "--time 'at'" in line]
    assert remedy in line
    assert str(value) not in line


def test_accepted_records_survive_a_kill_and_a_restart_moves_no_point(tmp_path):
    with Replica(tmp_path, "--warmup-seconds", 600) as replica:
        replica.post("/v1/records", records(400))
        wait_for(lambda: replica.get("/v1/status")["warmup_records"] == 400)
        replica.kill()
        replica.start()
        assert replica.post("/v1/records", records(600, seed=1))["ids"][0] == "http:0:400"
        assert replica.counted(1000)["projected"] == 1000
        before = replica.post("/v1/project", PROBE)
        assert replica.stop() == 0
        replica.start()
        assert replica.post("/v1/project", PROBE) == before
        assert replica.get("/v1/stats")["projected"] == 1000


def test_replicas_share_one_map_which_outlives_an_emptied_redis(tmp_path, redis_server):
    options = ["--redis", redis_server.url, "--warmup-records", 2, "--warmup-seconds", 600]
    with Replica(tmp_path / "a", *options) as a, Replica(tmp_path / "b", *options) as b:
        a.post("/v1/records", [{"ms": 5}])
        b.post("/v1/records", [{"ms": 95}])
        ms = a.counted(2)["fields"]["ms"]
        assert (ms["min"], ms["max"]) == (5, 95)
        before = a.post("/v1/project", PROBE)
        assert b.post("/v1/project", PROBE) == before

        with redis_server.client() as client:
            client.flushall()
        wait_for(lambda: a.get("/v1/frames")["current"] == before[0]["frame"])
        assert b.post("/v1/records", [{"ms": 50}])["ids"] == ["http:0:2"]
        wait_for(lambda: a.get("/v1/stats")["projected"] == 1)

        redis_server.stop()
        wait_for(lambda: a.answers("/readyz", 503))
        assert "Redis at" in a.http.get("/readyz").text
        assert a.answers("/healthz")
        redis_server.start()
        wait_for(lambda: a.answers("/readyz"))
        assert a.post("/v1/project", PROBE) == before


def test_a_seed_needs_no_warm_up_and_changed_settings_refit_it(tmp_path):
    seed = fit_records(records(1000), Settings())
    (tmp_path / "seed.json").write_bytes(encode_frame(seed))
    with Replica(tmp_path, "--frame", "seed.json", "--warmup-seconds", 600) as replica:
        assert replica.post("/v1/project", PROBE)[0]["frame"] == seed.id
        replica.post("/v1/records", records(300))
        replica.counted(300)
        replica.stop()
        replica.options += ["--ignore", "kb"]
        replica.start()
        assert reasons(replica) == ["seeded", "the settings changed"]
        assert [field["name"] for field in replica.get("/v1/frame")["fields"]] == ["ms", "zone"]


def test_a_seed_that_is_missing_is_named(tmp_path):
    settings = Settings(state_dir=tmp_path, frame=tmp_path / "seed.json")
    with pytest.raises(KrefError, match=r"Cannot read the frame .*seed.json"), Service(settings):
        pass


def test_records_with_nothing_to_map_are_held_until_some_have(tmp_path):
    with Replica(tmp_path, "--warmup-seconds", 0.2) as replica:
        replica.post("/v1/records", [{}] * 3)
        wait_for(lambda: "--field" in replica.get("/v1/status")["detail"])
        assert replica.answers("/readyz")
        replica.post("/v1/records", records(50))
        stats = replica.counted(53)
        assert (stats["projected"], stats["rejected"]) == (50, 3)


def test_workers_stop_when_their_parent_is_killed(tmp_path):
    with Replica(tmp_path, "--workers", 2) as replica:
        children = replica.workers()
        assert len(children) == 2
        replica.process.send_signal(signal.SIGKILL)
        wait_for(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))


def test_an_interrupt_while_a_worker_starts_is_a_clean_stop(tmp_path):
    replica = Replica(tmp_path).start(ready=False)
    try:
        # By then Python has set its own handler, and is still importing.
        wait_for(lambda: any(sum(w.cpu_times()[:2]) > 0.05 for w in replica.workers()))
        replica.signal(signal.SIGINT)
        replica.process.wait(30)
        assert "Traceback" not in replica.log
    finally:
        replica.kill()


def test_a_new_category_in_every_record_stops_costing_room_and_is_named(tmp_path, redis_server):
    def flood(first):
        zones = enumerate(records(50_000, seed=first), first)
        replica.post("/v1/records", [record | {"zone": f"z{number}"} for number, record in zones])
        zone = replica.counted(first + 50_000)["fields"]["zone"]
        with redis_server.client() as client:
            totals = client.hstrlen("kref:{http}:meta", "totals")
        series = [line for line in replica.http.get("/metrics").text.splitlines() if "zone" in line]
        return len(zone["categories"]), totals, series

    with Replica(tmp_path, "--redis", redis_server.url) as replica:
        replica.post("/v1/records", records(1000))
        replica.counted(1000)
        (categories, totals, _), (later_categories, later_totals, series) = map(
            flood, (1000, 51_000)
        )
    assert categories == later_categories == CATEGORIES_PER_FIELD
    assert later_totals < 1.2 * totals
    assert len(series) < 10
    assert any(
        line.startswith('kref_field_category_overflow_total{field="zone"}') for line in series
    )


def test_replicas_with_other_settings_refit_once_whoever_leads(tmp_path, redis_url):
    options = ["--redis", redis_url, "--warmup-records", 300]
    with Replica(tmp_path / "a", *options) as a:
        a.post("/v1/records", records(300))
        a.counted(300)
        with Replica(tmp_path / "b", *options, "--axes", "even") as b:
            wait_for(lambda: reasons(b) == ["first frame", "the settings changed"])
            wait_for(lambda: "different --axes" in a.get("/v1/status")["detail"])
            a.stop()
            b.post("/v1/frames/refit")
            a.start()
        a.post("/v1/frames/refit")
        assert reasons(a).count("the settings changed") <= 1
        assert a.get("/v1/frame")["settings"] == {"axes": '"even"'}


def test_a_pinned_frame_and_a_new_ignore_are_refused(tmp_path):
    frame = fit_records(records(200), Settings())
    with closing(open_store(Settings(state_dir=tmp_path))) as store:
        Frames(store).publish(frame, "imported")
        Frames(store).pin()
    settings = Settings(state_dir=tmp_path, ignore=("kb",))
    with pytest.raises(SettingsError, match=r"uses 'kb'.*unpin"), Service(settings):
        pass


def test_when_every_record_is_rejected_the_status_and_the_log_say_why(tmp_path):
    with Replica(tmp_path) as replica:
        answer = replica.post("/v1/records", [b"7"] + [b'{"ms": 1} {'] * 5)
        reason = answer["rejected"][-1]["reason"]
        assert reason != answer["rejected"][0]["reason"]
        wait_for(lambda: reason in replica.get("/v1/status")["detail"])
        assert "Records are being rejected" in replica.log
