"""The fast client: confluent-kafka, on librdkafka."""

from kref.connectors.kafka.client import Header, Isolation
from kref.connectors.kafka.confluent.admin import ConfluentAdmin
from kref.connectors.kafka.confluent.config import Config
from kref.connectors.kafka.confluent.consumer import ConfluentConsumer
from kref.connectors.kafka.confluent.producer import ConfluentProducer
from kref.connectors.kafka.parts import WithHeaders
from kref.schemas.settings.kafka import KafkaSettings


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def admin(self) -> ConfluentAdmin:
        return ConfluentAdmin(Config(self._settings))

    def consumer(
        self,
        group: str | None,
        values: WithHeaders | None = None,
        isolation: Isolation = "read_committed",
    ) -> ConfluentConsumer:
        return ConfluentConsumer(Config(self._settings), group, values, isolation)

    def producer(
        self,
        size_limit: int,
        header: Header | None,
        receipts: bool,
        transactional_id: str | None = None,
    ) -> ConfluentProducer:
        return ConfluentProducer(
            Config(self._settings), size_limit, header, receipts, transactional_id
        )
