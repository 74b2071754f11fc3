"""Choosing fields from a sample of records and the user's settings."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from msgspec.structs import astuple, replace

from kref.projection.counters import as_they_came, find_counters, with_rates
from kref.projection.fields import verdict
from kref.projection.fields.changes import of_changes
from kref.projection.fields.clock import doubt_about_time, find_clock
from kref.projection.fields.doubt import doubt_about_map
from kref.projection.fields.order import agreed_order
from kref.projection.fields.shapes import Census, loose_parts
from kref.projection.fields.texts import learn_templates
from kref.projection.fields.values import Past, Values, varies
from kref.projection.fields.verdict import Verdict
from kref.projection.groups.finder import find_groups
from kref.records.failures import Failures
from kref.records.flat import by_field
from kref.records.lists import list_of, summaries
from kref.records.names import natural
from kref.records.paths import Paths
from kref.records.spellings import usual_spellings
from kref.records.strays import without_strays
from kref.records.templates import SUFFIX, with_templates
from kref.records.times import epoch_span
from kref.schemas.counters import RATE, READING, Counters
from kref.schemas.frame import Clock, Frame
from kref.schemas.groups import GroupField
from kref.schemas.record import LINE, Kind, Record
from kref.schemas.settings import FieldSettings, Settings

MOST_LEFT_OUT = 2000
"""A frame lists no more than this, however many paths the records bring."""
SETTLED = 100
"""A frame that was fitted to fewer records is too much of a guess to hold on to."""
_FEWEST_RATES = 30


@dataclass(frozen=True)
class Choice:
    """Each field's fate."""

    kinds: dict[str, Kind]
    """The fields to project, in order. There may be none."""
    left_out: dict[str, str]
    """Why each of these is not a field. `users.*` stands for everything under `users`."""
    reasons: dict[str, str]
    """Why each of `kinds` has its kind."""
    undecided: dict[str, int]
    """Fields too rare to judge yet, commonest first, with how many records have them."""
    by: list[GroupField]
    """The fields that name kinds and entities. An entity need not be on the map."""
    templates: dict[str, list[str]]
    """The patterns of each text field that has a template."""
    counters: Counters
    categories: dict[str, list[str]]
    """How the categories of each nominal field are spelt."""
    clock: Clock
    failures: dict[str, str]
    """What makes a record a failure in each of these fields, and why."""
    doubt: str | None
    """Why a map of these fields is to be distrusted, or a time went unread."""


def choose_fields(
    records: Sequence[Record], settings: Settings, previous: Frame | None = None
) -> Choice:
    """Decide on every field of a sample in stream order. Close calls go as in `previous`."""
    records, lines = without_strays(records, previous is not None and LINE in previous.left_out)
    settled = previous if previous and previous.records >= SETTLED else None
    clock = find_clock(records, settings, previous.clock if previous else None)
    settings = settings.model_copy(update={"time": clock.field})
    templates = learn_templates(records, settings, settled.templates if settled else {})
    before = previous.counters if previous else Counters()
    raw = as_they_came(with_templates(records, templates), before)
    had, lacked = (_mapped(settled), settled.left_out) if settled else ({}, {})
    serials = {path for path, why in lacked.items() if why == verdict.COUNTER.reason}
    counters = find_counters(raw, settings, before, serials)
    records, derived = with_rates(raw, counters), _of_counters(counters, before)
    columns = by_field(records)
    ignored = Paths(settings.ignore)
    counts = {path: len(values) for path, values in columns.items() if path not in ignored}
    summed = summaries(counts, {*filter(None, map(list_of, counts))})
    wanted = Paths(settings.field or ["*"])
    labels = Paths([settings.label] if settings.label else [])
    # Whether a reading has a rate says nothing of its kind.
    rates, unusable = set(counters.rates), {settings.time, *before.rates, *counters.rates}
    changes = of_changes(columns)
    derived |= changes
    unusable.update(changes, summed)
    # A counter's reading would tell any two hosts apart, and so any two groups of hosts.
    unusable.update(path for path, why in derived.items() if why == verdict.READING)
    usable = (p for p in counts if p in wanted and p not in labels and p not in unusable)
    grouped = settled.groups.by if settled else ()
    by, owned = find_groups(records, usable, settings.by, grouped, rates)

    unowned = {
        path: count for path, count in counts.items() if path not in owned and path not in unusable
    }
    census = Census(len(records), unowned, _debuts(records, len(columns)))
    loose = _loose_parts(census, settings, lacked, owned)
    in_loose, codes = Paths(loose), Paths(settings.nominal)
    positional = Paths(name for name in set(summed.values()) if f"{name}.*" not in loose)
    outcomes = {rule.partition("=")[0] for rule in settings.failure}
    named = {*settings.field, *settings.nominal, *outcomes}
    rare = _rare(unowned, len(records), in_loose)
    rare.update(path for path in rates if counts.get(path, 0) < _FEWEST_RATES)
    verdicts: dict[str, Verdict] = {LINE: verdict.LINES} if lines else {}
    undecided: dict[str, int] = {}
    fields: dict[str, Values] = {}
    for path in counts:
        if path in labels:
            verdicts[path] = Verdict(None, "the label")
        elif path in summed and path not in named and path in positional:
            continue
        elif path not in named and path not in summed and (pattern := in_loose.covering(path)):
            verdicts[pattern] = loose[pattern]
        elif path not in wanted:
            verdicts[path] = Verdict(None, "not named by --field")
        elif path in rare and not (path in named or path in had or path in lacked):
            undecided[path] = counts[path]
        else:
            fields[path] = Values(path, columns[path])

    timed = (field.numbers for field in fields.values() if field.name.time and len(field.numbers))
    clocks = [span for span in map(epoch_span, timed) if span]
    for path, field in fields.items():
        past = Past(had.get(path), lacked.get(path))
        if path in codes:
            verdicts[path] = Verdict("nominal", "named by --nominal")
        elif path in outcomes:
            verdicts[path] = Verdict("nominal", "named by --failure")
        elif path == settings.time and path not in named:
            verdicts[path] = verdict.TIME
        elif path in summed:
            verdicts[path] = verdict.OF_LIST
        elif path in derived and path not in named:
            verdicts[path] = derived[path]
        elif path in named:
            verdicts[path] = Verdict(field.kind(past), "named by --field")
        elif path.endswith(SUFFIX) and path.removesuffix(SUFFIX) in templates:
            verdicts[path] = verdict.TEMPLATE
        else:
            verdicts[path] = field.judge(past, clocks)
    for name, role, _ in map(astuple, by):
        if name in fields and verdicts[name].kind != "nominal":
            verdicts[name] = verdict.KIND if role == "kind" else verdict.ENTITY
    if not any(kind for kind, _ in verdicts.values()):
        rising = [p for p, why in verdicts.items() if why in (verdict.COUNTER, verdict.READING)]
        verdicts |= dict.fromkeys(rising, Verdict("numeric", "ever rising, but all there is"))

    taken = sorted((path for path, (kind, _) in verdicts.items() if kind), key=natural)
    if len(taken) > settings.max_fields:
        taken.sort(key=lambda p: (p not in named, not varies(columns[p]), p not in had, -counts[p]))
        past_cap = Verdict(None, f"past the limit of {settings.max_fields:,} fields")
        verdicts |= dict.fromkeys(taken[settings.max_fields :], past_cap)
        taken = sorted(taken[: settings.max_fields], key=natural)
    if previous and set(taken) == _mapped(previous).keys():
        taken = [field.name for field in previous.fields]
    elif not settings.sort_fields:
        taken = agreed_order(records, set(taken))
    needed = {*taken, *(field.name for field in by)}
    asked = settings.derived(SUFFIX)
    templates = {p: own for p, own in templates.items() if p + SUFFIX in needed or p in asked}
    counters = replace(counters, fields=[c for c in counters.fields if c.name not in in_loose])
    spelt = previous.categories if previous else {}
    nominal = (path for path in taken if verdicts[path].kind == "nominal")
    doubts = (
        doubt_about_map(columns, verdicts | dict.fromkeys(undecided, verdict.RARE), len(raw)),
        None if clock.field or clock.given else doubt_about_time(records, settings),
    )
    return Choice(
        kinds={path: kind for path in taken if (kind := verdicts[path].kind)},
        left_out=_left_out(verdicts),
        reasons={path: verdicts[path].reason for path in taken},
        undecided=dict(heapq.nsmallest(MOST_LEFT_OUT, undecided.items(), lambda i: (-i[1], i[0]))),
        by=by,
        templates=templates,
        counters=counters,
        categories={p: usual_spellings(columns[p], set(spelt.get(p, ()))) for p in nominal},
        clock=clock,
        failures=Failures(settings.failure).explain({path: columns[path] for path in taken}),
        doubt=" ".join(filter(None, doubts)) or None,
    )


def _debuts(records: Sequence[Record], paths: int) -> dict[str, int]:
    debuts: dict[str, int] = {}
    for at, record in enumerate(records):
        if len(debuts) < paths:
            debuts |= dict.fromkeys(filterfalse(debuts.__contains__, record), at)
    return debuts


def _of_counters(counters: Counters, before: Counters) -> dict[str, Verdict]:
    """The sample may still hold the rates of what has turned out to be no counter."""
    verdicts = dict.fromkeys(before.rates, Verdict(None, "the rate of what is no counter"))
    for counter in counters.fields:
        verdicts[counter.name + READING if counter.where else counter.name] = verdict.READING
        verdicts[counter.name + RATE] = verdict.RATE
    return verdicts


def _mapped(frame: Frame) -> dict[str, Kind]:
    kinds = frame.kinds
    return {field.name: kinds[field.name] for field in frame.fields}


def _loose_parts(
    census: Census, settings: FieldSettings, lacked: Mapping[str, str], owned: Collection[str]
) -> dict[str, Verdict]:
    """The maps and lists to leave out. One stays out once found, unless the user asks for it."""
    loose = {
        pattern: known
        for pattern, reason in lacked.items()
        for known in (verdict.DATA_KEYS, verdict.LIST)
        if reason == known.reason
    }
    still = Paths(loose)
    others = {path: count for path, count in census.counts.items() if path not in still}
    loose |= loose_parts(census._replace(counts=others))
    asked = {name.removesuffix(".*") + ".*" for name in (*settings.field, *settings.nominal)}
    keyed = Paths(pattern for pattern, why in loose.items() if why == verdict.DATA_KEYS)
    asked.update(filter(None, map(keyed.covering, owned)))
    return {pattern: why for pattern, why in loose.items() if pattern not in asked}


def _rare(counts: Mapping[str, int], records: int, in_loose: Paths) -> set[str]:
    """Stray keys. A crowd of seldom seen keys at the top of a record is a map keyed by data."""
    seldom = [
        path for path, count in counts.items() if count <= 0.01 * records and path not in in_loose
    ]
    if len(seldom) >= 100:
        return set(seldom)
    return {path for path in seldom if counts[path] < min(5, 0.005 * records)}


def _left_out(verdicts: Mapping[str, Verdict]) -> dict[str, str]:
    left_out = sorted((path for path, (kind, _) in verdicts.items() if not kind), key=natural)
    if len(left_out) > MOST_LEFT_OUT:
        left_out = sorted(left_out, key=lambda path: not path.endswith(".*"))[:MOST_LEFT_OUT]
    return {path: verdicts[path].reason for path in left_out}
