"""Fills an incident's public keys in from its findings."""

from collections import Counter
from operator import attrgetter

from msgspec.structs import replace

from kref.monitor.series.causes import Causes, alike, roots
from kref.monitor.series.history import Records
from kref.monitor.series.leaves import BLAME, FAILURE, Names
from kref.monitor.series.narrowing import narrowed
from kref.monitor.series.titles import title
from kref.schemas.report import Incident, IncidentKind
from kref.schemas.stored.series import Finding, OpenIncident

_FIELDS = 10
_EXAMPLES = 4
"""Of the strongest flagged records, and of the latest."""
_SILENT = 0.02
"""A volume that falls to this share of what was expected has stopped."""
_TRIFLE = 0.01
"""A finding with less than this share of the strongest one's evidence cannot be the chief."""
_PEER = 0.1
"""A finding with less than this share of the chief one's evidence has no say in the slice."""


def describe(case: OpenIncident, causes: Causes, records: Records, names: Names) -> None:
    """Say what is now known of an incident."""
    incident = case.incident
    causes.find_roots(case.findings)
    least = _TRIFLE * max(root.evidence for root in roots(case))
    telling = [root for root in roots(case) if root.evidence >= least or root.new]
    chief = min(telling or roots(case), key=lambda root: _precedence(root, records.layout.outcomes))
    peers = [
        root
        for root in roots(case)
        if alike(root, chief) and root.new == chief.new and root.evidence >= _PEER * chief.evidence
    ]
    if len(peers) > 1:
        common = causes.common_slice(peers, names)
        peers = [f for f in case.findings if alike(f, chief) and f.slice == common][:1] or peers
        chief = replace(peers[0], key=chief.key)
    if len(peers) == 1:
        chief = peers[0] = narrowed(chief, records, names)
    incident.kind = _kind(chief)
    incident.slice = causes.common_slice(peers, names)
    incident.start = min(root.start for root in peers)
    incident.observed, incident.expected = map(_rounded, chief.shown)
    incident.count = sum(map(_count, peers))

    if chief.measure == "flagged" or chief.measure == "failures" or chief.new:
        column = BLAME if chief.measure == "flagged" else FAILURE
        ways = records.commonest(column, chief.slice, chief.start)
        if ways and (not chief.new or incident.severity == "alert"):
            case.subject = names[ways.most_common(1)[0][0]]
    fields: Counter[str] = Counter()
    for root in sorted(roots(case), key=lambda root: root.key != chief.key):
        if field := root.number or (
            root.key == chief.key and chief.measure != "level" and case.subject[0]
        ):
            fields[field] += _count(root)
    incident.fields = dict(list(fields.items())[:_FIELDS])
    subject = chief.number or " ".join(filter(None, case.subject))
    example = chief.slice if len(peers) > 1 or chief.new else {}
    incident.title = title(incident, subject, example, len(peers) - 1)
    _add_examples(incident, records)


def _precedence(finding: Finding, outcomes: tuple[str, ...]) -> tuple[bool, bool, bool]:
    """Failures say more than what comes with them, and flagged records less than anything."""
    new_cause = finding.new and finding.slice.keys().isdisjoint(outcomes)
    return finding.measure == "flagged", not new_cause, finding.measure != "failures"


def _kind(finding: Finding) -> IncidentKind:
    if finding.new:
        return "new"
    if finding.measure == "count":
        return "silence" if finding.observed <= _SILENT * finding.expected else "volume"
    kinds: dict[str, IncidentKind] = {"failures": "rate", "flagged": "records", "level": "level"}
    return kinds[finding.measure]


def _count(finding: Finding) -> int:
    """The records that show it: those that failed, were flagged, came, or were measured."""
    return round(finding.weight * (1 if finding.measure == "level" else finding.observed))


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _add_examples(incident: Incident, records: Records) -> None:
    found = {p.id: p for p in (*incident.points, *records.examples(incident.slice, incident.start))}
    points = sorted(found.values(), key=lambda point: (point.ts or 0, point.id))
    strongest = sorted(points[:-_EXAMPLES], key=attrgetter("score"), reverse=True)
    incident.points = strongest[:_EXAMPLES] + points[-_EXAMPLES:]
    incident.peak = max((point.score for point in incident.points), default=0)
