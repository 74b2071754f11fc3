"""The whole service between topics: real replicas, a real Redis and a broker."""

import base64
import contextlib
import json
import re
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.faults.rig import TRIPWIRE, arm, owned
from tests.support.servers import wait_for
from tests.support.service import KREF, Replica
from tests.support.topics import Reader, committed, consume, create_topic, produce
from tests.support.traffic import encoded, records

BROKEN = [b'{"ms":', b"\xff\xfe\xfd", b"[1,2]", b'{"ms":30}{"ms":40}']


@pytest.fixture
def replicas(tmp_path, brokers, redis_url):
    """`replicas(topic, *options)` starts one with each client, and waits until they share it."""
    with contextlib.ExitStack() as stack:

        def start(name, *options, clients=("kafka-python", "confluent-kafka"), brokers=brokers):
            shared = ["--brokers", brokers, "--topic", name, "--redis", redis_url, *options]
            started = [
                Replica(tmp_path / client, *shared, "--kafka-client", client, env=TRIPWIRE)
                for client in clients
            ]
            for replica in started:
                stack.push(replica.start(ready=False))
            wait_for(lambda: all(replica.answers("/readyz") for replica in started))

            def is_shared():
                shares = [owned(replica) for replica in started]
                return all(shares) and len(set().union(*shares)) == sum(map(len, shares))

            wait_for(is_shared)
            return started

        yield start


def outputs(brokers, topic, ids):
    """By id, the messages of an output topic, once it has all of `ids`."""
    with Reader(brokers, topic) as reader:
        messages = reader.until(lambda ms: {json.loads(m.value())["id"] for m in ms} >= set(ids))
    return {json.loads(message.value())["id"]: message for message in messages}


def test_two_replicas_give_every_message_an_outcome_under_one_frame(brokers, topic, replicas):
    name, good = topic(4), records(3000)
    one, two = replicas(name)
    pretty = json.dumps(good[-1], indent=2).encode()
    values = [*encoded(good[:500]), *BROKEN, None, *encoded(good[500:-1]), pretty]
    keys = [b"key-%d" % number for number in range(len(values))]

    ids = produce(brokers, name, values, keys=keys)

    good_ids, broken_ids = ids[:500] + ids[505:], ids[500:504]
    points = outputs(brokers, f"{name}.points", good_ids)
    rejects = outputs(brokers, f"{name}.rejects", broken_ids)
    assert (points.keys(), rejects.keys()) == (set(good_ids), set(broken_ids))
    key_of = dict(zip(ids, keys, strict=True))
    assert all(message.key() == key_of[id] for id, message in (points | rejects).items())
    originals = [json.loads(rejects[id].value())["original"] for id in broken_ids]
    assert list(map(base64.b64decode, originals)) == BROKEN

    stats = one.counted(len(values))
    assert (stats["projected"], stats["rejected"], stats["tombstones"]) == (3000, 4, 1)
    assert stats["fields"]["zone"]["categories"] == Counter(record["zone"] for record in good)
    for field in ("ms", "kb"):
        column = [record[field] for record in good]
        assert [stats["fields"][field][end] for end in ("min", "max")] == [min(column), max(column)]
    assert two.get("/v1/stats") == stats
    wait_for(lambda: one.get("/v1/frame") == two.get("/v1/frame"))
    gauge = r'kref_projection_quality{measure="pearson",view="kref"} (\S+)'
    assert float(wait_for(lambda: re.search(gauge, two.http.get("/metrics").text))[1]) > 0.9

    (posted,) = two.post("/v1/records", [{"ms": 900, "kb": 4, "zone": "a"}])["ids"]
    flagged = outputs(brokers, f"{name}.anomalies", [posted])[posted]
    assert json.loads(flagged.value())["why"][0]["field"] == "ms"


def test_a_few_records_on_two_replicas_come_out_at_the_time_limit_under_one_frame(
    brokers, topic, replicas
):
    name = topic(2)
    one, two = replicas(name, "--warmup-seconds", 4)

    ids = produce(brokers, name, encoded({"ms": ms} for ms in (5, 95, 6, 94, 7)))

    wait_for(lambda: two.get("/v1/status")["warmup_records"] == 5)
    assert one.get("/v1/status")["state"] == "warming_up"
    assert committed(brokers, f"kref.{name}", name) == {0: 0, 1: 0}
    points = [json.loads(m.value()) for m in outputs(brokers, f"{name}.points", ids).values()]
    (first,) = {point["frame"] for point in points}
    ms = one.counted(5)["fields"]["ms"]
    assert (ms["count"], ms["min"], ms["max"]) == (5, 5, 95)
    assert one.get(f"/v1/frames/{first}")["records"] == 5

    produce(brokers, name, encoded(records(1500)))
    wait_for(lambda: two.get("/v1/frame")["records"] > 500)


@pytest.mark.parametrize("step", ["flush", "store"])
def test_a_death_before_the_commit_leaves_no_gap_and_counts_once(brokers, topic, replicas, step):
    name, good = topic(2), records(100)
    one, two = replicas(
        name,
        "--warmup-records",
        100,
        "--kafka-option",
        "session.timeout.ms=4000",
        "--kafka-option",
        "heartbeat.interval.ms=500",
    )
    doomed, heir = (one, two) if step == "flush" else (two, one)
    (partition,) = owned(doomed)
    arm(doomed, step)

    ids = produce(brokers, name, encoded(good), partition=partition)

    assert doomed.process.wait(60) == -signal.SIGKILL
    wait_for(lambda: committed(brokers, f"kref.{name}", name).get(partition) == 100)
    seen = Counter(json.loads(m.value())["id"] for m in consume(brokers, f"{name}.points", 101))
    assert seen.keys() == set(ids)
    assert seen[ids[0]] == 2
    counts = heir.counted(100)["fields"]["zone"]["categories"]
    assert counts == Counter(record["zone"] for record in good)


def test_lag_follows_a_partition_to_its_new_owner_and_a_stop_is_prompt(kafka, proxy, replicas):
    name = create_topic(kafka.address, 2)
    options = ("--warmup-records", 10, "--broker-timeout", 5)
    (first,) = replicas(name, *options, brokers=proxy.address, clients=["kafka-python"])
    produce(kafka.address, name, encoded(records(50)))
    first.counted(50)
    assert owned(first) == {0, 1}

    (second,) = replicas(name, *options, brokers=proxy.address, clients=["confluent-kafka"])

    (moved,) = owned(second)
    wait_for(lambda: owned(first) == {1 - moved})
    assert f'partition="{moved}"' not in first.http.get("/metrics").text

    # Points reach the broker, but its acknowledgements will never arrive.
    proxy.delay = 0.5
    produce(kafka.address, name, encoded(records(50)))
    consume(kafka.address, f"{name}.points", 51)
    proxy.frozen = True
    deadline = time.monotonic() + 10
    for replica in (first, second):
        replica.process.terminate()
    assert [r.process.wait(deadline - time.monotonic()) for r in (first, second)] == [0, 0]


def test_a_point_too_large_for_its_topic_is_rejected_and_the_stream_goes_on(
    brokers, topic, replicas
):
    name = topic()
    create_topic(brokers, name=f"{name}.points", config={"max.message.bytes": "5000"})
    replicas(name, "--warmup-records", 3, clients=["kafka-python"])

    ids = produce(brokers, name, encoded(records(3)), keys=[b"a", b"b" * 6000, b"c"])

    assert outputs(brokers, f"{name}.points", ids[::2]).keys() == set(ids[::2])
    reject = outputs(brokers, f"{name}.rejects", ids[1:2])[ids[1]]
    assert "shorten the key" in json.loads(reject.value())["reason"]


def test_a_trial_beside_a_service_is_refused_until_it_has_its_own_outputs(
    brokers, topic, replicas, tmp_path
):
    name = topic()
    replicas(name, "--warmup-records", 10, clients=["confluent-kafka"])
    ids = produce(brokers, name, encoded(records(20)))
    outputs(brokers, f"{name}.points", ids)
    trial = ["--brokers", brokers, "--topic", name, "--warmup-records", "10"]

    refused = subprocess.run(
        [*KREF, "serve", *trial, "--port", "0"], cwd=tmp_path, capture_output=True, text=True
    )

    assert refused.returncode == 1
    assert "--output-prefix" in refused.stderr
    assert "Traceback" not in refused.stderr
    with Replica(tmp_path / "laptop", *trial, "--output-prefix", f"{name}-trial"):
        assert outputs(brokers, f"{name}-trial.points", ids).keys() == set(ids)
