"""From a message in any format and envelope to its record as JSON."""

from codecs import BOM_UTF8

from kref.formats.envelopes import Envelopes
from kref.formats.json_text import Refused, check_values
from kref.formats.wire import unframed
from kref.schemas.settings import Settings


class Unwrapper:
    """Applies the limits on size, then takes off the wire format and the envelope."""

    def __init__(self, settings: Settings) -> None:
        self._most_bytes = settings.max_message_bytes
        self._most_values = settings.max_record_values
        self._envelopes = Envelopes() if settings.envelope == "auto" else None

    def may_be_too_big(self, length: int) -> bool:
        """Whether a bare message of this many bytes might be past a limit."""
        return length > min(self._most_bytes, self._most_values)

    def unwrap(self, value: bytes) -> bytes | None:
        """The JSON of a message that is one record, which is `value` itself if that is bare."""
        text = self.unframe(value)
        check_values(text, self._most_values)
        record = self.open(text)
        if record and record is not text:  # It may have been hidden in a string.
            check_values(record, self._most_values)
        return record

    def open(self, text: bytes) -> bytes | None:
        """What an envelope holds, or else `text` itself. None for a tombstone."""
        return self._envelopes.open(text) if self._envelopes else text

    def unframe(self, value: bytes) -> bytes:
        """Without the wire format or a byte-order mark."""
        if len(value) > self._most_bytes:
            raise Refused(
                f"expected a message of at most {self._most_bytes:,} bytes, got {len(value):,}; "
                "send smaller messages or raise --max-message-bytes"
            )
        return unframed(value).removeprefix(BOM_UTF8) if value[:1] != b"{" else value
