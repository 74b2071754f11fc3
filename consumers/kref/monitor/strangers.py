"""Records with none of the frame's fields: a stream that was renamed, or only heartbeats?"""

from collections.abc import Iterable

from msgspec import Struct, field

from kref.projection.fields import choose_fields
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.settings import FieldSettings

FEWEST = 50
"""Fewer strangers than this are no reason to give up the sample."""
_REMEMBERED = 100


class Strangers(Struct):
    """Remembers fields that offered nothing to map, so that they are not tried again and again."""

    useless: set[str] = field(default_factory=set)

    def among(self, records: Iterable[Record], frame: Frame) -> list[Record]:
        """The strangers that have a field which has not been tried."""
        known = frame.kinds.keys()
        return [r for r in records if known.isdisjoint(r) and not self.useless.issuperset(r)]

    def worth_a_frame(self, strangers: list[Record], settings: FieldSettings) -> bool:
        if choose_fields(strangers, settings).kinds:
            return True
        tried = {path for record in strangers for path in record}
        self.useless = set([*sorted(self.useless), *sorted(tried)][:_REMEMBERED])
        return False
