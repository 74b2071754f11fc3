"""Which fields a dotted path such as `http` or `users.*.visits` stands for."""

import re
from collections.abc import Iterable


class Paths:
    """Patterns, each covering the field that it names and everything nested in that field.

    A `*` between dots, or at either end, stands for any key, and keys may contain dots. Any other
    `*` is a plain character, as in `count(*)`.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._plain: set[str] = set()
        self._starred: dict[str, re.Pattern[str]] = {}
        for pattern in patterns:
            if is_starred(pattern):
                self._starred[pattern] = _compile(pattern)
            else:
                self._plain.add(pattern)
        self._lengths = sorted({len(pattern) for pattern in self._plain}, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._plain or self._starred)

    def __contains__(self, path: str) -> bool:
        return self.covering(path) is not None

    def covering(self, path: str) -> str | None:
        """The pattern that covers `path`, if any: the longest plain one, else a starred one."""
        for length in self._lengths:
            if path[:length] in self._plain and path[length : length + 1] in ("", "."):
                return path[:length]
        for pattern, expression in self._starred.items():
            if expression.match(f".{path}."):
                return pattern
        return None


def is_starred(pattern: str) -> bool:
    """Whether a pattern has a `*` that stands for any key."""
    return "*" in pattern.split(".")


def _compile(pattern: str) -> re.Pattern[str]:
    """Match `.path.`. Atomic groups keep the time linear however many stars there are."""
    stretches = [""]
    for key in pattern.split("."):
        if key == "*":
            stretches.append("")
        else:
            stretches[-1] += re.escape(f".{key}")
    first, *rest = (rf"{stretch}(?=\.)" for stretch in stretches)
    return re.compile(first + "".join(rf"(?>\..*?{stretch})" for stretch in rest), re.DOTALL)
