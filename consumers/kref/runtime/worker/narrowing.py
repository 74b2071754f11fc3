"""Keeps the values that `--field` rules out from being stored in the sample."""

import heapq

from msgspec.structs import replace

from kref.records.paths import Paths
from kref.schemas.record import Record
from kref.schemas.settings import FieldSettings
from kref.schemas.summary import Sampled

_OTHER_NAMES = 50


def narrowed(sample: list[Sampled], settings: FieldSettings) -> list[Sampled]:
    """The shortest other names stay, without their values, to mend a misspelling by."""
    if not settings.field:
        return sample
    chosen = Paths([*settings.field, *filter(None, [settings.label])])
    paths = {path for sampled in sample for path in sampled.record}
    wanted = {path for path in paths if path in chosen}
    named = wanted.union(heapq.nsmallest(_OTHER_NAMES, paths - wanted, key=lambda p: (len(p), p)))

    def narrow(record: Record) -> Record:
        return {p: value if p in wanted else True for p, value in record.items() if p in named}

    return [replace(sampled, record=narrow(sampled.record)) for sampled in sample]
