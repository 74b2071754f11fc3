"""Records as they were sent, for people to read."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Raw

from kref.formats import Decoder
from kref.formats.json_text import parse
from kref.formats.parser import Parser
from kref.records.paths import Paths
from kref.records.policy import FieldPolicy
from kref.schemas.frame import Frame
from kref.schemas.record import LINE
from kref.schemas.settings import Settings

LARGEST = 64 << 10
"""In bytes. A larger record is given as null."""
_exactly = msgspec.json.Decoder(float_hook=Raw).decode
_members = msgspec.json.Decoder(dict[str, Raw]).decode


class Originals:
    """Reads events again, out of their envelopes and under the field policy."""

    def __init__(self, settings: Settings, frame: Frame | None) -> None:
        self._parser = Parser(settings, Paths([]))
        self._parser.use(frame)
        self._policy = FieldPolicy(settings)
        reading_all = settings.model_copy(update={"ignore": ()})
        self._decoder = None if settings.field else Decoder(reading_all)

    def __call__(self, events: Sequence[bytes | None]) -> list[Raw]:
        """Plain messages are checked all at once, and only the keys that need it are visited."""
        texts = [event or b"{}" for event in events]
        longest = max(map(len, texts), default=0)
        plain = self._decoder and longest <= LARGEST and self._decoder.decode(texts, None)
        if not plain or (paths := plain.to_redact(self._policy)) is None:
            return list(map(self._redacted, self._documents(texts)))
        keys = {key for path in paths for key in accumulate(path.split("."), "{}.{}".format)}
        return [self._with_redacted(text, keys) for text in texts]

    def _documents(self, texts: list[bytes]) -> list[Any]:
        """Each one's first event, or None."""
        parsed = self._parser.parse(texts)
        if parsed.several and len(texts) > 1:
            return [self._documents([text])[0] for text in texts]
        found = dict(zip(parsed.rows.tolist(), parsed.documents, strict=True))
        return list(map(found.get, range(len(texts))))

    def _with_redacted(self, text: bytes, keys: set[str]) -> Raw:
        try:  # Of a key that comes twice, only the last value has been checked.
            text = msgspec.json.encode(_exactly(text))
        except ValueError:  # It has NaN, which is no JSON.
            return self._redacted(parse(text))
        if not keys:
            return Raw(text)
        record = _members(text)
        doubtful = {key: msgspec.json.decode(record[key]) for key in keys & record.keys()}
        shown = self._policy.document(doubtful)
        stays = (key for key in record if key in shown or key not in doubtful)
        return Raw(msgspec.json.encode({key: shown.get(key, record[key]) for key in stays}))

    def _redacted(self, document: Any) -> Raw:
        """A struct does not tell a null from a field that is left out, and so shows neither."""
        if document is None:
            return Raw(b"null")
        record = msgspec.to_builtins(document)
        record.pop(LINE, None)
        if len(msgspec.json.encode(record)) > LARGEST:
            return Raw(b"null")
        return Raw(msgspec.json.encode(self._policy.record(record)))
