"""The Schema Registry, and messages that were written with its schemas."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings

Deserialise = Callable[[PartitionBatch], PartitionBatch]


@contextmanager
def deserialising(settings: Settings) -> Iterator[Deserialise]:
    """A function that turns messages in the registry's wire format into JSON, if there is one."""
    if not settings.registry:
        yield lambda part: part
        return
    from kref.connectors.registry.deserialiser import Deserialiser  # Its libraries load slowly.

    with closing(Deserialiser(settings)) as deserialiser:
        yield deserialiser.read
