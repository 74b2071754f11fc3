"""How far each partition of the input has been read."""

from kref.schemas.stored import Stored


class Offsets(Stored, kw_only=True):
    """One partition's progress. The store keeps it, and so does the consumer group's commit."""

    position: int
    """The next offset to read."""
    counted: int
    """Every offset below this is in the totals. It is ahead of `position` after a rewind."""
    epoch: int | None
    """No message below `counted` was written under a later leader epoch than this."""
    topic_id: str | None
    """It differs once a topic is deleted and made again. None where the brokers do not say."""
    generation: int
    """How often the partition has given offsets that were already counted to other messages."""
    suffix: str
    """What follows the topic's name in the ids of this generation."""
    group: str | None
    """The consumer group that `position` is of."""
