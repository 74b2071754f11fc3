"""The standard client: kafka-python."""

from kref.connectors.kafka.client import Header, Isolation
from kref.connectors.kafka.parts import WithHeaders
from kref.connectors.kafka.standard.admin import StandardAdmin
from kref.connectors.kafka.standard.config import Config
from kref.connectors.kafka.standard.consumer import StandardConsumer
from kref.connectors.kafka.standard.producer import StandardProducer
from kref.schemas.settings.kafka import KafkaSettings


class StandardClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._config = Config(settings)

    def admin(self) -> StandardAdmin:
        return StandardAdmin(self._config)

    def consumer(
        self,
        group: str | None,
        values: WithHeaders | None = None,
        isolation: Isolation = "read_committed",
    ) -> StandardConsumer:
        return StandardConsumer(self._config, group, values, isolation)

    def producer(
        self,
        size_limit: int,
        header: Header | None,
        receipts: bool,
        transactional_id: str | None = None,
    ) -> StandardProducer:
        return StandardProducer(self._config, size_limit, header, receipts, transactional_id)
