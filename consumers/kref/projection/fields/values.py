"""Judging one field by its values, in stream order."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kref.projection.fields import verdict
from kref.projection.fields.counters import is_counter, never_falls
from kref.projection.fields.verdict import Verdict
from kref.records.columns import LARGEST, NO_VALUE, Floats, as_category, as_number, as_numbers
from kref.records.names import Hints, hints
from kref.records.secrets import MASK
from kref.records.times import Span, is_time_number, is_time_text
from kref.records.units import quantity
from kref.schemas.record import Kind, Scalar

PLACEHOLDERS = NO_VALUE | {"", "none", "nil", "unknown"}
"""These say nothing of a field's kind, though the added words can be real categories."""
ENOUGH_TO_COUNT = 20
"""With fewer values than this, how often they repeat says nothing."""
FEW_CATEGORIES = 50
MOST_CATEGORIES = 1000

_FEW_SIZES = 12
_URL = re.compile(r"[a-z][a-z0-9+.-]{1,20}://", re.IGNORECASE)
_TOKEN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$|[0-9a-f]{16,}$|\S+@\S+$", re.I)
_PADDED = re.compile(r"0\d+$")


class Past(NamedTuple):
    """What the previous frame made of a field. It wins wherever the sample is near a threshold."""

    kind: Kind | None = None
    left_out: str | None = None


def varies(values: Sequence[Scalar]) -> bool:
    """Whether there is more than one value."""
    return any(value != values[0] for value in values)


class Values:
    """The values that one field has in a sample."""

    def __init__(self, path: str, values: Sequence[Scalar]) -> None:
        self.name: Hints = hints(path)
        self.values = values
        types = set(map(type, values))
        self.textual = str in types
        self.boolean = types == {bool}
        self.words: Counter[str] = Counter()
        """The text that is no number."""
        if self.textual:
            read = {value: as_number(value) for value in set(values)}
            numbers = np.array([read[value] for value in values])
            self.words.update(str(values[at]) for at in np.flatnonzero(np.isnan(numbers)).tolist())
        else:
            numbers = as_numbers(values)
        self.numbers: Floats = numbers[np.abs(numbers) <= LARGEST]

    def kind(self, past: Past) -> Kind:
        """What the values are, given that the field is used. A few bad ones do not change it."""
        if self.boolean or not len(self.numbers):
            return "nominal"
        bad = [n for word, n in self.words.items() if word.strip().lower() not in PLACEHOLDERS]
        share = len(self.numbers) / (len(self.numbers) + sum(bad))
        if past.kind == "numeric" and share >= 0.2:
            return "numeric"
        if self.textual and self._are_sizes_to_choose_from():
            return "nominal"
        if past.kind == "nominal" and bad and len(np.unique(self.numbers)) <= FEW_CATEGORIES:
            return "nominal"
        # `2, 3, 4, 5more` are categories, but many numbers and a `timeout` are measurements.
        stray = sum(bad) <= 2 or (len(bad) <= 10 and len(np.unique(self.numbers)) > 10)
        return "numeric" if share >= 0.9 or (share >= 0.5 and stray) else "nominal"

    def judge(self, past: Past, clocks: Sequence[Span]) -> Verdict:
        """Whether the field belongs on the map, and as what."""
        if self.boolean:
            return verdict.BOOLEAN
        if 2 * self.words[MASK] > len(self.values):
            return verdict.SECRET
        if self.kind(past) == "numeric":
            return self._judge_numbers(past, clocks)
        if past.kind == "numeric" and len(self.words) <= 10 and len(self.values) < ENOUGH_TO_COUNT:
            return verdict.NUMBER
        return self._judge_text(past)

    def _judge_numbers(self, past: Past, clocks: Sequence[Span]) -> Verdict:
        numbers, name = self.numbers, self.name
        if is_time_number(numbers, name, clocks):
            return verdict.TIME
        if (numbers == np.rint(numbers)).all():
            if name.identifier and not name.reference:
                return verdict.IDENTIFIER
            serial = name.serial and np.median(numbers) >= 10_000
            # No measurement spells out more digits than a float holds; it is written as 1.5e20.
            long = np.median(numbers) > 2**53 and not (name.size or self._mostly(float))
            if serial or name.reference or long:
                return self._few_or(verdict.CODE, verdict.IDENTIFIER, past)
            status = name.status and numbers.min() >= 100 and numbers.max() < 600
            if name.code or status or (self.textual and self._padded() and not name.measure):
                return verdict.CODE if self.repeats(past, strict=False) else verdict.IDENTIFIER
        if is_counter(numbers, name, was_taken=past.kind is not None):
            return verdict.COUNTER
        # A counter may stand still for a whole sample, and a time may be zero for "never".
        if past.left_out == verdict.COUNTER.reason and never_falls(numbers):
            return verdict.COUNTER
        if past.left_out == verdict.TIME.reason and np.ptp(numbers) == 0:
            return verdict.TIME
        if len(numbers) > 1 and np.ptp(numbers) == 0:
            return verdict.CONSTANT
        return verdict.NUMBER_AS_TEXT if self._mostly(str) else verdict.NUMBER

    def _judge_text(self, past: Past) -> Verdict:
        if not self.words:
            return verdict.CATEGORY if len(self.numbers) else verdict.NO_VALUES
        texts = [word for word in self.words if word.strip().lower() not in PLACEHOLDERS]
        texts = texts[:: len(texts) // 50 + 1]

        def most(test: Callable[[str], object]) -> bool:
            return 2 * sum(bool(test(text.strip())) for text in texts) > len(texts)

        if most(is_time_text):
            return verdict.TIME
        if most(_URL.match):
            return verdict.URL
        if self.name.identifier and not self.name.reference:
            return verdict.IDENTIFIER
        if self.name.reference or most(_TOKEN.match):
            return self._few_or(verdict.CATEGORY, verdict.IDENTIFIER, past)
        if most(lambda text: text.count(" ") >= 3):
            return self._few_or(verdict.CATEGORY, verdict.FREE_TEXT, past)
        if self.name.identity or self.name.serial:
            return self._few_or(verdict.CATEGORY, verdict.SELDOM_REPEATS, past)
        if len(self.values) < ENOUGH_TO_COUNT or self.repeats(past, strict=False):
            return verdict.CATEGORY
        return verdict.SELDOM_REPEATS

    def _few_or(self, taken: Verdict, otherwise: Verdict, past: Past) -> Verdict:
        return taken if self.repeats(past, strict=True) else otherwise

    def repeats(self, past: Past, *, strict: bool) -> bool:
        """Whether the next record is likely to bring a value that has been seen before.

        The share of values that occur once estimates the chance that it will not (Good–Turing).
        """
        counts: Counter[str | None] = Counter()
        for value, count in Counter(self.values).items():
            counts[as_category(value)] += count
        if not strict and len(self.values) < ENOUGH_TO_COUNT:
            return True
        novelty = sum(count == 1 for count in counts.values()) / len(self.values)
        most, newest = (FEW_CATEGORIES, 0.1) if strict else (MOST_CATEGORIES, 0.4)
        slack = 2 if past.kind == "nominal" else 0.75 if past.left_out else 1
        return len(counts) <= most * slack and novelty <= newest * slack

    def _are_sizes_to_choose_from(self) -> bool:
        """As `1h` and `1d` are, or `8GB` and `16GB`, where `41.5ms` is a measurement."""
        distinct = set(self.values)
        with_units = (isinstance(v, str) and not np.isnan(quantity(v)) for v in distinct)
        few = len(distinct) <= min(_FEW_SIZES, len(self.values) / 5)
        return few and not self.name.measure and not self.name.time and any(with_units)

    def _padded(self) -> bool:
        """As in the postcode `02134`."""
        some = self.values[:: len(self.values) // 200 + 1]
        padded = sum(isinstance(value, str) and bool(_PADDED.match(value)) for value in some)
        return padded > 0.05 * len(some)

    def _mostly(self, written_as: type) -> bool:
        some = self.values[:: len(self.values) // 50 + 1]
        return 2 * sum(isinstance(value, written_as) for value in some) > len(some)
