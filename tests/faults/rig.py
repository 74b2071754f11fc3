"""Three replicas, three brokers and a Redis under load, with a handle on each."""

import contextlib
import json
import os
import random
import re
import tempfile
import threading
import time
from pathlib import Path

import httpx
import psutil

from tests.faults.audit import OUTLETS, Audit
from tests.faults.brokers import LOGIN
from tests.faults.load import Load
from tests.faults.lossy import LossyProxy
from tests.support.receivers import Hook
from tests.support.servers import LOOPBACK, RedisServer, wait_for
from tests.support.service import Replica
from tests.support.topics import Reader, committed, create_topic

SESSION_SECONDS = 3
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


def _is_ready(replica):
    with contextlib.suppress(httpx.TransportError):
        return replica.http.get("/readyz").is_success


class Rig:
    """`clients` names each replica's Kafka client. The load and the audit go past the proxies."""

    def __init__(self, folder, kafka, clients, seed, exactly_once):
        self.folder, self.kafka, self.draw = folder, kafka, random.Random(seed)
        self.topic, self.group, self.partitions = f"events-{seed}", f"kref.events-{seed}", 3
        self.totals_lost, self.turn = False, threading.Lock()
        self.audit = Audit(exactly_once)
        self._unchecked, self._read, self._notifications = [], 0, []
        self._measure_at = 0
        folder.mkdir()
        with contextlib.ExitStack() as stack:

            def closing(thing):
                return stack.enter_context(contextlib.closing(thing))

            self._stack = stack
            self.redis = self._new_redis()
            self.proxy = closing(LossyProxy(self.redis.port))
            self.webhook = stack.enter_context(Hook())
            self._readers = {}
            for name in (self.topic, *(f"{self.topic}.{o}" for o in (*OUTLETS, "incidents"))):
                create_topic(kafka.address, self.partitions, name)
                if outlet := name.partition(".")[2]:
                    self._readers[outlet] = closing(Reader(kafka.address, name, wait_ms=500))
            self.load = closing(Load(kafka.address, self.topic, self.audit))
            self.replicas = [
                self._replica(folder / f"replica-{n}", client, exactly_once)
                for n, client in enumerate(clients)
            ]
            stack.callback(self._kill_replicas)
            self.start(*self.replicas)
            self._stack = stack.pop_all()

    def _replica(self, folder, client, exactly_once):
        replica = Replica(
            folder,
            *("--brokers", self.kafka.proxied, "--topic", self.topic, "--kafka-client", client),
            *("--redis", f"redis://{LOOPBACK}:{self.proxy.port}", "--webhook", self.webhook.url),
            *("--time", "ts", "--keep", "event_id", "--keep", "bytes_total.rate"),
            *("--broker-timeout", 3, "--kafka-option", "heartbeat.interval.ms=500"),
            *("--kafka-option", f"session.timeout.ms={SESSION_SECONDS * 1000}"),
            *("--exactly-once", "--kafka-option", "transaction.timeout.ms=4000") * exactly_once,
            *LOGIN,
            env=TRIPWIRE,
        )
        # A connection kept for later may be closed as idle just as it is used again.
        replica.http.headers["Connection"] = "close"
        return replica

    def _new_redis(self):
        folder = tempfile.mkdtemp(prefix="redis-", dir=self.folder)
        # While it syncs its file, Redis may answer before it has written.
        options = ["--repl-diskless-sync-delay", 0, "--appendfsync", "no"]
        return self._stack.enter_context(RedisServer(folder, persistent=True, options=options))

    def copy_redis(self, port):
        """A new Redis that follows the one at this port."""
        copy = self._new_redis()
        with copy.client() as client:
            client.replicaof(LOOPBACK, port)
            self.wait(lambda: client.info()["master_link_status"] == "up", "Redis to be copied")
            busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled"
            self.wait(lambda: not any(map(client.info().get, busy)), "the copy to be on disk")
        with self.redis.client() as client:
            self.wait(lambda: client.info()["slave0"]["state"] == "online", "the copy to be online")
        return copy

    def close(self):
        self._stack.close()

    @contextlib.contextmanager
    def reviving(self):
        """Start each replica again when it ends, as an orchestrator does."""
        done = threading.Event()

        def revive():
            while not done.wait(0.3):
                for replica in self.replicas:
                    if replica.process.poll() is not None:
                        replica.kill()
                        replica.start(ready=False)

        thread = threading.Thread(target=revive)
        thread.start()
        try:
            yield
            self.wait(lambda: all(map(_is_ready, self.replicas)), "the replicas to recover")
        finally:
            done.set()
            thread.join()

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
            if time.monotonic() > self._measure_at:
                self._measure_at = time.monotonic() + 3
                for replica in self.replicas:
                    with contextlib.suppress(psutil.Error):
                        for worker in replica.workers() if replica.process else ():
                            assert worker.memory_info().rss < MOST_MEMORY, "a worker is too large"
            return condition() or time.sleep(0.2)

        return wait_for(holds, PATIENCE, what)

    def eventually(self, check):
        """Repeat a check until it passes, or fail as it does."""

        def passes():
            with contextlib.suppress(AssertionError):
                return check() or True

        with contextlib.suppress(AssertionError):
            self.wait(passes, "a check")
        check()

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
        return f"kref:{{{self.topic}}}:{name}"

    def history(self):
        with self.redis.client() as client:
            return json.loads(client.hget(self.key("meta"), "frames") or "{}")

    def outputs_read(self):
        """How many messages have come out so far. They are checked once the load is at rest."""
        with self.turn:
            for outlet, reader in self._readers.items():
                messages = [(outlet, each.key(), each.value()) for each in reader.fetch(0)]
                (self._notifications if outlet == "incidents" else self._unchecked).extend(messages)
                self._read += len(messages)
            return self._read

    def check_outputs(self):
        self.outputs_read()
        while self._unchecked:
            self.audit.see(*self._unchecked.pop())

    def notifications(self):
        self.outputs_read()
        return [json.loads(value) for *_, value in self._notifications]

    def windows(self):
        texts = [file.read_text() for file in self.folder.glob("replica-*/windows.txt")]
        return [tuple(map(int, line.split())) for text in texts for line in text.splitlines()]

    def judged_until(self):
        return max((end for _, end, _ in self.windows()), default=0)

    def settle(self):
        """With the load at rest: all replicas recover, nothing is lost, and totals are exact."""
        for replica in self.replicas:
            self.wait(lambda r=replica: r.answers("/readyz"), "a replica to be ready again")
        self.wait(self._is_committed, "the offsets to be committed")
        self.wait(lambda: self.check_outputs() or not self.audit.missing(), "every event's output")
        self.wait(self._is_folded, "the leader to fold the journal")
        self.audit.check_totals(self.any_replica().get("/v1/stats"), self.totals_lost)
        self.totals_lost = False

    def catches_up(self):
        """The replicas must deal with all that has come, and some of it must be new."""
        sent = len(self.audit.events)
        self.wait(lambda: len(self.audit.events) > sent + 50, "more traffic")
        with self.load.paused():
            self.settle()

    def _is_committed(self):
        return committed(self.kafka.address, self.group, self.topic) == self.load.ends

    def _is_folded(self):
        with self.redis.client() as client:
            return client.llen(self.key("log:journal")) == 0
