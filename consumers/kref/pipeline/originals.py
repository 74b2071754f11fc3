"""Records as they were sent, for people to read."""

import msgspec
from msgspec import Raw

from kref.formats.events import Events
from kref.formats.unwrap import Unwrapper
from kref.records.policy import FieldPolicy
from kref.schemas.frame import Frame
from kref.schemas.record import LINE
from kref.schemas.settings import Settings

LARGEST = 64 << 10
"""In bytes. A larger record is given as null."""


class Originals:
    """Reads an event again, out of its envelope and under the field policy."""

    def __init__(self, settings: Settings, frame: Frame) -> None:
        self._events = Events(settings, frame, Unwrapper(settings))
        self._policy = FieldPolicy(settings)

    def __call__(self, event: bytes | None) -> Raw:
        [(text, record, _), *_] = self._events.read(event or b"{}")
        if record is None or len(text) > LARGEST:
            return Raw(b"null")
        record.pop(LINE, None)
        return Raw(msgspec.json.encode(self._policy.record(record)))
