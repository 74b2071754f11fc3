"""A way into the input topic for records that arrive by HTTP."""

import contextlib
import threading
import uuid
from collections.abc import Sequence

from kref.connectors.kafka.client import Producer, Receipt
from kref.connectors.kafka.errors import unavailable
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.topics import FRAMING, find_inputs, is_compacted, size_limit
from kref.records.messages import Disconnected
from kref.schemas.errors import KrefError, Unavailable
from kref.schemas.settings.kafka import KafkaSettings


class Publisher:
    """Writes to the first input topic, from any thread. It connects when it needs to."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._client = choose_client(settings)
        self._turn = threading.Lock()
        self._producer: Producer | None = None
        self._largest, self._compacted = 0, False

    def publish(self, values: Sequence[bytes]) -> list[Receipt]:
        """Return once all are acknowledged. After `Unavailable`, some may have been written."""
        topic = self._settings.topic[0]
        if not self._turn.acquire(timeout=self._settings.broker_timeout):
            raise unavailable(self._settings, f"write to {topic}", "earlier writes are waiting")
        try:
            producer = self._producer or self._connect(topic)
            for number, value in enumerate(values, 1):
                if len(value) > self._largest:
                    raise KrefError(
                        f"Record {number} has {len(value):,} bytes, and {topic} takes at most "
                        f"{self._largest:,}. Nothing was written. Send it smaller, or raise the "
                        "topic's max.message.bytes."
                    )
            # A compacted topic takes nothing without a key, and keeps each key's last message.
            keys = [uuid.uuid4().hex.encode() for _ in values] if self._compacted else None
            producer.send(topic, values, keys)
            return _acknowledged(producer)
        except Disconnected:
            self.close()
            raise
        finally:
            self._turn.release()

    def _connect(self, topic: str) -> Producer:
        with contextlib.closing(self._client.admin()) as admin:
            find_inputs(admin, self._settings)
            config = admin.config(topic)
        limit, self._compacted = size_limit([config]), is_compacted(config)
        self._largest = limit - FRAMING
        self._producer = self._client.producer(limit, None, receipts=True)
        return self._producer

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()


def _acknowledged(producer: Producer) -> list[Receipt]:
    """A quota only delays the messages, and a client that was refused would send them again."""
    while True:
        try:
            return producer.flush()
        except Unavailable as error:
            if isinstance(error, Disconnected):
                raise
