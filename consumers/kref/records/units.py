"""Numbers that programs write with a unit: `41.5ms`, `1m30s`, `PT0.04S`, `12 KiB`, `85%`."""

import math
import re

_SECOND = 1000.0
_TIMES = {
    **{"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "μs": 1e-3, "ms": 1.0, "msec": 1.0},
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], _SECOND),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60 * _SECOND),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600 * _SECOND),
    **dict.fromkeys(["d", "day", "days"], 86_400 * _SECOND),
}
_SIZES = {
    **dict.fromkeys(["B", "byte", "bytes"], 1.0),
    **{
        spell(prefix) + ending: float(base**power)
        for power, prefix in enumerate("KMGT", 1)
        for spell in (str.upper, str.lower)
        for ending, base in (("B", 1000), ("b", 1000), ("iB", 1024), ("i", 1024))
    },
}
_OTHERS = {"%": 1.0, "°C": 1.0, "°F": 1.0}
_FACTORS = _TIMES | _SIZES | _OTHERS

_NUMBER = r"[0-9]++(?:\.[0-9]++)?+"
_ONE = re.compile(rf"(-?{_NUMBER}) ?([^\d\s]++)")
_PART = re.compile(rf"({_NUMBER})(ms|[dhms])")
_PARTS = re.compile(rf"(?:{_PART.pattern} ?){{2,}}+")
_ISO = re.compile(rf"P(?=T?\d)(?:\d++D)?+(?:T(?:{_NUMBER}[HMS])++)?+")
_TRIES = re.compile(r"(?:\d++\.\d{3}|-)(?:(?:, | : )(?:\d++\.\d{3}|-))++")


def quantity(text: str) -> float:
    """A duration in milliseconds, a size in bytes, or NaN.

    nginx's times for several tries, `0.001, 0.040`, give their sum.
    """
    if len(text) > 64 or text[:1] not in "0123456789-P":
        return math.nan
    if (one := _ONE.fullmatch(text)) and one[2] != "m":  # Alone, it may be metres or thousandths.
        return float(one[1]) * _FACTORS.get(one[2], math.nan)
    if _PARTS.fullmatch(text) or _ISO.fullmatch(text):
        return sum(float(number) * _TIMES[unit] for number, unit in _PART.findall(text.lower()))
    if _TRIES.fullmatch(text) and (times := re.findall(_NUMBER, text)):
        return round(sum(map(float, times)), 3)
    return math.nan


def in_unit(text: str, unit: str) -> float:
    """The `quantity` in another unit, or NaN if that does not measure the same thing."""
    one = _ONE.fullmatch(text)
    own = one[2] if one else "ms"
    alike = any(own in units and unit in units for units in (_TIMES, _SIZES)) and unit != "m"
    return quantity(text) / _FACTORS[unit] if alike else math.nan
