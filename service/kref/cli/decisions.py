"""Showing what was decided about each field, and writing that down as settings."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from kref.cli.terminal import counted, printable
from kref.connectors.files import replacing
from kref.projection.fields import Choice
from kref.records.names import natural
from kref.schemas.counters import Counter, Counters
from kref.schemas.settings import Settings

MOST_RARE_SHOWN = 20
MOST_METRICS_SHOWN = 5
SHORTEST_SERIES = 9
"""A vector of this many items is shown on one line."""


def describe_fields(choice: Choice) -> list[str]:
    """Printable lines: the fields in use, in the frame's order, then the others, with reasons."""
    rare = {name: f"in {counted(count, 'record')}" for name, count in choice.undecided.items()}
    sections = {
        f"Using {counted(len(choice.kinds), 'field')}:": _folded(
            {name: f"{kind}  {choice.reasons[name]}" for name, kind in choice.kinds.items()}
        ),
        "Judging each record within its group:": _folded(
            {field.name: f"{field.role:<7}  {printable(field.reason)}" for field in choice.by}
        ),
        _counters_title(choice.counters): _folded(
            {counter.name: _counter_reason(counter) for counter in choice.counters.fields}
        ),
        "Counting a record as a failure by:": _folded(
            {name: printable(reason) for name, reason in choice.failures.items()}
        ),
        f"Leaving out {len(choice.left_out):,}:": _folded(choice.left_out),
        f"Too rare to judge yet, {len(rare):,}:": _folded(rare)[:MOST_RARE_SHOWN],
    }
    width = min(48, max((len(name) for rows in sections.values() for name, _ in rows), default=0))
    lines = []
    for title, rows in sections.items():
        if rows:
            lines += [title, *(f"  {name:<{width}}  {reason}" for name, reason in rows)]
    clock = repr(choice.clock.field) if choice.clock.field else "its message, if at all"
    remarks = [f"Timing each record by {clock}: {choice.clock.reason}.", choice.doubt]
    if not choice.failures:
        remarks.insert(
            0, "No field says that a record failed. Name one with --failure FIELD=VALUE."
        )
    return [*lines, *(printable(remark) for remark in remarks if remark)]


def _counters_title(counters: Counters) -> str:
    each = f" for each {' and '.join(counters.by)}" if counters.by else ""
    clock = counters.time or "each message's own time, where it has one"
    return printable(f"Turning counters into rates{each}, timed by {clock}:")


def _counter_reason(counter: Counter) -> str:
    if not counter.where:
        return counter.reason
    more = len(counter.among) - MOST_METRICS_SHOWN
    metrics = ", ".join(counter.among[:MOST_METRICS_SHOWN]) + (f" or {more:,} more" * (more > 0))
    return printable(f"where {counter.where} is {metrics}: {counter.reason}")


def write_config(path: Path, choice: Choice, settings: Settings) -> None:
    """Write a settings file that makes these decisions again, whatever the records look like."""
    with replacing(path) as file:
        file.write(_config_text(choice, settings).encode())


def _config_text(choice: Choice, settings: Settings) -> str:
    """The decisions as TOML, with each reason as a comment."""
    nominal = [name for name, kind in choice.kinds.items() if kind == "nominal"]
    lines = ["# Field choices for kref. Edit them, and pass this file with --config."]
    lines += _array("field", list(choice.kinds), choice.reasons)
    lines += _array("nominal", nominal, {})
    lines += _array("by", [f.name for f in choice.by], {f.name: f.reason for f in choice.by})
    lines += _array("ignore", settings.ignore, {})
    lines += _array("failure", settings.failure, {})
    lines += _array("keep", settings.keep, {})
    for name, value in (("label", settings.label), ("time", settings.time or choice.clock.field)):
        if value:
            lines += ["", f"{name} = {_string(value)}"]
    if settings.envelope != "auto":
        lines += ["", f"envelope = {_string(settings.envelope)}"]
    if choice.left_out:
        lines += ["", "# Left out. Move a line into `field` to use it."]
        lines += [f"#   {_string(name)},  # {why}" for name, why in choice.left_out.items()]
    return "\n".join([*lines, ""])


def _array(setting: str, names: Sequence[str], reasons: Mapping[str, str]) -> list[str]:
    items = [
        f"    {_string(name)}," + (f"  # {reasons[name]}" if name in reasons else "")
        for name in names
    ]
    return ["", f"{setting} = [", *items, "]"] if names else []


def _string(text: str) -> str:
    """A JSON string is a TOML string, bar the one control character that JSON lets through."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _folded(reasons: Mapping[str, str]) -> list[tuple[str, str]]:
    """Rows of name and reason, with `v.0` to `v.383` as one."""
    series: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for name, reason in reasons.items():
        parent, _, key = name.rpartition(".")
        series[f"{parent}." if parent and key.isdecimal() else name, reason].append(name)
    rows = []
    for (_, reason), names in series.items():
        if len(names) >= SHORTEST_SERIES:
            first, *_, last = sorted(names, key=natural)
            rows.append((f"{first} to {last}", f"{reason} ({len(names):,} fields)"))
        else:
            rows += [(name, reason) for name in names]
    return [(printable(name), reason) for name, reason in rows]
