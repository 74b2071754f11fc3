"""The faults. Each runs under load, makes sure that it struck, and undoes only its own cause."""

import contextlib
import json
import signal
import time
from functools import partial

from tests.faults.rig import GROUP, PATIENCE, TOPIC, arm
from tests.support.proxy import Proxy
from tests.support.servers import LOOPBACK
from tests.support.topics import add_partitions, configure_topic, create_topic, delete_topic


def kill_after(step, rig):
    replica = rig.any_replica()
    arm(replica, step)
    _revive(rig, _first_to_die(rig, [replica]))


def kill_whoever_reaches(step, rig):
    """For the leader's steps, which only one replica takes."""
    fuses = [arm(replica, step) for replica in rig.replicas]
    _first_to_die(rig, rig.replicas)
    for fuse in fuses:
        fuse.unlink(missing_ok=True)
    time.sleep(0.2)
    _revive(rig, *(replica for replica in rig.replicas if replica.process.poll() is not None))


def kill_only_the_worker(rig):
    replica = rig.any_replica()
    arm(replica, rig.draw.choice(["send", "flush", "store"]), "process")
    rig.wait(lambda: replica.answers("/healthz", 503), "/healthz to report the dead worker")


def kill_in_warm_up(rig):
    """First a replica that holds records, then the leader with the first frame half made."""
    fuses = [arm(replica, "fit") for replica in rig.replicas]
    holder = rig.any_replica()
    arm(holder, "offer")
    rig.wait(lambda: not all(fuse.exists() for fuse in fuses), "the first fit")
    for fuse in fuses:
        fuse.unlink(missing_ok=True)
    _first_to_die(rig, [holder])
    (holder.folder / "offer.replica").unlink(missing_ok=True)
    time.sleep(0.2)
    _revive(rig, *(replica for replica in rig.replicas if replica.process.poll() is not None))


def _first_to_die(rig, replicas):
    def dead():
        return next((replica for replica in replicas if replica.process.poll() is not None), None)

    replica = rig.wait(dead, "the tripwire to fire")
    assert replica.process.returncode == -signal.SIGKILL, "a replica died of something else"
    return replica


def _revive(rig, *replicas):
    rig.start(*replicas)
    rig.shared_among(rig.replicas)


def leave_and_join(rig):
    replica = rig.any_replica()
    rig.stop(replica)
    rig.shared_among([other for other in rig.replicas if other is not replica])
    _revive(rig, replica)


def pause_past_eviction(rig):
    replica = rig.any_replica()
    replica.signal(signal.SIGSTOP)
    rig.shared_among([other for other in rig.replicas if other is not replica])
    time.sleep(1)
    replica.signal(signal.SIGCONT)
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


def leader_killed(rig):
    """Of input and output partitions, but not the group's coordinator."""
    leaders = set(rig.kafka.leaders(TOPIC)) & set(rig.kafka.leaders(f"{TOPIC}.points"))
    leaders.discard(rig.kafka.coordinator(GROUP))
    _go_on_without(rig, min(leaders, key=lambda broker: broker.node))


def coordinator_killed(rig):
    _go_on_without(rig, rig.kafka.coordinator(GROUP))


def _go_on_without(rig, broker):
    broker.kill()
    rig.catches_up()
    rig.kafka.heal()


def too_few_replicas(rig):
    points = f"{TOPIC}.points"
    configure_topic(rig.kafka.address, points, "min.insync.replicas", 3)
    with rig.outage("in sync"):
        rig.draw.choice(rig.kafka.brokers).stop()
    _stay_unready(rig)
    rig.kafka.heal()
    configure_topic(rig.kafka.address, points, "min.insync.replicas", 2)


def writes_denied(rig):
    with contextlib.ExitStack() as denial:
        with rig.outage("Write on the output topics"):
            denial.enter_context(rig.kafka.denying_writes(f"{TOPIC}."))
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
        add_partitions(rig.kafka.address, TOPIC, rig.partitions)


def topic_made_again(rig):
    with rig.load.paused():
        # What is unread when a topic is deleted goes with it.
        rig.settle()
        delete_topic(rig.kafka.address, TOPIC)
        time.sleep(rig.draw.choice([0, 0, 4]))
        create_topic(rig.kafka.address, rig.partitions, TOPIC)
        rig.load.ends.clear()


def redis_down(rig):
    with rig.outage("Redis"):
        rig.redis.stop()
    rig.redis.start()


def redis_killed(rig):
    rig.redis.kill()
    rig.redis.start()


def redis_fails_over(rig):
    """A planned failover behind one address. Open connections stay with what is now a replica."""
    old, new = rig.redis, _replica_of(rig, rig.redis.port)
    with old.client() as client:
        client.execute_command("FAILOVER")
        rig.wait(lambda: client.info()["master_failover_state"] == "no-failover", "the failover")
        assert client.info()["role"] == "slave"
    rig.redis, rig.proxy.target = new, new.port
    rig.catches_up()
    old.kill()


def redis_primary_lost(rig):
    """Its replica, which lacks the last writes, takes its place."""
    with contextlib.closing(Proxy(rig.redis.port)) as link:
        old, new = rig.redis, _replica_of(rig, link.port)
        link.frozen = True
        rig.catches_up()
        old.kill()
        with new.client() as client:
            client.replicaof("NO", "ONE")
    rig.redis, rig.proxy.target, rig.totals_lost = new, new.port, True


def _replica_of(rig, port):
    replica = rig.new_redis()
    with replica.client() as client:
        client.replicaof(LOOPBACK, port)
        rig.wait(lambda: client.info()["master_link_status"] == "up", "Redis to be copied")
    with rig.redis.client() as client:
        rig.wait(lambda: client.info()["slave0"]["state"] == "online", "the copy to be online")
    return replica


def redis_out_of_memory(rig):
    with rig.redis.client() as client:
        with rig.outage("out of memory"):
            client.config_set("maxmemory", 1)
        client.config_set("maxmemory", 0)


def redis_loses_replies(rig):
    goal, rig.proxy.loss = rig.proxy.lost + 20, 0.5
    rig.wait(lambda: rig.proxy.lost >= goal, "replies to be lost")
    rig.proxy.loss = 0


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


FIRST = {"kill -9 in warm-up": kill_in_warm_up}
"""These need a stream that has no frame yet."""

FAULTS = {
    **{
        f"kill -9 after {step}": partial(kill_after, step)
        for step in ("send", "flush", "store", "commit")
    },
    "kill -9 of a worker alone": kill_only_the_worker,
    "kill -9 of the leader in mid-fold": partial(kill_whoever_reaches, "fold"),
    "kill -9 in a refit": partial(settings_changed, "fit"),
    "kill -9 after a refit is published": partial(settings_changed, "publish"),
    "restart with changed settings": partial(settings_changed, None),
    "replica leaves and joins": leave_and_join,
    "replica paused past eviction": pause_past_eviction,
    "brokers unreachable": brokers_unreachable,
    "brokers frozen": brokers_frozen,
    "all brokers killed": brokers_killed,
    "partition leader killed": leader_killed,
    "group coordinator killed": coordinator_killed,
    "too few replicas in sync": too_few_replicas,
    "writes denied": writes_denied,
    "partitions added": partitions_added,
    "topic made again": topic_made_again,
    "Redis down": redis_down,
    "Redis killed and restarted": redis_killed,
    "Redis fails over": redis_fails_over,
    "Redis primary lost": redis_primary_lost,
    "Redis out of memory": redis_out_of_memory,
    "Redis loses replies": redis_loses_replies,
    "Redis emptied": redis_emptied,
    "frame damaged": frame_damaged,
    "frame in a newer format": frame_in_a_newer_format,
}
