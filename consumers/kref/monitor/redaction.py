"""Removes what was stored about fields that the settings now ignore."""

from collections.abc import Sequence

from msgspec.structs import replace

from kref.records.paths import Paths
from kref.records.totals import forget
from kref.schemas.errors import SettingsError
from kref.schemas.frame import Frame
from kref.schemas.point import Point
from kref.schemas.settings import FieldSettings
from kref.schemas.stored.leader import SampledRecord, Snapshot


def ignored_fields(frame: Frame, settings: FieldSettings) -> list[str]:
    """The frame's fields that these settings never read, so that every record would lack them."""
    ignored = Paths(settings.ignore)
    return [name for name in frame.kinds if name in ignored]


def check_readable(frame: Frame, settings: FieldSettings, remedy: str) -> None:
    if names := ignored_fields(frame, settings):
        raise SettingsError(
            f"Frame {frame.id} uses {', '.join(map(repr, names))}, which --ignore leaves out, so "
            f"every record would be flagged. {remedy}"
        )


def redacted(snapshot: Snapshot, ignored: Paths) -> Snapshot:
    """Sampled records that change are new objects, so that they are stored again."""
    if not ignored:
        return snapshot
    if snapshot.totals:
        forget(snapshot.totals, ignored.__contains__)
    if progress := snapshot.progress:
        for symptom, onset in progress.symptoms.onsets.items():
            fields = [name for name in onset.fields if name not in ignored]
            progress.symptoms.onsets[symptom] = replace(onset, fields=fields)
        surge = progress.surge
        surge.fields = {name: n for name, n in surge.fields.items() if name not in ignored}
    if incidents := snapshot.incidents:
        for point in incidents.recent:
            _redact_point(point, ignored)
        for incident in incidents.listed:
            incident.fields = {
                name: n for name, n in incident.fields.items() if name not in ignored
            }
            for point in incident.points:
                _redact_point(point, ignored)
    sample, reference = _without(snapshot.sample, ignored), snapshot.reference
    if sample != snapshot.sample or (reference and any(n in ignored for n in reference.presence)):
        reference = None
    recent = _without(snapshot.recent, ignored)
    return snapshot._replace(sample=sample, recent=recent, reference=reference)


def _without(members: Sequence[SampledRecord], ignored: Paths) -> tuple[SampledRecord, ...]:
    paths = {path for member in members for path in member.record}
    unwanted = {path for path in paths if path in ignored}
    return tuple(
        member
        if unwanted.isdisjoint(member.record)
        else replace(member, record={k: v for k, v in member.record.items() if k not in unwanted})
        for member in members
    )


def _redact_point(point: Point, ignored: Paths) -> None:
    point.why = [
        reason
        for reason in point.why or []
        if not any(name in ignored for name in [reason.field, *(reason.given or [])])
    ] or None
    point.missing = [name for name in point.missing or [] if name not in ignored] or None
    kept = (point.keep or {}).items()
    point.keep = {name: value for name, value in kept if not _holds(name, value, ignored)} or None


def _holds(path: str, value: object, ignored: Paths) -> bool:
    """Whether a kept value is, or has inside it, an ignored field."""
    if path in ignored:
        return value is not None
    if isinstance(value, list):
        value = dict(enumerate(value))
    return isinstance(value, dict) and any(
        _holds(f"{path}.{key}", item, ignored) for key, item in value.items()
    )
