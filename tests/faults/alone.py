"""Faults that strike one at a time, because they lose state or must show in `/readyz` and the log.

Each runs under load, makes sure that it struck, and undoes only its own cause.
"""

import contextlib
import json
import signal
import time
from functools import partial

from tests.faults.rig import PATIENCE, arm
from tests.support.proxy import Proxy
from tests.support.topics import add_partitions, configure_topic, create_topic, delete_topic


def worker_killed(rig):
    replica = rig.any_replica()
    arm(replica, "store", "process")
    rig.wait(lambda: replica.answers("/healthz", 503), "/healthz to report the dead worker")


def _revive(rig, *replicas):
    rig.start(*replicas)
    rig.shared_among(rig.replicas)


def brokers_unreachable(rig):
    with rig.outage("Kafka"):
        for proxy in rig.kafka.proxies:
            proxy.stop()
    for proxy in rig.kafka.proxies:
        proxy.start()


def brokers_frozen(rig):
    with rig.outage("Kafka"):
        for proxy in rig.kafka.proxies:
            proxy.frozen = True
    for proxy in rig.kafka.proxies:
        proxy.frozen = False


def brokers_killed(rig):
    with rig.load.paused():
        with rig.outage("Kafka"):
            rig.kafka.kill()
        rig.kafka.heal()


def broker_stays_down(rig):
    rig.draw.choice(rig.kafka.leaders(rig.topic)).kill()
    rig.catches_up()
    rig.kafka.heal()


def too_few_replicas(rig):
    points = f"{rig.topic}.points"
    configure_topic(rig.kafka.address, points, "min.insync.replicas", 3)
    with rig.outage("in sync"):
        rig.draw.choice(rig.kafka.brokers).stop()
    _stay_unready(rig)
    rig.kafka.heal()
    configure_topic(rig.kafka.address, points, "min.insync.replicas", 2)


def writes_denied(rig):
    with contextlib.ExitStack() as denial:
        with rig.outage("Write on the output topics"):
            denial.enter_context(rig.kafka.denying_writes(f"{rig.topic}."))
        _stay_unready(rig)


def _stay_unready(rig):
    """Connecting again works, and must not pass for recovery."""
    end = time.monotonic() + 5

    def is_over():
        assert not any(replica.answers("/readyz") for replica in rig.replicas), "ready, but stuck"
        return time.monotonic() > end

    rig.wait(is_over, "the replicas to try again")


def partitions_added(rig):
    rig.partitions += 1
    with rig.load.paused():
        add_partitions(rig.kafka.address, rig.topic, rig.partitions)


def topic_made_again(rig):
    with rig.load.paused():
        # What is unread when a topic is deleted goes with it.
        rig.settle()
        delete_topic(rig.kafka.address, rig.topic)
        time.sleep(rig.draw.choice([0, 0, 4]))
        create_topic(rig.kafka.address, rig.partitions, rig.topic)
        rig.load.ends.clear()


def redis_down(rig):
    with rig.outage("Redis"):
        rig.redis.stop()
    rig.redis.start()


def redis_primary_lost(rig):
    """Its replica, which lacks the last writes, takes its place."""
    with contextlib.closing(Proxy(rig.redis.port)) as link:
        old, new = rig.redis, rig.copy_redis(link.port)
        link.frozen = True
        rig.catches_up()
        old.kill()
        with new.client() as client:
            client.replicaof("NO", "ONE")
    rig.redis, rig.proxy.target, rig.totals_lost = new, new.port, True


def redis_out_of_memory(rig):
    with rig.redis.client() as client:
        with rig.outage("out of memory"):
            client.config_set("maxmemory", 1)
        client.config_set("maxmemory", 0)


def redis_emptied(rig):
    with rig.redis.client() as client:
        history, _ = client.pipeline().hget(rig.key("meta"), "frames").flushall().execute()
    rig.totals_lost = True
    # A frame that was published a moment ago may not have reached the replicas.
    in_use = [entry["id"] for entry in json.loads(history)["frames"][-2:]]
    restored = rig.wait(lambda: rig.history().get("frames"), "the frame to be given back")
    assert restored[0]["id"] in in_use, "the map moved"


def frame_damaged(rig):
    """The replica that restarts has no copy of its own."""
    replica = rig.any_replica()
    rig.stop(replica)
    with rig.redis.client() as client:
        client.hset(rig.key("frames"), rig.history()["current"], b'{"format": 1, "id": "\xff')
    _revive(rig, replica)


def frame_in_a_newer_format(rig):
    """As if a later kref had published one, and had then been rolled back."""
    history = rig.history()
    newer = {**history["frames"][-1], "id": "f" * 12}
    changed = {**history, "current": newer["id"], "frames": [*history["frames"], newer]}
    with rig.redis.client() as client:
        client.hset(rig.key("frames"), newer["id"], json.dumps({"format": 999}))
        with rig.outage("format"):
            client.hset(rig.key("meta"), "frames", json.dumps(changed))
        assert rig.history() == changed, "an older kref replaced a frame that it could not read"
        client.hset(rig.key("meta"), "frames", json.dumps(history))


def settings_changed(step, rig):
    """All replicas restart with other scaling. The first is killed after `step` of its refit."""
    rig.stop(*rig.replicas)
    before = rig.history()["current"]
    for replica in rig.replicas:
        if "--scaling" in replica.options:
            del replica.options[-2:]
        else:
            replica.options += ["--scaling", "minmax"]
    if step:
        first = rig.any_replica()
        arm(first, step)
        first.start(ready=False)
        assert first.process.wait(PATIENCE) == -signal.SIGKILL
    _revive(rig, *rig.replicas)
    rig.wait(lambda: rig.history()["current"] != before, "a frame for the new settings")


ALONE = {
    "a dead worker shows": worker_killed,
    "kill -9 in a refit": partial(settings_changed, "fit"),
    "restart with changed settings": partial(settings_changed, None),
    "brokers unreachable": brokers_unreachable,
    "brokers frozen": brokers_frozen,
    "all brokers killed": brokers_killed,
    "a broker stays down": broker_stays_down,
    "too few replicas in sync": too_few_replicas,
    "writes denied": writes_denied,
    "partitions added": partitions_added,
    "topic made again": topic_made_again,
    "Redis down": redis_down,
    "Redis primary lost": redis_primary_lost,
    "Redis out of memory": redis_out_of_memory,
    "Redis emptied": redis_emptied,
    "frame damaged": frame_damaged,
    "frame in a newer format": frame_in_a_newer_format,
}
