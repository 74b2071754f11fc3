"""A stream of bytes as text, whose start can be studied before it is read."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from kref.schemas.errors import KrefError

LONGEST = 32 * 2**20
"""The most characters in a line or a record. Past it, a file is not what it seemed to be."""


class Entries(NamedTuple):
    """Consecutive records of a file."""

    values: list[bytes]
    """A message each, or the original bytes of one that could not be read."""
    faults: dict[int, str]

    def reject(self, original: bytes, fault: str) -> None:
        """Add a record that could not be read."""
        self.faults[len(self.values)] = fault
        self.values.append(original)


class Text:
    """Text with every line ending as `\\n`. Undecodable bytes pass through as lone surrogates."""

    def __init__(self, name: str, head: bytes, rest: Iterator[bytes], encoding: str) -> None:
        self.name = name
        self.encoding = encoding
        # In UTF-16 a stray is two bytes, and escaping one of them would garble all that follows.
        self._errors = "surrogatepass" if b"\0" in "a".encode(encoding) else "surrogateescape"
        decoder = codecs.getincrementaldecoder(encoding)(self._errors)
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._rest = rest
        self.head = self._decode(head).lstrip("\ufeff")

    def blocks(self) -> Iterator[str]:
        """All the text, as it arrives."""
        yield self.head
        for block in chain(self._rest, [b""]):
            yield self._decode(block, final=not block)

    def lines(self) -> Iterator[list[str]]:
        """All the lines, without their endings, as they arrive."""
        partial, count = "", 0
        for block in self.blocks():
            lines = block.split("\n")
            lines[0] = partial = partial + lines[0]
            if len(partial) > LONGEST:
                raise KrefError(
                    f"{self.name}, line {count + 1:,}: expected a record a line, but this one "
                    f"runs past {LONGEST // 2**20} MiB. Put each record on a line of its own."
                )
            partial = lines.pop()
            if lines:
                count += len(lines)
                yield lines
        if partial:
            yield [partial]

    def original(self, text: str) -> bytes:
        """Some of the text as the file has it, without a byte-order mark."""
        return text.encode(self.encoding, self._errors).removeprefix("".encode(self.encoding))

    def undecodable(self, line: int) -> str:
        """The reason to reject a line that has lone surrogates."""
        return (
            f"line {line:,} is not valid {self.encoding}; "
            "if the file has another encoding, name it, as in --encoding cp1252"
        )

    def _decode(self, block: bytes, *, final: bool = False) -> str:
        try:
            return self._decoder.decode(block, final)
        except UnicodeError as error:
            raise KrefError(
                f"{self.name} is cut short, or is not {self.encoding} ({error}). "
                "Name its encoding with --encoding."
            ) from None
