"""How Kafka is reached."""

from kref.schemas.settings.group import Group


class KafkaSettings(Group):
    """Brokers, topics and security."""

    brokers: str | None = None
    """Kafka brokers, as HOST:PORT with commas between. Without them, records arrive by HTTP."""
    topic: tuple[str, ...] = ()
    """The topics to read."""
    output_prefix: str | None = None
    """Write to PREFIX.points, .anomalies and .rejects. By default it is the first topic."""
