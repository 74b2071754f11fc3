"""Which Kafka client library the settings choose."""

import importlib.util

from kref.connectors.kafka.client import Client
from kref.schemas.errors import SettingsError
from kref.schemas.settings.kafka import KafkaSettings


def client_name(settings: KafkaSettings) -> str:
    """The library that these settings choose."""
    installed = importlib.util.find_spec("confluent_kafka") is not None
    if settings.kafka_client == "auto":
        return "confluent-kafka" if installed else "kafka-python"
    if settings.kafka_client == "confluent-kafka" and not installed:
        raise SettingsError(
            "--kafka-client asks for confluent-kafka, which is not installed. "
            "Install kref with its `fast` extra, or choose kafka-python."
        )
    return settings.kafka_client


def choose_client(settings: KafkaSettings) -> Client:
    if client_name(settings) == "confluent-kafka":
        from kref.connectors.kafka.confluent import ConfluentClient

        return ConfluentClient(settings)
    from kref.connectors.kafka.standard import StandardClient

    return StandardClient(settings)
