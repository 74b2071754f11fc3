"""What a stream teaches of its groups, through the replay."""

import json
import math
import random

import pytest

from kref.projection.groups import fit
from kref.records.messages import Partition, PartitionBatch
from tests.support.kinds import Played, events, readings, requests
from tests.support.traffic import records


def test_a_second_kind_with_no_field_in_common_is_adopted_and_never_rejected():
    draw, stream = random.Random(0), records(5000)
    for at in range(2000, 5000, 20):
        stream[at] = {"volts": draw.gauss(230, 2), "amps": draw.gauss(5, 0.2)}
    stream[4000]["volts"] = 400
    played = Played(stream)
    assert not played.rejects
    assert played.flagged & set(range(2000, 5000, 20)) == {4000}
    assert played.points[4000]["why"][0]["field"] == "volts"


def test_a_kind_too_rare_for_the_sample_is_learnt_all_the_same():
    draw, stream = random.Random(0), events(9000, 2)
    rare = range(4500, 9000, 100)
    for at in rare:
        stream[at] = {
            "type": "backup",
            "payload": {"gb": draw.gauss(50, 2), "min": draw.gauss(9, 1)},
        }
    stream[rare[-1]]["payload"]["gb"] = 500
    played = Played(stream)
    assert played.flagged & set(rare[25:]) == {rare[-1]}
    assert played.points[rare[-1]]["kind"] == {"type": "backup"}


def test_topics_with_the_same_fields_are_kinds_of_their_own():
    stream = requests(1500)
    stream[1400] = {"route": "/health", "ms": 40}
    parts = [
        PartitionBatch(Partition(r["route"][1:], 0), [at], [json.dumps({"ms": r["ms"]}).encode()])
        for at, r in enumerate(stream)
    ]
    played = Played(parts, topic=["health", "items", "report"])
    assert 1400 in played.flagged
    assert played.points[1400]["kind"] == {"__topic": "health"}


def test_more_devices_than_the_sample_holds_each_get_their_own_scale():
    stream = readings(3000, 7, step=600, key="device_id")
    wild = range(18_000, 21_000, 80)
    for at in wild:
        stream[at]["cpu"] = 45
    played = Played(stream)
    assert played.points[0]["entity"] == {"device_id": "web-0"}
    assert played.flagged >= set(wild)
    assert len(played.flagged) < len(wild) + 0.005 * len(stream)
    assert (played.overview.entities, played.overview.entities_dropped) == (3000, 0)


def test_entities_that_have_gone_are_forgotten():
    stream = readings(20, 600)
    for at, record in enumerate(stream):
        record["host"] += f"-{(at // 20 + at % 20) // 20}"
    known = {host for (host,) in Played(stream, adopt_after_records=1000).frame.groups.members}
    early = {record["host"] for record in stream[:2000]}
    # A few still have a record in the sample.
    assert len(known & early) < len(early) / 4 < len(known)


def test_entities_past_the_limit_share_a_scale_and_are_counted(monkeypatch):
    monkeypatch.setattr(fit, "MOST_ENTITIES", 20)
    played = Played(readings(200, 15))
    assert (played.overview.entities, played.overview.entities_dropped) == (20, 180)
    assert len(played.flagged) < 30


@pytest.fixture(scope="module")
def lasting_fault():
    """One of 20 hosts goes from 5% to 45% at tick 200, and stays there."""
    stream = readings(20, 450)
    for record in stream[4000::20]:
        record["cpu"] *= 9
    return Played(stream)


def test_refits_do_not_make_a_hosts_fault_normal_too_soon(lasting_fault):
    assert lasting_fault.flagged >= set(range(4000, 5000, 20))


def test_a_hosts_lasting_change_becomes_its_normal(lasting_fault):
    assert len(lasting_fault.flagged & set(range(7000, 9000, 20))) <= 2


def test_a_refit_for_the_groups_alone_moves_no_point(lasting_fault):
    moves = [e.movement["kref"] for e in lasting_fault.history if "group" in e.reason]
    assert moves
    assert min(moves) == 0


def test_pods_that_come_and_go_are_no_anomalies():
    stream = readings(16, 200, key="pod")
    for at, record in enumerate(stream):
        record["pod"] += f"-{(at // 16 + 7 * (at % 16)) // 80}"
    assert len(Played(stream).flagged) < 0.005 * len(stream)


@pytest.mark.parametrize(("hosts", "ticks"), [(6, 300), (12, 200), (30, 150)])
def test_a_small_slow_fleets_daily_cycle_is_no_anomaly(hosts, ticks):
    stream = readings(hosts, ticks, step=300)
    for record in stream:
        record["cpu"] *= 1 + 0.4 * math.sin(2 * math.pi * record["ts"] / 86_400)
    stream[-1]["cpu"] *= 3
    flagged = Played(stream).flagged
    assert len(stream) - 1 in flagged
    assert len(flagged) < 0.005 * len(stream)
