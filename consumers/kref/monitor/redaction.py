"""Applies the field policy to what was learnt under an older one."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from kref.monitor.refitter import Refitter
from kref.monitor.reservoir import Reservoir
from kref.records.policy import FieldPolicy
from kref.records.totals import forget
from kref.schemas.errors import SettingsError
from kref.schemas.frame import Frame
from kref.schemas.settings import FieldSettings
from kref.schemas.stored.leader import Progress, SampledRecord
from kref.schemas.stored.summary import Totals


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
