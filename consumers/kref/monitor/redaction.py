"""Applies the field policy to what was learnt under an older one."""

from collections import ChainMap, Counter
from collections.abc import Iterable

import msgspec
from msgspec import Raw
from msgspec.structs import asdict, replace

from kref.monitor.refitter import Refitter
from kref.monitor.reservoir import Reservoir
from kref.records.policy import FieldPolicy
from kref.records.totals import forget
from kref.schemas.errors import SettingsError
from kref.schemas.frame import Frame
from kref.schemas.incident import Example, Examples, Trait
from kref.schemas.notification import Notification
from kref.schemas.report import Incident
from kref.schemas.settings import FieldSettings
from kref.schemas.stored.incidents import Details, OutboxEntry
from kref.schemas.stored.leader import Progress, SampledRecord
from kref.schemas.stored.summary import Totals

_WITHHELD = "(about a field that is now ignored or masked)"


def check_readable(frame: Frame, settings: FieldSettings, remedy: str) -> None:
    """Refuse a frame with a field that these settings never read."""
    if names := list(filter(FieldPolicy(settings).hides, frame.kinds)):
        raise SettingsError(
            f"Frame {frame.id} uses {', '.join(map(repr, names))}, which --ignore leaves out, so "
            f"every record would be flagged. {remedy}"
        )


def redact_totals(totals: Totals, policy: FieldPolicy) -> set[str]:
    """Categories that are masked alike are counted together. It gives the fields that had any."""
    forget(totals, policy.hides)
    masked = set()
    for name, moments in list(totals.numeric.items()):
        if policy.forbids(name, moments.min) and policy.forbids(name, moments.max):
            del totals.numeric[name]
            masked.add(name)
    for name, counts in totals.nominal.items():
        shown: Counter[str] = Counter()
        for category, count in counts.categories.items():
            forbidden = policy.forbids(name, category)
            shown[str(policy.value(name, category)) if forbidden else category] += count
        if shown.keys() != counts.categories.keys():
            counts.categories = dict(shown)
            masked.add(name)
    return masked


def redact_progress(progress: Progress, policy: FieldPolicy) -> None:
    for symptom, onset in progress.symptoms.onsets.items():
        fields = [name for name in onset.fields if not policy.hides(name)]
        progress.symptoms.onsets[symptom] = replace(onset, fields=fields)
    surge = progress.surge
    surge.fields = {name: n for name, n in surge.fields.items() if not policy.hides(name)}


def redact_samples(refitter: Refitter, policy: FieldPolicy) -> None:
    sampler, before = refitter.sampler, list(refitter.sampler.sample)
    sampler.sample = Reservoir(redacted_sample(sampler.sample, policy))
    sampler.recent = Reservoir(redacted_sample(sampler.recent, policy))
    hidden = refitter.reference and any(map(policy.hides, refitter.reference.presence))
    if hidden or refitter.forbidden or list(sampler.sample) != before:
        refitter.reference = None


def redacted_sample(members: Iterable[SampledRecord], policy: FieldPolicy) -> list[SampledRecord]:
    """Only those that change are new objects, and so are stored again."""
    members = list(members)
    records = policy.sample(policy.records([member.record for member in members]))
    return [
        member if record == member.record else replace(member, record=record)
        for member, record in zip(members, records, strict=True)
    ]


def shown_by(incident: Incident, details: Details) -> dict[str, str]:
    """The values that an incident gives. Its title and chart may name one of its several slices."""
    return dict(ChainMap(incident.slice, *details.slices))


def redacted(incident: Incident, details: Details, policy: FieldPolicy) -> Incident | None:
    """None if it is about what may no longer be shown."""
    if _is_about_forbidden(incident, shown_by(incident, details), policy):
        return None
    points = list(map(policy.point, incident.points))
    return replace(incident, fields=_allowed(incident.fields, policy), points=points)


def redacted_details(details: Details, policy: FieldPolicy) -> Details:
    def forbidden(trait: Trait) -> bool:
        values = (trait.inside, trait.outside) if trait.kind == "numeric" else (trait.category,)
        return any(policy.forbids(trait.field, value) for value in values)

    return replace(
        details,
        slices=[its for its in details.slices if not _forbids_any(its, policy)],
        traits=[trait for trait in details.traits if not forbidden(trait)],
    )


def redacted_examples(examples: Examples, policy: FieldPolicy) -> Examples:
    lists = asdict(examples).items()
    return Examples(**{name: [redacted_example(e, policy) for e in some] for name, some in lists})


def redacted_example(example: Example, policy: FieldPolicy) -> Example:
    record = msgspec.json.decode(example.record)
    return replace(
        example,
        point=policy.point(example.point),
        record=Raw(msgspec.json.encode(record and policy.record(record))),
        values={name: v for name, v in example.values.items() if not policy.forbids(name, v)},
    )


def redacted_entry(entry: OutboxEntry, policy: FieldPolicy) -> OutboxEntry:
    """It is still sent, so that whoever heard of an incident hears of its end."""

    def allowed(notification: Notification, shows: dict[str, str]) -> Notification:
        if not _is_about_forbidden(notification, shows, policy):
            return replace(notification, fields=_allowed(notification.fields, policy))
        blank = replace(notification, title=_WITHHELD, slice={}, fields={})
        return replace(blank, observed=None, expected=None)

    new, old = allowed(entry.notification, entry.shows), entry.replaces
    if old:  # Only its labels are needed, and its title may show more.
        old = replace(allowed(old, old.slice), title=_WITHHELD)
    shows = {} if new.title == _WITHHELD else entry.shows
    return replace(entry, notification=new, shows=shows, replaces=old)


def _is_about_forbidden(
    it: Incident | Notification, shows: dict[str, str], policy: FieldPolicy
) -> bool:
    named = (name for name in it.fields if name in it.title)
    return any(map(policy.hides, named)) or _forbids_any(shows, policy)


def _forbids_any(values: dict[str, str], policy: FieldPolicy) -> bool:
    return any(policy.forbids(*pair) for pair in values.items())


def _allowed(fields: dict[str, int], policy: FieldPolicy) -> dict[str, int]:
    return {name: count for name, count in fields.items() if not policy.hides(name)}
