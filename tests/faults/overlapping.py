"""Faults that strike while others do. Those of one lane take turns, and the lanes run at once.

Each undoes its own cause, and returns whether it struck. `Rig.reviving` restarts dead replicas.
"""

import contextlib
import os
import signal
import time
from functools import partial

import httpx
import psutil

from tests.faults.lossy import kafka_request, redis_write
from tests.faults.rig import SESSION_SECONDS

LEASE_SECONDS = 5
_STRIKE_SECONDS = 12
"""A fault that has found nothing to strike for this long is called off."""


def soon(condition, seconds=_STRIKE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return result


def spring(rig, step, action):
    """The id of the process that took this step next, if any did."""
    fuse = rig.folder / f"{step}.{action}"
    fuse.touch()
    if step in ("fit", "publish"):
        with contextlib.suppress(httpx.TransportError):
            rig.any_replica().http.post("/v1/frames/refit", timeout=1)
    soon(lambda: not fuse.exists())
    fuse.unlink(missing_ok=True)
    for fired in rig.folder.glob(f"{fuse.name}.*"):
        fired.unlink()
        return int(fired.suffix[1:])
    return None


def killed_after(step, reach, rig, _):
    return spring(rig, step, reach)


def frozen_after(step, eviction, rig, draw):
    """For a moment, or until the others have taken its place."""
    if pid := spring(rig, step, "freeze"):
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            soon(lambda: process.status() == psutil.STATUS_STOPPED)
            time.sleep(draw.choices([0.5, eviction / 2, eviction + 2], [2, 2, 1])[0])
            process.resume()
    return pid


def replica_leaves(rig, draw):
    replica = draw.choice(rig.replicas)
    process = replica.process
    try:
        replica.http.get("/healthz", timeout=2)
    except httpx.TransportError:
        return False
    process.terminate()
    assert rig.wait(lambda: process.poll() is not None, "a replica to stop")
    return process.returncode == 0


def all_frozen(rig, _):
    """For long enough that a silence would be found, if kref took its own for the stream's."""
    groups = [replica.process.pid for replica in rig.replicas]
    for number in signal.SIGSTOP, signal.SIGCONT:
        for group in groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, number)
        time.sleep(8 * (number == signal.SIGSTOP))
    return True


def _spell(draw):
    """Mostly shorter than kref's time-outs, and now and then longer."""
    return draw.choices([0.3, 1, 4], [5, 4, 1])[0]


def replies_lost(proxies, loses, rig, draw):
    proxies = proxies(rig, draw)
    before, wanted = sum(proxy.lost for proxy in proxies), draw.choice([1, 1, 3])
    for proxy in proxies:
        proxy.loses = loses
    soon(lambda: sum(proxy.lost for proxy in proxies) >= before + wanted, 4)
    for proxy in proxies:
        proxy.loses = None
    return sum(proxy.lost for proxy in proxies) > before


def link_cut(proxies, rig, draw):
    for proxy in (proxies := proxies(rig, draw)):
        proxy.stop()
    time.sleep(_spell(draw))
    for proxy in proxies:
        proxy.start()
    return True


def link_frozen(proxies, rig, draw):
    for proxy in (proxies := proxies(rig, draw)):
        proxy.frozen = True
    time.sleep(_spell(draw))
    for proxy in proxies:
        proxy.frozen = False
    return True


def _brokers(rig, _):
    return rig.kafka.proxies


def _a_broker(rig, draw):
    return [draw.choice(rig.kafka.proxies)]


def _redis(rig, _):
    return [rig.proxy]


def quota(kind, rig, _):
    with rig.kafka.quota(kind, 1500):
        return soon(lambda: _throttled(rig), 6)


def _throttled(rig):
    time.sleep(0.5)
    with contextlib.suppress(httpx.TransportError):
        return "\nkref_throttled 1" in rig.any_replica().http.get("/metrics", timeout=1).text


def redis_killed(rig, _):
    rig.redis.kill()
    rig.redis.start()
    return True


def redis_fails_over(rig, _):
    """A planned failover behind one address. Open connections stay with what is now a replica."""
    old, new = rig.redis, rig.copy_redis(rig.redis.port)
    with old.client() as client:
        client.execute_command("FAILOVER")
        rig.wait(lambda: client.info()["master_failover_state"] == "no-failover", "the failover")
        assert client.info()["role"] == "slave"
    rig.redis, rig.proxy.target = new, new.port
    time.sleep(1)
    old.kill()
    return True


def redis_out_of_memory(rig, draw):
    with rig.redis.client() as client:
        return _refusing(client, "OOM", partial(client.config_set, "maxmemory"), 0, draw)


def redis_disk_full(rig, draw):
    with rig.redis.client() as client:
        return _refusing(client, "MISCONF", rig.redis.limit_files, None, draw)


def _refusing(client, error, set_limit, loose, draw):
    def refusals():
        return client.info("errorstats").get(f"errorstat_{error}", {"count": 0})["count"]

    before = refusals()
    set_limit(1)
    struck = soon(lambda: refusals() > before, 4)
    time.sleep(_spell(draw))
    set_limit(loose)
    return struck


def webhook_fails(rig, _):
    before, rig.webhook.status = rig.webhook.refused, 503
    struck = soon(lambda: rig.webhook.refused > before)
    rig.webhook.status = 200
    return struck


def broker_killed(choose, rig, draw):
    choose(rig, draw).kill()
    rig.kafka.heal()
    return True


def broker_disk_full(rig, draw):
    """Kafka halts when it cannot write its only log folder."""
    broker = draw.choice(rig.kafka.brokers)
    broker.limit_files(1)
    rig.wait(lambda: broker.process.poll() is not None, "the broker to halt")
    return broker_killed(lambda *_: broker, rig, draw)


def lanes(exactly_once):
    """By lane: the mean seconds between its faults, and by name each fault and its weight."""
    steps = dict.fromkeys(["send", "flush", "store", *["offsets"] * exactly_once, "commit"], 3)
    steps["seek"] = 1
    requests = {"a write": 0, "a fetch": 1, "a heartbeat": 12}
    requests |= {"a transaction's offsets": 28, "its end": 26} if exactly_once else {"a commit": 8}
    writes = {"a summary": b":counted", "the leader's save": b"totals", "a lease": b":lease:"}
    leader = {"fold": 3, "judge": 3, "save": 3, "fit": 1, "publish": 1}
    return {
        "kills": (10, {
            f"worker killed after {step}": (partial(killed_after, step, "process"), weight)
            for step, weight in steps.items()
        }),
        "freezes": (2, {
            f"worker frozen after {step}": (partial(frozen_after, step, SESSION_SECONDS), weight)
            for step, weight in steps.items()
        }),
        "replicas": (6, {
            **{
                f"leader killed after {step}": (partial(killed_after, step, "replica"), weight)
                for step, weight in leader.items()
            },
            **{
                f"leader frozen after {step}": (partial(frozen_after, step, LEASE_SECONDS), weight)
                for step, weight in leader.items()
            },
            "replica leaves and joins": (replica_leaves, 4),
            "all replicas frozen": (all_frozen, 1),
        }),
        "notifications": (15, {
            "leader killed after notify": (partial(killed_after, "notify", "replica"), 1),
            "leader frozen after notify": (partial(frozen_after, "notify", LEASE_SECONDS), 1),
            "webhook refuses": (webhook_fails, 1),
        }),
        "Kafka": (0.5, {
            **{
                f"Kafka's reply to {what} lost": (
                    partial(replies_lost, _brokers, kafka_request(key)), 3
                )
                for what, key in requests.items()
            },
            "a broker unreachable": (partial(link_cut, _a_broker), 3),
            "a broker frozen": (partial(link_frozen, _a_broker), 3),
            "all brokers unreachable": (partial(link_cut, _brokers), 1),
            "all brokers frozen": (partial(link_frozen, _brokers), 1),
            "quota on writes": (partial(quota, "producer_byte_rate"), 1),
            "quota on reads": (partial(quota, "consumer_byte_rate"), 1),
        }),
        "Redis": (0.7, {
            **{
                f"Redis's reply to {what} lost": (
                    partial(replies_lost, _redis, redis_write(word)), 3
                )
                for what, word in writes.items()
            },
            "Redis unreachable": (partial(link_cut, _redis), 1),
            "Redis frozen": (partial(link_frozen, _redis), 1),
            "Redis killed": (redis_killed, 1),
            "Redis fails over": (redis_fails_over, 2),
            "Redis briefly out of memory": (redis_out_of_memory, 1),
            "Redis's disk full": (redis_disk_full, 1),
        }),
    }  # fmt: skip


IN_WARM_UP = {
    "worker killed in warm-up": partial(killed_after, "offer", "process"),
    "leader killed in the first fit": partial(killed_after, "fit", "replica"),
}

OF_A_BROKER = {
    "group coordinator killed": partial(
        broker_killed, lambda rig, _: rig.kafka.coordinator(rig.group)
    ),
    "transaction coordinator killed": partial(
        broker_killed, lambda rig, _: rig.kafka.leaders("__transaction_state")[0]
    ),
    "a broker's disk full": broker_disk_full,
    "partition leader killed": partial(
        broker_killed, lambda rig, draw: draw.choice(rig.kafka.leaders(rig.topic))
    ),
}
"""A broker is dear to start, and its death holds up the input too, so a round has one of these."""
