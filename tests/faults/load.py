"""Sends the traffic as its time comes, and keeps an account of what was sent."""

import contextlib
import threading
import time
import zlib
from functools import partial

from confluent_kafka import Producer

from tests.faults.traffic import TICK
from tests.support.topics import PATIENCE, partition_count

_GRACE = 2000
"""kref waits this long for a record, so one that the brokers take later may be in no window."""


def now():
    return round(time.time() * 1000)


class Load:
    """It tells the `audit` of each message once the brokers have it."""

    def __init__(self, brokers, topic, audit):
        self.ends = {}
        """By partition: the offset after its last message."""
        self._brokers, self._topic, self._audit = brokers, topic, audit
        self._turn, self._done = threading.RLock(), threading.Event()
        self._errors, self._producer, self._thread = [], None, None

    def start(self, traffic):
        self._due = traffic.began
        self._thread = threading.Thread(target=self._flow, args=[traffic], daemon=True)
        self._thread.start()

    @contextlib.contextmanager
    def paused(self):
        """All is delivered first. What falls due meanwhile is left out, and it connects afresh."""
        with self._turn:
            assert self._thread.is_alive(), "the load has failed"
            assert not (self._producer and self._producer.flush(PATIENCE)), "the load is stuck"
            assert not self._errors, self._errors[:1]
            self._producer = None
            yield
            self._due = now() // TICK * TICK

    def stop(self):
        self._done.set()

    def close(self):
        self.stop()
        if self._thread:
            self._thread.join()

    def _flow(self, traffic):
        while not self._done.wait(TICK / 1000):
            with self._turn:
                if self._producer is None:
                    self._connect()
                while self._due <= now() and not self._done.is_set():
                    for message in traffic.tick(self._due):
                        where = zlib.crc32(message.key) % self._partitions
                        note = partial(self._note, message, self._due)
                        self._producer.produce(self._topic, message.value, message.key, where, note)
                    self._due += TICK
                self._producer.poll(0)

    def _connect(self):
        # With idempotence, what was acknowledged is exactly what the topic holds.
        config = {"bootstrap.servers": self._brokers, "enable.idempotence": True}
        self._producer = Producer(config | {"reconnect.backoff.max.ms": 500, "log_level": 0})
        self._partitions = partition_count(self._brokers, self._topic)

    def _note(self, message, due, error, receipt):
        if error:
            self._errors.append(error)
            return
        self.ends[receipt.partition()] = receipt.offset() + 1
        self._audit.sent(message, receipt.partition(), receipt.offset(), now() - due > _GRACE)
