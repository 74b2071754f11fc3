"""The incidents topic. It is apart from the other outputs, so that they go on without it."""

from collections.abc import Sequence
from contextlib import closing

import msgspec

from kref.connectors.kafka.client import Producer
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.ownership import STORE_HEADER, last_writer
from kref.connectors.kafka.topics import USUAL_SIZE_LIMIT, create_outputs
from kref.schemas.errors import KrefError
from kref.schemas.settings.kafka import KafkaSettings
from kref.schemas.stored.incidents import OutboxEntry


class IncidentsTopic:
    """Every incident's notifications, paged or not, keyed by its id so that they stay in order."""

    def __init__(self, settings: KafkaSettings, store_id: str) -> None:
        self._settings, self._topic = settings, settings.incidents_topic
        self._client, self._header = choose_client(settings), (STORE_HEADER, store_id.encode())
        self._producer: Producer | None = None
        self._prepared = False

    def send(self, entry: OutboxEntry) -> None:
        if (id := entry.notification.id) is None:
            return
        self._prepare()
        self._producer = self._producer or self._client.producer(
            USUAL_SIZE_LIMIT, self._header, receipts=False
        )
        self._producer.send(self._topic, [msgspec.json.encode(entry.notification)], [b"%d" % id])
        self._producer.flush()

    def remind(self, firing: Sequence[OutboxEntry]) -> None:
        """So the topic is there for its readers before the first incident."""
        self._prepare()

    def close(self) -> None:
        producer, self._producer, self._prepared = self._producer, None, False
        if producer:
            producer.close()

    def _prepare(self) -> None:
        if self._prepared:
            return
        settings = self._settings
        with closing(self._client.admin()) as admin:
            create_outputs(admin, settings, self._topic)
            last = last_writer(self._client, admin, settings, self._topic)
        if self._topic in settings.topic or (last and not last[1] and not settings.take_over):
            raise KrefError(
                f"{self._topic} holds another program's messages, so kref does not write incidents "
                "there. Choose another --output-prefix."
            )
        self._prepared = True
