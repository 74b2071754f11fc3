"""A file's lines of text or OTLP as messages, and any file's messages as single events."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec

from kref.formats import otlp
from kref.formats.json_text import Refused
from kref.formats.parser import Parser
from kref.formats.tables.headed import HeadedTable
from kref.formats.text import LONGEST, Entries, Text
from kref.records.paths import Paths
from kref.records.tabular import Rows
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings

_LIST = re.compile(rb'\[(?:\s*+(?:"?\{|\[\s*+[{"\d])|(?<![,\[]\[)\])')
_STEP, _ENOUGH = 64, 4000


def read_text(text: Text) -> Iterator[Entries]:
    """A message for each line that is not blank."""
    number = 0
    for lines in text.lines():
        entries = Entries([], {})
        for line in lines:
            number += 1
            if bare := line.lstrip("\ufeff").strip():
                try:
                    entries.values.append(bare.encode())
                except UnicodeError:
                    entries.reject(text.original(line), text.undecodable(number))
        yield entries


def read_headed(text: Text) -> Iterator[Entries]:
    """A record for each row under a `#fields` line."""
    table, number = HeadedTable(), 0
    for lines in text.lines():
        entries = Entries([], {})
        for line in lines:
            number += 1
            try:
                if (row := table.read(line.lstrip("\ufeff"))) is not None:
                    entries.values.append(msgspec.json.encode(row))
            except Refused as refusal:
                entries.reject(text.original(line), f"line {number:,}: {refusal}")
            except UnicodeError:
                entries.reject(text.original(line), text.undecodable(number))
        yield entries


def is_otlp(head: bytes) -> bool:
    """One message, or messages that each follow their length, as the collector's files have."""
    return otlp.is_protobuf(head) or (head.startswith(b"\0") and otlp.is_protobuf(head[4:]))


def read_otlp(name: str, head: bytes, rest: Iterator[bytes]) -> Iterator[Entries]:
    """The messages of a file that `is_otlp`."""
    pending, delimited = bytearray(), head.startswith(b"\0")
    for block in chain([head], rest):
        pending += block
        while delimited and len(pending) >= (end := 4 + int.from_bytes(pending[:4])):
            yield Entries([bytes(pending[4:end])], {})
            del pending[:end]
        if len(pending) > LONGEST:
            raise KrefError(
                f"{name}: expected OTLP messages of at most {LONGEST // 2**20} MiB, got a longer "
                "one. Put each after its length in four bytes, as the collector does."
            )
    if pending:
        cut = {0: "the file ends before this message does"}
        yield Entries([bytes(pending)], cut if delimited else {})


def single_events(
    blocks: Iterable[Entries], settings: Settings, frame: Frame | None
) -> Iterator[Entries]:
    """Each message of several events as so many messages, so that ids count events."""
    parser = None
    for entries in blocks:
        if isinstance(entries.values, Rows) or not _may_be_several(b"".join(entries.values)):
            yield entries
            continue
        if parser is None:
            parser = Parser(settings.model_copy(update={"registry": None}), Paths([]))
            parser.use(frame)
        # A few at a time, as each may grow to many times its size.
        single, count = Entries([], {}), len(entries.values)
        for start in range(0, count, _STEP):
            _split(parser, entries, range(start, min(start + _STEP, count)), single)
            if len(single.values) >= _ENOUGH or start + _STEP >= count:
                yield single
                single = Entries([], {})


def _may_be_several(data: bytes) -> bool:
    """A list of records, base64 that may hold one, or OTLP's Protobuf."""
    if b"\x12" in data or (b"[" in data and _LIST.search(data)):
        return True
    # One byte is found ten times as fast as a word.
    return (b"H" in data and b'"H4sI' in data) or (b"J" in data and b'"eyJ' in data)


def _split(parser: Parser, entries: Entries, some: range, single: Entries) -> None:
    values, faults = entries
    chosen = [at for at in some if at not in faults and _may_be_several(values[at])]
    messages = [values[at] for at in chosen]
    parsed = parser.parse(messages)
    several: dict[int, list[tuple[bytes, str | None]]] = {}
    position = 0
    for number, at in enumerate(chosen):
        if (events := parsed.several.get(number)) is not None:
            several[at] = [(e, parsed.rejects.get(position + n)) for n, e in enumerate(events)]
        position += len(events) if events else 1
    if not several and not faults:
        single.values.extend(values[some.start : some.stop])
        return
    for at in some:
        for value, fault in several.get(at, [(values[at], faults.get(at))]):
            if fault:
                single.reject(value, fault)
            else:
                single.values.append(value)
