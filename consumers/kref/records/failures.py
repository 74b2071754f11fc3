"""Which records are failures: those that `--failure` names, or else those that say so."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from kref.records.columns import as_category
from kref.records.names import words


class Rule(NamedTuple):
    """Some values of a field that make a record a failure."""

    pattern: str
    """For the whole value, in any case."""
    reason: str
    label: str | None = None
    """What titles call all these values. By default each stands for itself."""
    numeric: bool = True
    """Whether a number can match."""


_BAD = (
    "(status_code_)?(error|err|errored|fail|failed|failure|fatal|critical|crit|severe|panic|emerg"
    "|emergency|timeout|timed.?out|aborted|crashed|exception|unavailable|deadline_exceeded)"
)
_DEFAULTS = {
    "status|(status|response|http) ?code": Rule(r"5\d\d", "a 5xx status", "5xx"),
    "status( code)?|state|result|outcome|severity( text)?|(log)?level( ?name)?|lvl": Rule(
        _BAD, "an error level or result", numeric=False
    ),
    "error|errored|failed|failure|cancell?ed|aborted|crashed|timed out": Rule(
        "true|yes|1", "a true flag of failure"
    ),
    "success|successful|succeeded|ok|healthy": Rule("false|no|0", "a false flag of success"),
}
"""By the last words of a field's name."""


class Failures:
    """The failure rule. It looks at one value of one field, so it needs no sample."""

    def __init__(self, given: Sequence[str] = ()) -> None:
        self._given: dict[str, list[Rule]] = {}
        for field, _, value in (each.partition("=") for each in given):
            wild = re.fullmatch(r"\d+x+", value)
            pattern = value.replace("x", r"\d") if wild else re.escape(value)
            self._given.setdefault(field, []).append(Rule(pattern, "named by --failure", value))

    def rules(self, field: str, *, numeric: bool = False) -> list[Rule]:
        """The rules that a field's values could match."""
        rules = self._given.get(field, []) if self._given else _defaults_for(field)
        return [rule for rule in rules if rule.numeric or not numeric]

    def judge(self, field: str, value: str) -> tuple[str, str] | None:
        """For a failure: the value as titles give it, such as `5xx` for 503, and the reason."""
        for rule in self.rules(field):
            if re.fullmatch(rule.pattern, value, re.IGNORECASE):
                return rule.label or value, rule.reason
        return None

    def explain(self, sample: Mapping[str, Sequence[object]]) -> dict[str, str]:
        """By field: what fails in a sample of the fields in use, and by which rule."""
        said = dict.fromkeys(self._given, "named by --failure, but not a field in use")
        for field, values in sample.items():
            if not self.rules(field):  # Most have none, and their values need no look.
                continue
            if rules := self.rules(field, numeric=str not in map(type, values)):
                counts = Counter(filter(None, map(as_category, values)))
                failing = {v: found for v in counts if (found := self.judge(field, v))}
                labels, reasons = (
                    sorted({found[at] for found in failing.values()}) for at in (0, 1)
                )
                share = sum(map(counts.__getitem__, failing)) / len(values)
                seen = (
                    f"{', '.join(labels)}, in {share:.1%} of the sample" if failing else "none yet"
                )
                said[field] = (
                    f"{' or '.join(reasons or dict.fromkeys(r.reason for r in rules))}: {seen}"
                )
        return said


@lru_cache(maxsize=4096)
def _defaults_for(field: str) -> list[Rule]:
    name = " ".join(words(field))
    return [rule for last, rule in _DEFAULTS.items() if re.fullmatch(f"(.* )?({last})", name)]
