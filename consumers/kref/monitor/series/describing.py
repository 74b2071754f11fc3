"""Fills an incident's public keys in from its findings."""

from collections import Counter
from operator import attrgetter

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
_SILENT, _NEARLY_SILENT = 0.02, 0.15
"""A volume that falls to the first share of what was expected has stopped. So has one at the
second, if its first and last windows could hold all that came."""
_TRIFLE = 0.01
"""A finding with less than this share of the strongest one's evidence cannot be the chief."""
_PEER = 0.1
"""A finding with less than this share of the chief one's evidence has no say in the slice."""


def describe(case: OpenIncident, causes: Causes, names: Names) -> Finding:
    """Say what is now known of an incident. Returns the finding that its figures are of."""
    incident, records = case.incident, causes.records
    causes.find_roots(case.findings)
    peers = _account(case, causes, records, names)
    chief = peers[0]
    incident.kind = _kind(chief, causes.length)
    incident.slice = causes.common_slice(peers, names)
    start = min(peer.start for peer in peers)
    incident.start = start if start <= incident.opened else incident.start
    incident.observed, incident.expected = map(_rounded, chief.shown)
    incident.count = sum(map(_count, peers))

    if chief.measure in ("flagged", "failures") or (chief.new and incident.severity == "alert"):
        column = BLAME if chief.measure == "flagged" else FAILURE
        for way, _ in records.commonest(column, chief.slice, chief.start).most_common(1):
            case.subject = names.get(way, case.subject)
    elif not chief.new:
        case.subject = chief.number or "", ""
    fields = Counter({case.subject[0]: incident.count} if case.subject[0] else {})
    for root in roots(case):
        if root.number and root.number != chief.number:
            fields[root.number] += _count(root)
    incident.fields = dict(list(fields.items())[:_FIELDS])
    example = causes.common_slice([chief], names) if len(peers) > 1 or chief.new else {}
    incident.title = title(incident, " ".join(filter(None, case.subject)), example, len(peers) - 1)
    _add_examples(incident, records)
    return chief


def _account(case: OpenIncident, causes: Causes, records: Records, names: Names) -> list[Finding]:
    """The finding that tells an incident best, and then any like it in other slices."""
    least = _TRIFLE * max(root.evidence for root in roots(case))
    telling = [root for root in roots(case) if root.evidence >= least or root.new] or roots(case)
    chief = min(telling, key=lambda root: _precedence(root, records.layout.outcomes))
    peers = [chief] + [
        root
        for root in roots(case)
        if alike(root, chief) and root.new == chief.new and root is not chief
        if root.evidence >= _PEER * chief.evidence
    ]
    if len(peers) > 1:
        common = causes.common_slice(peers, names)
        return [f for f in case.findings if alike(f, chief) and f.slice == common][:1] or peers
    return [narrowed(chief, records, names)]


def _precedence(finding: Finding, outcomes: tuple[str, ...]) -> tuple[bool, bool, bool]:
    """Failures say more than what comes with them, and flagged records less than anything."""
    cause = finding.slice.keys().isdisjoint(outcomes)
    echo = finding.measure == "flagged" or not cause
    return echo, not finding.new, finding.measure != "failures"


def _kind(finding: Finding, length: int) -> IncidentKind:
    if finding.new:
        return "new"
    if finding.measure == "count":
        windows = finding.weight * 1000 / length
        share = min(max(_SILENT, 2 / windows), _NEARLY_SILENT)
        return "silence" if finding.observed <= share * finding.expected else "volume"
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
