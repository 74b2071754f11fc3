"""An incident in one line, for someone who has just been woken."""

from collections.abc import Mapping

from kref.schemas.report import Incident

_UNITS = (("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400))
_LONGEST_VALUE = 120


def title(incident: Incident, subject: str, example: Mapping[str, str], others: int) -> str:
    """`subject` is what was measured. The figures are of `example`, beside which are `others`."""
    observed, expected = incident.observed or 0, incident.expected or 0
    verb, where = "rose" if observed > expected else "fell", _where(incident.slice)
    if narrower := {f: value for f, value in example.items() if f not in incident.slice}:
        more = f", and {others:,} more like it" if others else ""
        where += f" ({_conditions(narrower)}{more})" if where else f"{_where(narrower)}{more}"
    match incident.kind:
        case "rate":
            return f"{subject} {verb} {_from_to(100 * expected, 100 * observed, '%')}{where}"
        case "level":
            return f"{subject} {verb} {_from_to(expected, observed)}{where}"
        case "records":
            change = _from_to(100 * expected, 100 * observed, "%")
            return f"anomalies in {subject} rose {change} of records{where}"
        case "volume":
            unit, seconds = _unit(max(observed, expected))
            return f"volume {verb} {_from_to(expected * seconds, observed * seconds)} {unit}{where}"
        case "silence":
            unit, seconds = _unit(expected)
            return (
                f"no records{where or ' at all'}; expected {_number(expected * seconds, 2)} {unit}"
            )
        case "new":
            field, value = next(iter(example.items()))
            more = f", and {others:,} more" if others else ""
            return f"new {field}: {_value(value)}{more}" + (f", with {subject}" if subject else "")


def _where(slice: Mapping[str, str]) -> str:
    return f" where {_conditions(slice)}" if slice else ""


def _conditions(slice: Mapping[str, str]) -> str:
    return " and ".join(f"{field} is {_value(value)}" for field, value in slice.items())


def _value(value: str) -> str:
    line = " ".join(value.split())
    if len(line) > _LONGEST_VALUE:
        line = line[: _LONGEST_VALUE - 1] + "…"
    return f'"{line}"' if " " in line else line or "missing"


def _unit(rate: float) -> tuple[str, int]:
    """The shortest in which a rate comes to at least one record."""
    name, seconds = next((unit for unit in _UNITS if rate * unit[1] >= 2), _UNITS[-1])
    return f"{'an' if name == 'hour' else 'a'} {name}", seconds


def _from_to(before: float, after: float, unit: str = "") -> str:
    digits = next((d for d in range(2, 9) if _number(before, d) != _number(after, d)), 2)
    return f"from {_number(before, digits)}{unit} to {_number(after, digits)}{unit}"


def _number(value: float, digits: int) -> str:
    if 10**digits <= abs(value) < 10_000:
        return f"{value:,.0f}"
    rounded = float(f"{value:.{digits + (abs(value) >= 10_000)}g}")
    return f"{rounded:,.12g}"
