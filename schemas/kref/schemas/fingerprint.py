"""A hash of a model's content that no JSON writer and no later release can change.

Every number counts as a double, so 1 and 1.0, or 0 and -0.0, are the same. Keys are sorted. A
field that holds its default is left out, so a release may add one without renaming stored frames.
"""

import hashlib
import struct
from collections.abc import Iterator
from functools import cache

from msgspec import Struct, structs


def fingerprint(value: object) -> str:
    """Twelve hex digits for a struct, or for anything that JSON can hold."""
    return hashlib.sha256(b"".join(_spell(value))).hexdigest()[:12]


@cache
def _defaults(model: type[Struct]) -> dict[str, object]:
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in structs.fields(model)
    }


def _spell(value: object) -> Iterator[bytes]:
    if isinstance(value, Struct):
        defaults = _defaults(type(value))
        value = {
            name: item for name, item in structs.asdict(value).items() if item != defaults[name]
        }
    if value is None:
        yield b"n"
    elif isinstance(value, int | float):
        yield struct.pack("<cd", b"d", value + 0.0)
    elif isinstance(value, str | bytes):
        text = value.encode() if isinstance(value, str) else value
        yield b"s%d:%b" % (len(text), text)
    elif isinstance(value, dict):
        yield b"o%d:" % len(value)
        for key in sorted(value):
            yield from _spell(key)
            yield from _spell(value[key])
    elif not isinstance(value, list | tuple):
        raise TypeError(f"expected something that JSON can hold, but got {type(value).__name__}")
    elif all(issubclass(kind, float | int) for kind in set(map(type, value))):
        yield b"v%d:" % len(value) + struct.pack(f"<{len(value)}d", *[n + 0.0 for n in value])
    else:
        yield b"a%d:" % len(value)
        for item in value:
            yield from _spell(item)
