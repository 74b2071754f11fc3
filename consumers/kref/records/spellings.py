"""One category in several spellings, such as `TCP` and `tcp`. A frame's own spelling stands."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from kref.schemas.record import Record

MOST_CATEGORIES = 100
"""More are likely to be ids, in which case counts."""


class Spellings:
    """Respells the values of one field as these categories are spelt."""

    def __init__(self, categories: Collection[str]) -> None:
        self.known = frozenset(categories)
        self._fold = _folded if len(categories) <= MOST_CATEGORIES else _composed
        self._usual = {self._fold(category): category for category in categories}

    def __call__(self, value: Any) -> Any:
        if not self._usual or type(value) is not str or value in self.known:
            return value
        return self._usual.get(self._fold(value), value)


def usual_spellings(values: Iterable[object], before: Collection[str]) -> list[str]:
    """One spelling of each category: the one it had `before`, or else the commonest."""
    counts = Counter(value for value in values if type(value) is str)
    ranked = sorted({*counts, *before}, key=lambda text: (text in before, counts[text], text))
    usual = {_folded(text): text for text in ranked}
    return sorted({usual[_folded(text)] for text in counts})


def respelt(
    records: Sequence[Record], categories: Mapping[str, Collection[str]]
) -> Sequence[Record]:
    """The records with each of these fields spelt as its categories are."""
    for path, known in categories.items():
        spell = Spellings(known)
        found = {record.get(path) for record in records}
        if changes := {value: spell(value) for value in found if spell(value) != value}:
            records = [
                each | {path: changes[each[path]]} if each.get(path) in changes else each
                for each in records
            ]
    return records


def _composed(text: str) -> str:
    """The same whether an accent is a character of its own or not."""
    return unicodedata.normalize("NFC", text)


def _folded(text: str) -> str:
    """The same for `North`, `NORTH`, `north.` and the word in full-width letters."""
    if len(text) == 1:  # A letter is a code, in which case may well count.
        return text
    word = unicodedata.normalize("NFKC", text).casefold()
    return word.removesuffix(".") if len(word) > 2 and word[:-1].isalpha() else word
