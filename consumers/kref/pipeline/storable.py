"""Messages as the inbox may hold them, until a worker reads them."""

from collections.abc import Mapping, Sequence

import msgspec

from kref.formats.events import Events
from kref.formats.text import Entries
from kref.formats.unwrap import Unwrapper
from kref.records.policy import FieldPolicy
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings


def storable(
    values: Sequence[bytes], faults: Mapping[int, str], settings: Settings, frame: Frame | None
) -> Entries:
    """Each message's events alone, under the field policy. Of a reject, only the reason is left."""
    events, shown = Events(settings, frame, Unwrapper(settings)), FieldPolicy(settings).document
    stored = Entries([], {})
    for at, value in enumerate(values):
        found = events.read(value)
        if fault := faults.get(at) or (len(found) == 1 and found[0].fault):
            stored.reject(b"", fault)
            continue
        # An event that is no record is rejected in its turn, so the others keep their ids.
        records = ["{" if event.record is None else shown(event.record) for event in found]
        records = [] if records == ["{"] else records  # A tombstone.
        stored.values.append(msgspec.json.encode(records[0] if len(records) == 1 else records))
    return stored
