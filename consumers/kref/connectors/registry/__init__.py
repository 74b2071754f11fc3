"""The Schema Registry, and messages that were written with its schemas."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings

Deserialise = Callable[[Sequence[PartitionBatch]], list[PartitionBatch]]


@contextmanager
def deserialising(settings: Settings) -> Iterator[Deserialise]:
    """A function that turns messages in the registry's wire format into JSON, if there is one."""
    if not settings.registry:
        yield list
        return
    from kref.connectors.registry.deserialiser import Deserialiser  # Its libraries load slowly.

    with closing(Deserialiser(settings)) as deserialiser:
        yield deserialiser.read
