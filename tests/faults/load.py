"""Seeded traffic, and an account of what must come of it."""

import contextlib
import random
import threading
from collections import Counter

from confluent_kafka import Producer

from tests.support.topics import PATIENCE, partition_count

TICK_SECONDS = 0.05


class Load:
    """Each message's key is its serial number, which its point or reject must carry too."""

    def __init__(self, brokers, topic, seed):
        self.brokers, self.topic = brokers, topic
        self.places = {}
        """By key, for all but tombstones: its outlet, and the end of its id."""
        self.totals = Counter()
        """By outcome, and by zone."""
        self.ends = {}
        """By partition: the offset after its last message."""
        self.sent = 0
        self._draw = random.Random(seed)
        self._turn = threading.Lock()
        self._errors = []
        self._producer = None

    @contextlib.contextmanager
    def flowing(self, count):
        """Send at least `count` messages: ever more slowly while the block runs, then the rest."""
        goal, done = self.sent + count, threading.Event()

        def flow():
            while not done.wait(TICK_SECONDS):
                self.send(max(3, (goal - self.sent) // 100))

        thread = threading.Thread(target=flow)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        self.send(goal - self.sent)

    @contextlib.contextmanager
    def paused(self):
        """For changes to the broker or the topic, after which the load connects afresh."""
        with self._turn:
            self._producer = None
            yield

    def send(self, count):
        with self._turn:
            if self._producer is None:
                # With idempotence, what was acknowledged is exactly what the topic holds.
                config = {"bootstrap.servers": self.brokers, "enable.idempotence": True}
                config |= {"reconnect.backoff.max.ms": 500, "log_level": 0}
                self._producer = Producer(config, on_delivery=self._note)
                self._partitions = partition_count(self.brokers, self.topic)
            for _ in range(count):
                self.sent += 1
                where = self.sent % self._partitions
                self._producer.produce(self.topic, self._next_value(), b"%d" % self.sent, where)
                if self.sent % 10_000 == 0:
                    self._producer.flush(PATIENCE)
            assert self._producer.flush(PATIENCE) == 0 and not self._errors, self._errors[:1]

    def _next_value(self):
        draw = self._draw
        if (luck := draw.random()) < 0.005:
            self.totals["tombstones"] += 1
            return None
        if luck < 0.015:
            self.totals["rejected"] += 1
            return draw.choice([b'{"ms":', b"\xff\xfe\xfd", b"[1,2]"])
        zone = draw.choices("abc", [6, 3, 1])[0]
        self.totals.update(["projected", zone])
        ms, kb = draw.triangular(20, 80), draw.gauss(4, 0.8)
        return f'{{"ms":{ms:.2f},"kb":{kb:.2f},"zone":"{zone}"}}'.encode()

    def _note(self, error, message):
        if error:
            self._errors.append(error)
            return
        self.ends[message.partition()] = message.offset() + 1
        if (value := message.value()) is not None:
            outlet = "points" if value.endswith(b"}") else "rejects"
            self.places[message.key()] = outlet, f":{message.partition()}:{message.offset()}"
