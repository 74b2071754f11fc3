"""A first start on hours of records in four partitions, beside a replay of the same."""

import pytest

from benchmarks.playback import play, run_of
from kref.schemas.settings import Settings
from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.topics import produce
from tests.support.traffic import encoded, records

START, MINUTE = 1_700_000_040_000, 60_000
OPTIONS = {"placement": "corners", "axes": "even", "time": "at"}


def test_a_backlog_gives_the_incidents_of_a_replay(tmp_path, brokers, topic):
    items = records(24_000)
    for at, record in enumerate(items):
        record["at"] = START + 1000 * at
        record["ms"] += 500 * (at // 300 in (20, 40))
        record["kb"] += 40 * (at >= 18_000)
    items[9000]["at"] += 5_000_000 * MINUTE
    played, name = play([run_of(items)], Settings(**OPTIONS)), topic(4)
    for partition, places in enumerate([(0, 2, 4, 6), (1, 5), (3,), (7,)]):
        share = [record for at, record in enumerate(items) if at % 8 in places]
        produce(brokers, name, encoded(share), partition=partition)

    options = [f"--{key}={value}" for key, value in OPTIONS.items()]
    with Replica(tmp_path, "--brokers", brokers, "--topic", name, *options) as replica:
        flagged = replica.counted(len(items))["anomalies"]
        alerts = [one for one in played.replayed.incidents if one.severity == "alert"]
        assert [(one.start - START) // MINUTE for one in alerts] == [100, 200, 300]

        def found():
            listed = replica.get("/v1/incidents?severity=alert")["incidents"][::-1]
            return len(listed) >= len(alerts) and listed

        keys = "start", "opened", "kind", "ongoing"
        assert [[one[key] for key in keys] for one in wait_for(found)] == [
            [getattr(one, key) for key in keys] for one in alerts
        ]
        assert replica.get(f"/v1/incidents/{found()[-1]['id']}")["ongoing"]
        assert "kref_late_records_total 0.0" in replica.http.get("/metrics").text
        reasons = [entry["reason"] for entry in replica.get("/v1/frames")["frames"]]
    assert "adopted a lasting change: kb" in reasons
    # The change is adopted at the end of a step, and steps end at other records.
    assert flagged == pytest.approx(played.flags.sum(), abs=2000)
    assert played.flags[-2000:].mean() < 0.02
