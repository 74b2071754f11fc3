"""Apache Kafka and Redis on loopback, and the programs that are measured between two topics."""

import atexit
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.speed import peers, workloads
from tests.support.kafka import Broker
from tests.support.servers import ROOT, RedisServer, wait_for
from tests.support.service import Replica
from tests.support.topics import create_topic, delete_topic

PARTITIONS = 4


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
        install = [folder / "bin" / "pip", "install", "--quiet", "quixstreams==3.28.1"]
        subprocess.run(install, check=True)
        (folder / "ready").touch()
    return folder / "bin" / "python"


def cpu_seconds(process):
    return sum(sum(p.cpu_times()[:2]) for p in (process, *process.children(recursive=True)))


@cache
def broker():
    """One for all measurements, so that its compiler has warmed up."""
    stack = ExitStack()
    atexit.register(stack.close)
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    threads = {"num.network.threads": 3, "num.io.threads": 8, "file.delete.delay.ms": 0}
    return stack.enter_context(Broker(folder, config=threads, quick=False))


class Rig(ExitStack):
    """One input topic. A rig serves one measurement, so none pays for another's data."""

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.brokers = broker().address
        self.redis = self.enter_context(RedisServer(self.folder / "redis"))
        self.topic = create_topic(self.brokers, PARTITIONS)
        self.output = create_topic(self.brokers, PARTITIONS, f"{self.topic}.points")
        for name in self.topic, self.output:
            self.callback(delete_topic, self.brokers, name)
        config = {"bootstrap.servers": self.brokers, "log_level": 0}
        self.producer = Producer({**config, "partitioner": "murmur2_random"})
        self._ends = Consumer({**config, "group.id": "unused"})
        self.callback(self._ends.close)
        return self

    def fill(self, messages, count, rate=None):
        """Write the input beforehand, so that writing it takes no core from what is measured.

        With `rate`, the messages are stamped as if that many had come each second until now.
        """
        now = time.time()
        for number, message in enumerate(workloads.repeated(messages, count)):
            stamp = round(1000 * (now - (count - number) / rate)) if rate else 0
            self.producer.produce(self.topic, message, b"%d" % (number % 1000), timestamp=stamp)
            if number % 50_000 == 0:
                self.producer.flush()
        self.producer.flush()

    def kref(self, *options):
        where = ["--brokers", self.brokers, "--topic", self.topic, "--redis", self.redis.url]
        return Replica(self.folder / "kref", *where, *options)

    @contextmanager
    def peer(self, name):
        python = quix_python() if name == "quix" else sys.executable
        command = [python, "-P", peers.__file__, name, self.brokers, self.topic]
        with subprocess.Popen(command, cwd=self.folder) as process:
            try:
                yield process
            finally:
                process.kill()

    def points(self):
        partitions = (TopicPartition(self.output, number) for number in range(PARTITIONS))
        return sum(self._ends.get_watermark_offsets(p, timeout=30)[1] for p in partitions)

    def reading(self, process, at_least):
        """Wait until the output holds this many points."""
        points = wait_for(lambda: (found := self.points()) >= at_least and found, timeout=600)
        return Reading(points, cpu_seconds(psutil.Process(process.pid)), time.monotonic())

    def stretch(self, process, count):
        """From a quarter of the input to its end, which leaves every program's start-up out."""
        first, last = self.reading(process, count // 4), self.reading(process, count)
        return Reading(*(after - before for before, after in zip(first, last, strict=True)))
