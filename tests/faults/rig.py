"""Three replicas, three brokers and a Redis under load, with a handle on each."""

import contextlib
import json
import os
import random
import re
import tempfile
import time
from pathlib import Path

import psutil

from tests.faults.audit import Audit
from tests.faults.brokers import LOGIN, Brokers
from tests.faults.load import Load
from tests.faults.lossy import LossyProxy
from tests.support.servers import LOOPBACK, RedisServer, wait_for
from tests.support.service import Replica
from tests.support.topics import committed, create_topic

TOPIC = "events"
GROUP = f"kref.{TOPIC}"
PATIENCE = 180
MOST_MEMORY = 400e6
_PATHS = [str(Path(__file__).with_name("tripwire")), os.environ.get("PYTHONPATH")]
TRIPWIRE = {"PYTHONPATH": os.pathsep.join(filter(None, _PATHS))}


def owned(replica):
    """The partitions that a replica shows lag for."""
    metrics = replica.http.get("/metrics").text
    return {int(n) for n in re.findall(r'^kref_partition_lag_\w+{partition="(\d+)"', metrics, re.M)}


def arm(replica, step, reach="replica"):
    """Have the replica, or one process of it, killed after a step. Returns the armed file."""
    fuse = replica.folder / f"{step}.{reach}"
    fuse.touch()
    return fuse


class Rig:
    """`clients` names each replica's Kafka client. The load and the audit go past the proxies."""

    def __init__(self, folder, clients, seed):
        self.draw = random.Random(seed)
        self.partitions = 6
        self.peak_memory = 0
        self.totals_lost = False
        with contextlib.ExitStack() as stack:

            def closing(thing):
                return stack.enter_context(contextlib.closing(thing))

            self._folder, self._stack = folder, stack
            self.kafka = stack.enter_context(Brokers(folder / "kafka"))
            self.redis = self.new_redis()
            self.proxy = closing(LossyProxy(self.redis.port, seed))
            create_topic(self.kafka.address, self.partitions, TOPIC)
            self.load = Load(self.kafka.address, TOPIC, seed)
            self.replicas = [
                self._replica(folder / f"replica-{n}", c) for n, c in enumerate(clients)
            ]
            stack.callback(self._kill_replicas)
            self.start(*self.replicas)
            self.audit = closing(Audit(self.kafka.address, self.load))
            self._stack = stack.pop_all()

    def _replica(self, folder, client):
        replica = Replica(
            folder,
            *("--brokers", self.kafka.proxied, "--topic", TOPIC, "--kafka-client", client),
            *("--redis", f"redis://{LOOPBACK}:{self.proxy.port}", "--broker-timeout", 3),
            *("--kafka-option", "heartbeat.interval.ms=300", "--warmup-seconds", 3),
            *("--kafka-option", "session.timeout.ms=4000"),
            *LOGIN,
            env=TRIPWIRE,
        )
        # A connection kept for later may be closed as idle just as it is used again.
        replica.http.headers["Connection"] = "close"
        return replica

    def new_redis(self):
        folder = tempfile.mkdtemp(prefix="redis-", dir=self._folder)
        options = ["--repl-diskless-sync-delay", 0]
        return self._stack.enter_context(RedisServer(folder, persistent=True, options=options))

    def close(self):
        self._stack.close()

    def _kill_replicas(self):
        for replica in self.replicas:
            if replica.process:
                replica.kill()
            replica.http.close()

    def any_replica(self):
        return self.draw.choice(self.replicas)

    def start(self, *replicas):
        for replica in replicas:
            replica.start(ready=False)
        for replica in replicas:
            self.wait(lambda r=replica: r.answers("/readyz"), "a replica to be ready")

    def stop(self, *replicas):
        for replica in replicas:
            replica.process.terminate()
        for replica in replicas:
            assert replica.process.wait(PATIENCE) == 0, "a replica did not stop cleanly"

    def wait(self, condition, what):
        """Whatever is waited for, no worker may outgrow its memory meanwhile."""

        def holds():
            for replica in self.replicas:
                with contextlib.suppress(psutil.Error):
                    for worker in replica.workers() if replica.process else ():
                        self.peak_memory = max(self.peak_memory, worker.memory_info().rss)
            assert self.peak_memory < MOST_MEMORY, f"a worker took {self.peak_memory:,} bytes"
            time.sleep(0.1)
            return condition()

        return wait_for(holds, PATIENCE, what)

    def shared_among(self, replicas):
        """Wait until these replicas own every partition between them, and each owns some."""

        def shared():
            shares = [owned(replica) for replica in replicas]
            return all(shares) and sorted(n for s in shares for n in s) == [*range(self.partitions)]

        self.wait(shared, "the partitions to be shared out")

    @contextlib.contextmanager
    def outage(self, word):
        """After the block, each replica must name what it waits for, and stay healthy."""
        marks = [len(replica.log) for replica in self.replicas]
        yield
        for replica, mark in zip(self.replicas, marks, strict=True):

            def says_so(replica=replica):
                answer = replica.http.get("/readyz")
                return answer.status_code == 503 and word in answer.text

            self.wait(says_so, f"/readyz to name {word}")
            assert replica.answers("/healthz"), "an outage elsewhere failed /healthz"
            self.wait(lambda r=replica, m=mark: word in r.log[m:], f"the log to name {word}")

    def key(self, name):
        return f"kref:{{{TOPIC}}}:{name}"

    def history(self):
        with self.redis.client() as client:
            return json.loads(client.hget(self.key("meta"), "frames") or "{}")

    def settle(self):
        """With the load at rest: all replicas recover, nothing is lost, and totals are exact."""
        for replica in self.replicas:
            self.wait(lambda r=replica: r.answers("/readyz"), "a replica to be ready again")
        self.wait(lambda: not self.audit.missing(), "every message's point or reject")
        self.wait(self._is_committed, "the offsets to be committed")
        self.wait(self._is_folded, "the leader to fold the journal")
        stats = self.any_replica().get("/v1/stats")
        if self.totals_lost:
            self.audit.forget(stats)
            self.totals_lost = False
        assert not (wrong := self.audit.miscounts(stats)), f"the totals are off by {wrong}"

    def catches_up(self):
        """While a fault lasts, the replicas must deal with what has come since it struck."""
        self.load.send(100)
        with self.load.paused():
            self.settle()

    def _is_committed(self):
        return committed(self.kafka.address, GROUP, TOPIC) == self.load.ends

    def _is_folded(self):
        with self.redis.client() as client:
            return client.llen(self.key("log:journal")) == 0
