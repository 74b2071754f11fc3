"""Removes what was stored about fields that the settings now ignore."""

from collections.abc import Iterable

from msgspec.structs import replace

from kref.monitor.incidents import Incidents
from kref.monitor.policy import Policy
from kref.monitor.reservoir import Entrant
from kref.records.paths import Paths
from kref.schemas.point import Point


def purge_entrants(entrants: Iterable[Entrant], ignored: Paths) -> tuple[list[Entrant], bool]:
    """Also says whether any changed. Those are new objects, so that they are stored again."""
    entrants = list(entrants)
    paths = {path for entrant in entrants for path in entrant.record} if ignored else set()
    unwanted = {path for path in paths if path in ignored}
    purged = [
        entrant
        if unwanted.isdisjoint(entrant.record)
        else replace(entrant, record={k: v for k, v in entrant.record.items() if k not in unwanted})
        for entrant in entrants
    ]
    return purged, bool(unwanted)


def purge_progress(incidents: Incidents, policy: Policy, ignored: Paths) -> None:
    for symptom, onset in policy.onsets.items():
        fields = [name for name in onset.fields if name not in ignored]
        policy.onsets[symptom] = replace(onset, fields=fields)
    for point in incidents.recent:
        _purge_point(point, ignored)
    for incident in incidents.listed:
        incident.fields = {name: n for name, n in incident.fields.items() if name not in ignored}
        for point in incident.points:
            _purge_point(point, ignored)


def _purge_point(point: Point, ignored: Paths) -> None:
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
