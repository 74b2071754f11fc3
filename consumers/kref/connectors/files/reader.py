"""Opening a file, telling its format from its content, and numbering its records."""

import gzip
import io
import os
import re
import select
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self, cast

import chardet

from kref.formats import files
from kref.formats.json_records import read_document, read_lines
from kref.formats.json_text import is_whole
from kref.formats.tables.detect import is_table
from kref.formats.tables.headed import has_fields_header, without_title
from kref.formats.tables.table import read_table
from kref.formats.text import Entries, Text
from kref.records.messages import PartitionBatch
from kref.records.strays import are_records
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings

BLOCK = 2**18
PAUSE_SECONDS = 0.3
"""A pipe that is quiet for this long has shown all of its start that there is to study."""

JSON_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
"""JSON is Unicode by its standard, so a stray byte spoils its line and not every accent."""
TABLE_ENCODINGS = [*JSON_ENCODINGS, "cp1252"]

_ARRAY = re.compile(r"\s*\[\s*(\[\s*\{|\"?\{|\]\s*\Z|\Z)")
_INDENTED = re.compile(r'\s*\{[ \t]*[\r\n]\s*"|\s*\{[^\r\n]*[,\[{] *(?:\r\n?+|\n)\s+["{]')
_OBJECT = re.compile(r'[\s\x1e]*(\{\s*["}]|\[[\[\d.,\s]*+("?\{|(?<=\[)\]\s*$)|"[\["\\]*\{\s*\\)')


def read_parts(path: Path | str, settings: Settings) -> Iterator[PartitionBatch]:
    """The records of a file, or of standard input for `-`, as messages numbered from 1."""
    with Reader(path, settings) as reader:
        yield from reader.parts()


class Reader:
    """One pass over a file, in bounded memory. `frame` is the one that it will be read under."""

    def __init__(self, path: Path | str, settings: Settings, frame: Frame | None = None) -> None:
        self.name = "standard input" if path == "-" else str(path)
        self.notes: list[str] = []
        """What had to be inferred about the file so far, where it is not the usual."""
        self.is_table = False
        self._settings = settings
        with self._explained(), ExitStack() as opened:
            if path == "-":
                self._file = cast(io.BufferedReader, sys.stdin.buffer)
            else:
                self._file = opened.enter_context(Path(path).open("rb"))
            status = os.fstat(self._file.fileno())
            self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
            """In bytes, unless it is a pipe."""
            self._entries = files.single_events(self._open(opened), settings, frame)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def position(self) -> int:
        """How many of `size` bytes have been read."""
        return os.lseek(self._file.fileno(), 0, os.SEEK_CUR) if self.size else 0

    def parts(self) -> Iterator[PartitionBatch]:
        """The records. Those from a pipe come as soon as they are complete."""
        first = 1
        with self._explained():
            for values, faults in self._entries:
                if values:
                    yield PartitionBatch(
                        None, range(first, first + len(values)), values, faults=faults
                    )
                    first += len(values)

    def _open(self, opened: ExitStack) -> Iterator[Entries]:
        stream: io.BufferedIOBase = self._file
        if self._file.peek(2).startswith(b"\x1f\x8b"):
            stream = opened.enter_context(gzip.GzipFile(fileobj=self._file))
        read = stream.read1 if self.size is None else stream.read
        blocks = iter(lambda: read(BLOCK), b"")
        head = self._head(blocks)
        if head.startswith(b"PAR1") and not head[4:5].isalnum():
            from kref.formats.tables.parquet import read_batches

            self.is_table = True
            if stream is self._file and self.size:
                return read_batches(self.name, self._file)
            # Parquet's index is at its end, so a stream has to land on disk first.
            copy = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.write(head)
            shutil.copyfileobj(stream, copy)
            copy.flush()
            return read_batches(self.name, copy)
        if files.is_otlp(head):
            return files.read_otlp(self.name, head, blocks)
        if read_json := _json_reader(self.name, head):
            return read_json(self._text(head, blocks, JSON_ENCODINGS))
        text, settings = self._text(head, blocks, _table_encodings(head)), self._settings
        if settings.separator is None and settings.header_line is None:
            if has_fields_header(head_alone := without_title(text.head)):
                text.head = head_alone
                return files.read_headed(text)
            if not is_table(self.name, text.head.split("\n")):
                self.notes.append("the lines are no table, so each is a record")
                return files.read_text(text)
        self.is_table = True
        return read_table(text, settings, self.notes.append)

    def _head(self, blocks: Iterator[bytes]) -> bytes:
        """Enough of the start to tell the format by, without waiting on a slow pipe for more."""
        head = b""
        for block in blocks:
            head += block
            lines = max(head.count(b"\n"), head.count(b"\r"))
            if len(head) >= (BLOCK if lines >= 50 else 16 * BLOCK):
                break
            enough = lines >= (1 if head.lstrip().startswith(b"{") else 2)
            if enough and not (self.size or select.select([self._file], [], [], PAUSE_SECONDS)[0]):
                break
        return head

    def _text(self, head: bytes, rest: Iterator[bytes], encodings: list[str]) -> Text:
        if self._settings.encoding:
            return Text(self.name, head, rest, self._settings.encoding)
        plain = head.replace(b"\x1b", b" ")  # The escapes that colour a log look binary.
        found = chardet.detect(plain, include_encodings=encodings, no_match_encoding="utf-8")
        if not found["encoding"]:
            raise KrefError(
                f"{self.name} is not text ({found['mime_type']}). Expected JSON, CSV or lines of "
                "text, plain or gzip, or Parquet or OTLP; unpack any other archive, and save an "
                "Excel workbook as CSV."
            )
        encoding = found["encoding"].lower().replace("ascii", "utf-8")
        if not encoding.startswith("utf-8"):
            self.notes.append(f"the text is {encoding}")
        return Text(self.name, head, rest, encoding)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise KrefError(
                f"{self.name} is damaged or cut short ({error}). Copy or compress it again."
            ) from None
        except OSError as error:
            raise KrefError(
                f"Cannot read {self.name}: {error.strerror or error}. "
                "Give the path of a file, or - for standard input."
            ) from None


def _table_encodings(head: bytes) -> list[str]:
    """Accents in UTF-8 are no accident, so a stray byte among them spoils only its line."""
    text = head.decode(errors="replace")
    strays = text.count("\ufffd")
    accents = len(text) - len(text.encode("ascii", "ignore")) - strays
    is_utf_8 = 4 * accents > strays > 0 and b"\0" not in head
    return JSON_ENCODINGS if is_utf_8 else TABLE_ENCODINGS


def _json_reader(name: str, head: bytes) -> Callable[[Text], Iterator[Entries]] | None:
    """How to read the file if it is JSON, which shows in its ASCII characters alone."""
    start = head.replace(b"\0", b"").decode("ascii", "ignore")
    lines = [line for line in start.splitlines()[:1000] if line.strip()]
    # A whole array on each line is JSON Lines, in which a broken line spoils no other.
    array = _ARRAY.match(start) and not (len(lines) > 1 and is_whole(lines[0].encode()))
    if array or _INDENTED.match(start):
        return read_document
    others = sum(not _OBJECT.match(line) for line in lines)
    if others < len(lines) and not are_records(others, len(lines)):
        return read_lines
    return read_lines if re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name, re.IGNORECASE) else None
