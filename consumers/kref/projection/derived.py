"""A sample with the fields that workers derive, which its earliest records were sampled without."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from kref.projection.counters import with_rates
from kref.records.spellings import respelt
from kref.records.templates import with_templates
from kref.schemas.counters import Counters
from kref.schemas.record import Record


class Derivation(Protocol):
    """A frame, or the choice of fields for one."""

    @property
    def templates(self) -> Mapping[str, list[str]]: ...

    @property
    def categories(self) -> Mapping[str, list[str]]: ...

    @property
    def counters(self) -> Counters: ...


def with_derived(records: Sequence[Record], how: Derivation) -> list[Record]:
    """The records are in stream order."""
    derived = with_templates(with_rates(records, how.counters), how.templates)
    return list(respelt(derived, how.categories))
