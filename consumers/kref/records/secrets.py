"""Recognising passwords, tokens, cookies, e-mail addresses and card numbers."""

import re
from functools import lru_cache
from itertools import compress, repeat
from operator import contains
from typing import Any

from kref.schemas.record import Scalar

MASK = "***"
LEAST_CARD = 2e14

# In these names, `_` also stands for a space, a hyphen or nothing.
_CODES = (
    r"pass(?:word|wd|phrase|code)|pwd|pin_code|(?<![a-z])(?:otp|cv[vc]2?|ssn|iban)"
    r"|(?:card|cc)_(?:number|num|no)|credit_card"
)
"""Names under which even a number is a secret."""
_TEXTS = (
    rf"{_CODES}|secret|token|jwt|cookie|authorization|credential|sess(?:ion)?_(?:id|key)"
    r"|(?:api|access|private|secret|signing)_key"
)
_ENDING = r"(?:_(?:hash|value|confirm|confirmation))?"
_SHORT = r"(?<![a-z])(?:pass|pw|pin)"
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"_(?=[a-z(])", "[_ -]?", pattern), re.IGNORECASE)


_TEXT_NAME = _compiled(rf"(?:{_TEXTS})s?{_ENDING}(?:\.|$)|(?:^|\.){_SHORT}$")
_CODE_NAME = _compiled(rf"(?:{_CODES}){_ENDING}$")
_NAME_PARTS = (
    "pass pw pin= pinc pin_ pin- otp cvv cvc ssn iban card ccn cc_ cc- secret token jwt authoriz "
    "credential sessi sess_ sess- api access private signing"
)
_QUOTE = r"""(?:\\?["'])?+"""
_IN_TEXT = {
    "://": re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)"),
    # A text that was cut short ends in `…`.
    "@ %40": re.compile(
        r"()(?<![\w.+%-])[\w.+%-]+(?:@|%40)[\w-]++(?:[\w.-]*+…|(?:\.[\w-]++)*\.[^\W\d_]{2,}\b)"
    ),
    "cookie": _compiled(rf"""(cookie{_QUOTE} ?[:=] ?{_QUOTE})(?!<\*>)[^\s"'][^"'\n]*"""),
    "bearer basic": _compiled(r"(\bbearer |: ?basic )(?=\S*[\d=]|\S{16})[\w.~+/=-]{6,}"),
    _NAME_PARTS: _compiled(
        rf"((?:(?:{_TEXTS}){_ENDING}|{_SHORT}(?==)){_QUOTE} ?[:=] ?(?:bearer |basic )?+{_QUOTE})"
        r"""(?!<\*>)(?:(?<=")[^"]+|(?<=')[^']+|[^\s&,;"']+)"""
    ),
    "-----": re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*"),
    "eyj akia aiza ghp_ gho_ ghu_ ghs_ ghr_ xox sk- sk_ glpat": re.compile(
        r"()(?<![\w-])(?:eyJ[\w-]{10,}[.…][\w.-]*|AKIA[A-Z0-9]{16}"
        r"|(?:AIza|gh[pousr]_|xox[abprs]-|sk[-_]|glpat-)[\w-]{20,})"
    ),
}
"""Each rule's first group stays. It runs only on text that has one of the words in its key,
which are far quicker to look for."""
_RULE_OF = {trigger: rule for words, rule in _IN_TEXT.items() for trigger in words.split()}
_SHORT_TEXT = 32
"""A text as short as this is likely to come again."""
_CARD = re.compile(
    r"[2-6](?<![\w.-].)\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})(?![\w-]|\.\d)"
)
_AS_ZEROS, _CARD_DIGITS = bytes.maketrans(b"123456789?", b"0" * 10), b"0" * 15
"""Any card has such a run. A digit that is not ASCII has become a question mark."""


def masked(path: str, value: Scalar) -> Scalar:
    """A field's value with `***` for any secret, as told by the field's name or by the value."""
    if type(value) is str:
        return MASK if holds_secrets(path) else masked_text(value)
    if type(value) is int and holds_secrets(path, numbers=True):
        return MASK
    return MASK if value is not None and _is_card_number(value) else value


@lru_cache(16384)
def holds_secrets(path: str, *, numbers: bool = False) -> bool:
    """Whether a field is named for a secret. A number under `token` is a count or a time."""
    return bool((_CODE_NAME if numbers else _TEXT_NAME).search(_HUMP.sub("_", path)))


def suspects(texts: list[str]) -> set[str]:
    """Those of many texts that may hold a secret. Most rules are ruled out for all at once."""
    joined = "\n".join(texts := list(set(texts)))
    digits = joined.encode("ascii", "replace").translate(_AS_ZEROS, b" -")
    may_have_card = _CARD_DIGITS in digits and _CARD.search(joined)
    found = set(filter(_CARD.search, texts)) if may_have_card else set()
    if triggers := list(filter(joined.lower().__contains__, _RULE_OF)):
        lowered = list(map(str.lower, texts))
        for trigger in triggers:
            found.update(compress(texts, map(contains, lowered, repeat(trigger))))
    return found


def masked_text(text: str) -> str:
    """Text with `***` for each secret in it."""
    return _masked_text(text) if len(text) > _SHORT_TEXT else _masked_short_text(text)


def _masked_text(text: str) -> str:
    for rule in dict.fromkeys(
        map(_RULE_OF.__getitem__, filter(text.lower().__contains__, _RULE_OF))
    ):
        text = rule.sub(rf"\1{MASK}", text)
    return _CARD.sub(lambda card: MASK if _passes_luhn(card[0]) else card[0], text)


_masked_short_text = lru_cache(4096)(_masked_text)


def _is_card_number(number: Any) -> bool:
    """A spreadsheet or a data frame may have made it a float."""
    return LEAST_CARD <= number < 7e15 and masked_text(str(number).removesuffix(".0")) == MASK


def _passes_luhn(card: str) -> bool:
    digits = [int(digit) for digit in reversed(card) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
