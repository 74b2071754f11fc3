"""A broker and a Redis on loopback, and the programs that are measured between two topics."""

import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.speed import peers, workloads
from tests.support.front import Front
from tests.support.servers import ROOT, NoidaBroker, RedisServer, wait_for
from tests.support.service import Replica
from tests.support.topics import create_topic

PARTITIONS = 4
BACKLOG = 40_000
KEPT = 5000


class Reading(NamedTuple):
    """A program, with all its processes, at one moment."""

    points: int
    cpu: float
    wall: float


@cache
def quix_python():
    """Quix Streams pins an older confluent-kafka than kref's."""
    folder = ROOT / ".tools" / "quix"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [folder / "bin" / "pip", "install", "--quiet", "quixstreams==3.28.1", "river"]
        subprocess.run(install, check=True)
        (folder / "ready").touch()
    return folder / "bin" / "python"


def cpu_seconds(process):
    return sum(sum(p.cpu_times()[:2]) for p in (process, *process.children(recursive=True)))


def run_front(port, address):
    """Bare, the broker answers empty fetches at once, and every client spins. Kafka waits."""
    address.put(Front(port).address)
    threading.Event().wait()


class Rig(ExitStack):
    """One input topic. A rig serves one measurement, so none pays for another's data."""

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        broker = self.enter_context(NoidaBroker(self.folder / "broker"))
        spawn = multiprocessing.get_context("spawn")
        address = spawn.SimpleQueue()
        front = spawn.Process(target=run_front, args=[broker.port, address])
        front.start()
        self.callback(front.kill)
        self.brokers = address.get()
        self.redis = self.enter_context(RedisServer(self.folder / "redis"))
        self.topic = create_topic(self.brokers, PARTITIONS)
        self.output = create_topic(self.brokers, PARTITIONS, f"{self.topic}.points")
        config = {"bootstrap.servers": self.brokers, "log_level": 0}
        self.producer = Producer({**config, "partitioner": "murmur2_random"})
        self._admin = AdminClient(config)
        self._over = threading.Event()
        self._sent = 0
        self._ends = Consumer({**config, "group.id": "unused"})
        self.callback(self._ends.close)
        return self

    def fill(self, messages, count):
        """Keep a backlog in the input, from the background, until `count` have been sent."""
        source = enumerate(workloads.repeated(messages, count))

        def top_up():
            room = max(BACKLOG - self._sent + self.points(), 0)
            for number, message in itertools.islice(source, room):
                self.producer.produce(self.topic, message, b"%d" % (number % 1000))
                self._sent += 1
            self.producer.flush()
            self.trim()

        def keep_up():
            while not self._over.wait(0.05):
                top_up()

        top_up()
        feeder = threading.Thread(target=keep_up)
        feeder.start()
        self.callback(feeder.join)
        self.callback(self._over.set)

    def trim(self):
        """Delete what is dealt with: this broker slows to a halt as its topics grow.

        Points are keyed as their records were, so the output's ends show how far the input is read.
        """
        done = [
            TopicPartition(topic, number, end - KEPT)
            for number, end in enumerate(self._output_ends())
            for topic in (self.topic, self.output)
            if end > KEPT
        ]
        for deleted in self._admin.delete_records(done).values() if done else ():
            deleted.result(30)

    def kref(self, *options):
        where = ["--brokers", self.brokers, "--topic", self.topic, "--redis", self.redis.url]
        return Replica(self.folder / "kref", *where, *options)

    @contextmanager
    def peer(self, name):
        python = quix_python() if name.startswith("quix") else sys.executable
        command = [python, "-P", peers.__file__, name, self.brokers, self.topic]
        with subprocess.Popen(command, cwd=self.folder) as process:
            try:
                yield process
            finally:
                process.kill()

    def points(self):
        return sum(self._output_ends())

    def _output_ends(self):
        partitions = (TopicPartition(self.output, number) for number in range(PARTITIONS))
        return [self._ends.get_watermark_offsets(p, timeout=30)[1] for p in partitions]

    def reading(self, process, at_least):
        """Wait until the output holds this many points."""
        points = wait_for(lambda: (found := self.points()) >= at_least and found, timeout=120)
        return Reading(points, cpu_seconds(psutil.Process(process.pid)), time.monotonic())

    def stretch(self, process, count):
        """From a quarter of the input to its end, which leaves every program's start-up out."""
        first, last = self.reading(process, count // 4), self.reading(process, count)
        return Reading(*(after - before for before, after in zip(first, last, strict=True)))
