"""A text's template: its words, with `<*>` for whatever varies from one message to the next."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from kref.records.scalars import LONGEST_TEXT
from kref.records.secrets import MASK, masked_text
from kref.schemas.record import Record

ANY = "<*>"
SUFFIX = ".template"

_LONGEST = LONGEST_TEXT - 20
"""Only the start that a sample keeps of a text is read, so both have the same template."""
_MOST_WORDS = 20
"""These say what kind of message it is. What follows is detail, such as a stack trace."""
MOST_PATTERNS = 500
"""For one field. Past that, texts still get the templates that the fixed rules give them."""
_NAMES, _WORDS = 3, 8
"""So many different names at one place show it to be data. Plain words need more, as a few of
them are states, such as `started` and `failed`."""

_MARKS = "=,;:()[]{}\"'|"
_LETTER = rf"[^\s…{re.escape(_MARKS)}]"
_WORD = re.compile(f"({_LETTER}+)")
_NAME = re.compile(r"\w[./_-]+\w|[a-z][A-Z]")
_CLASSES = np.array(
    [(byte > 32 and chr(byte) not in _MARKS) + (chr(byte) in "0123456789") for byte in range(256)],
    np.uint8,
)
"""0 for a byte between words, 2 for a digit, and 1 for any other."""
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_HEX = "[a-fA-F]"
_DATA = [
    (re.compile(trigger).search, re.compile(rule))
    for trigger, rule in (
        (r"\*\*\*", rf"(?<!{_LETTER})(?={_LETTER}*?{re.escape(MASK)}){_LETTER}+"),  # a secret
        ("://", r"\b[a-z]+://[^\s\"']+"),  # a URL
        ("\x01=", r"(?<=\x01)=[^\s\"',;)]+"),  # the value of a key with a digit, as in a query
        (r"[/\\]", r"(?<![^\s=:(\[{\"'])(?:\.{0,2}/|[A-Z]:\\)[\w.][^\s,;:)\]}\"']*"),  # a path
        (f"{_HEX}{_HEX}{{7}}", r"\b(?:[a-f]{8,}|[A-F]{8,})\b"),  # hex that has no digit
        (":\x01:", rf"\b{_HEX}{{2}}(?=(?::{_HEX}{{2}})*:\x01:)"),  # parts of a MAC address
        ("\x01:", rf"(?<=\x01:){_HEX}{{2,4}}(?::{_HEX}{{2,4}})*\b"),  # or of an IPv6 one
        (_MONTH, rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\x01 )?(?:{_MONTH}) \x01"),
    )
]
"""What is data though it has no digit. Each rule has a trigger that is quicker to look for."""
_RUN = re.compile(r"\x01(?:[ ,:=]*\x01)*(?: [KMGT]?i?B\b)?")
"""A list or a time is one value, whatever its length, and a size is one whatever its unit."""

_Parts = tuple[str, ...]
"""A template split up: what lies between words at even places, and the words at odd ones."""


class Templates:
    """Masks what fixed rules take for data, and then what `patterns` were learnt to.

    A text that fits no pattern so has a template too, which is the same under every frame.
    """

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns: defaultdict[_Parts, list[_Parts]] = defaultdict(list)
        for parts in map(_split, patterns):
            self._patterns[parts[::2]].append(parts)
        self._template = lru_cache(8192)(self._finish)

    def __call__(self, values: Sequence[object]) -> list[str | None]:
        """The template of each value that is text."""
        texts = [value[:_LONGEST] if type(value) is str else "" for value in values]
        return list(map(self._template, _without_numbers(texts))) if texts else []

    def _finish(self, text: str) -> str | None:
        parts = _by_rules(text)
        for pattern in self._patterns.get(parts[::2], ()):
            if all(one in (ANY, other) for one, other in zip(pattern, parts, strict=True)):
                return "".join(pattern)
        return "".join(parts)[:LONGEST_TEXT] or None


def with_templates(records: Sequence[Record], patterns: Mapping[str, list[str]]) -> list[Record]:
    """Sampled records with the templates of these fields, whichever frame they were read under."""
    for path, own in patterns.items():
        found = Templates(own)([record.get(path) for record in records])
        records = [
            record | {path + SUFFIX: template} if template else record
            for record, template in zip(records, found, strict=True)
        ]
    return list(records)


def learn_patterns(values: Sequence[object], known: Sequence[str] = ()) -> list[str]:
    """Patterns for the texts that differ only in data. Those `known` stay, so no name changes."""
    counts = Counter(filter(None, Templates(known)(values)))
    if len(known) >= MOST_PATTERNS:
        known = [pattern for pattern in known if counts[pattern]]
    plain = {_split(text): count for text, count in counts.items() if text not in known}
    merged = _merge_words(_merge_names(plain))
    new = ["".join(parts) for parts, count in merged.most_common() if count > plain.get(parts, 0)]
    return [*known, *new][:MOST_PATTERNS]


def _merge_names(counts: dict[_Parts, int]) -> Counter[_Parts]:
    """Join templates that are the same but for names, such as a host's or a class's."""
    alike = defaultdict(list)
    for parts in counts:
        masked = (
            ANY if at % 2 and (_NAME.search(part) or parts[at - 1].startswith("=")) else part
            for at, part in enumerate(parts)
        )
        alike[tuple(masked)].append(parts)
    merged: Counter[_Parts] = Counter()
    for group in alike.values():
        pattern = tuple(
            same[0] if len(set(same)) == 1 else ANY for same in zip(*group, strict=True)
        )
        joined = len(group) >= _NAMES and _says_something(pattern)
        for parts in group:
            merged[pattern if joined else parts] += counts[parts]
    return merged


def _merge_words(counts: Counter[_Parts]) -> Counter[_Parts]:
    """Join templates that are the same but for one word, such as a user's name."""
    variants = Counter(pattern for parts in counts for pattern in _one_masked(parts))
    merged: Counter[_Parts] = Counter()
    for parts, count in counts.items():
        pattern = max(_one_masked(parts), key=variants.__getitem__, default=parts)
        joined = variants[pattern] >= _WORDS and _says_something(pattern)
        merged[pattern if joined else parts] += count
    return merged


def _one_masked(parts: _Parts) -> list[_Parts]:
    return [(*parts[:at], ANY, *parts[at + 1 :]) for at in range(1, len(parts), 2)]


def _says_something(pattern: _Parts) -> bool:
    return sum(word != ANY for word in pattern[1::2]) >= 2


@lru_cache(8192)
def _by_rules(text: str) -> _Parts:
    text = masked_text(" ".join(text.split()))
    for trigger, rule in _DATA:
        text = rule.sub("\x01", text) if trigger(text) else text
    parts = _split(_RUN.sub(ANY, text))
    return (*parts[: 2 * _MOST_WORDS], " …") if len(parts) > 2 * _MOST_WORDS + 1 else parts


def _split(text: str) -> _Parts:
    return tuple(_WORD.split(text))


def _without_numbers(texts: list[str]) -> list[str]:
    """Each text with `\\x01` for every word that has a digit. numpy does them all at once."""
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        joined = "\0".join(text.replace("\0", " ") for text in texts)
    text = np.frombuffer(f"{joined}\0".encode(errors="replace"), np.uint8).copy()
    classes = _CLASSES.take(text)
    starts = np.flatnonzero(np.diff(classes > 0, prepend=classes[0] == 0))
    masked = np.maximum.reduceat(classes, starts) == 2
    stays = np.repeat(~masked, np.diff(starts, append=len(text)))
    stays[starts], text[starts[masked]] = True, 1
    return bytes(text[stays]).decode().split("\0")[:-1]
