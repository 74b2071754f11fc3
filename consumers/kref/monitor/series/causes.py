"""Which findings have one cause, and the smallest slice that explains them."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Literal

from msgspec.structs import replace

from kref.monitor.series.history import Records
from kref.monitor.series.leaves import BLAME, FAILURE, Names, hash_of
from kref.schemas.stored.series import Finding, OpenIncident

_TOGETHER = 5
"""Findings that start within this many windows start together."""
_NESTED = 0.8
"""A slice with this share of its records in another lies within it."""
_OWN_EVIDENCE = 20
"""In nats: what a finding needs beyond an incident that it overlaps, to be one of its own."""
_CROWD = 3
"""This many separate slices that change alike and together have one cause."""
_RIVALS = 10
_FACTOR = 5
"""A cube root that grows more than this had next to nothing to multiply."""
_FIELD_PRICE = 2
"""In nats: what each field in a slice must add to its evidence, as there are more to choose
from."""


def rank(finding: Finding) -> tuple[bool, float, list[tuple[bool, str]], int]:
    """A sort key that puts the best account of a change first. Of equals, a template says most."""
    telling = sorted((not v, f) for f, v in finding.slice.items())
    worth = finding.evidence * (1.001 if any(f.endswith(".template") for f in finding.slice) else 1)
    price = _FIELD_PRICE * len(finding.slice) + sum(not value for value in finding.slice.values())
    return finding.measure == "flagged", price - worth, telling, finding.key


class Causes:
    """Relates findings by the records that they share."""

    def __init__(self, records: Records, now: int, length: int) -> None:
        self.records, self.now, self.length = records, now, length
        self._layout = records.layout

    def in_turn(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those that are likeliest to explain others come first."""
        return sorted(findings, key=lambda f: (not self._is_mix(f), self._is_echo(f), rank(f)))

    def home(
        self, finding: Finding, incidents: Sequence[OpenIncident], peers: Iterable[Finding]
    ) -> OpenIncident | Literal["own", "unsure"]:
        """The incident that a finding belongs to. `peers` came in the same window."""
        parts = [
            max(
                sum(self._part(finding, root) for root in roots(each)),
                *(self._part(finding, other) for other in _rivals(each.findings)),
                0,
            )
            for each in incidents
        ]
        if sum(parts) >= 0.5:
            return incidents[parts.index(max(parts))]
        for incident in incidents:
            if any(
                self._continues(finding, f) for f in roots(incident) + _rivals(incident.findings)
            ):
                return incident
        for incident in incidents:
            own = [root for root in roots(incident) if not self._is_echo(root)]
            if any(self._related(finding, root) for root in own or roots(incident)):
                return incident
        similar = [
            incident
            for incident in incidents
            for root in roots(incident)
            if alike(finding, root) and self._together(finding, root)
        ]
        others = (peer for peer in peers if peer is not finding and alike(finding, peer))
        if (
            similar
            and len(similar) + sum(self._sibling(finding, peer) for peer in others) >= _CROWD - 1
        ):
            return similar[0]
        beyond = finding.evidence * (1 - sum(parts)) ** 2
        return "unsure" if sum(parts) > 0 and beyond < _OWN_EVIDENCE else "own"

    def find_roots(self, findings: list[Finding]) -> None:
        """Sort findings, best first, and mark those that share no records with a better one."""
        findings.sort(key=rank)
        for at, finding in enumerate(findings):
            finding.root = self.is_root(finding, findings[:at]) and not any(
                self._outweighs(other, finding) for other in findings[at + 1 : _RIVALS]
            )

    def is_rebound(self, finding: Finding, earlier: Sequence[Finding]) -> bool:
        """Whether a level only goes back, having learnt its small part of a fault that is over."""
        slack = max(_TOGETHER * self.length, self.now - finding.start)
        return finding.measure == "level" and any(
            self._part(finding, _reversed(root)) >= 0.5
            and self.records.share(finding.slice, root.slice) < _NESTED
            for root in earlier
            if root.root and abs(root.end - finding.start) <= slack
        )

    def is_root(self, finding: Finding, better: Iterable[Finding]) -> bool:
        return not any(
            each.root and alike(finding, each) and self._overlap(finding, each) for each in better
        )

    def common_slice(self, findings: Sequence[Finding], names: Names) -> dict[str, str]:
        """What all the findings' records have in common, without what follows from the rest."""
        implied = [
            self.records.implied(each.slice) | {hash_of(*pair) for pair in each.slice.items()}
            for each in findings
        ]
        common = dict(
            sorted(names[value] for value in set.intersection(*implied) if value in names)
        )
        own = findings[0].slice
        entities = self._layout.entities
        if len(findings) == 1:
            # Several values that only one entity has are better said by its name.
            common = own | {f: common[f] for f in entities if f in common and len(own) > 1}
        # Kinds go last, and are kept where they only repeat a value: they say what is measured.
        for field in sorted(
            common, key=lambda f: (f in entities, f in own, f in self._layout.kinds)
        ):
            rest = {other: value for other, value in common.items() if other != field}
            if hash_of(field, common[field]) in self.records.implied(rest) and (
                rest or field not in own
            ):
                common = rest
        return common

    def _part(self, finding: Finding, root: Finding) -> float:
        """The share of a finding's change that another of the same measure accounts for."""
        if not alike(finding, root):
            return 0
        if finding.measure == "count":
            span = range(root.start, self.now) if root.rise else None
            share = self.records.share(root.slice, finding.slice, span)
        else:
            span = range(max(finding.start, root.start), finding.end)
            share = self.records.share(finding.slice, root.slice, span)
        part = (
            share * (root.observed - root.expected) / (finding.observed - finding.expected or inf)
        )
        # A level's change may be an amount or a factor.
        if finding.measure == "level" and 0 < root.observed < _FACTOR * root.expected:
            return part * max(finding.expected / root.expected, 1)
        return part

    def _outweighs(self, other: Finding, finding: Finding) -> bool:
        """Levels' evidence depends on their noise, so a cause may have less than its effect."""
        lasts = 2 * (other.end - other.start) >= finding.end - finding.start
        part = self._part(finding, other) if finding.measure == "level" and lasts else 0
        return part >= 0.5 and part >= 2 * self._part(other, finding)

    def _continues(self, finding: Finding, root: Finding) -> bool:
        return (
            alike(finding, root) and self._together(finding, root) and self._overlap(finding, root)
        )

    def _related(self, finding: Finding, root: Finding) -> bool:
        if finding.measure == "flagged" and root.measure != "flagged":
            # Records may be flagged long after a level has begun to move.
            inside, all_ = (
                self.records.commonest(BLAME, slice, finding.start).total()
                for slice in (finding.slice | root.slice, finding.slice)
            )
            return inside >= all_ / _CROWD and self._overlap(finding, root)
        if root.measure == "flagged" and finding.number:
            # Or long before: a slow leak is flagged before its level is surely out of range.
            here, everywhere = (
                self.records.commonest(BLAME, slice, root.start)
                for slice in (finding.slice | root.slice, root.slice)
            )
            if 0 < here[hash_of(finding.number)] >= everywhere.total() / _CROWD:
                return True
        if root.new and finding.measure == "failures" and self._overlap(finding, root):
            # A new message that is an error raises the rate of its service, in time.
            failed = self.records.commonest(FAILURE, finding.slice | root.slice, finding.start)
            if 2 * failed.total() >= finding.weight * (finding.observed - finding.expected):
                return True
        if {self._is_echo(finding), self._is_echo(root)} == {True, False} and (
            {finding.measure, root.measure} == {"count", "failures"}
        ):
            return True
        if not self._together(finding, root):
            return False
        own, its = self._without_kinds(finding), self._without_kinds(root)
        if own and own == its:
            return True
        if self._is_mix(finding) or self._is_mix(root):
            return self._overlap(finding, root)
        return self.nested(finding, root)

    def nested(self, finding: Finding, root: Finding) -> bool:
        """Whether either one's slice lies within the other's."""
        share = self.records.share
        return max(share(finding.slice, root.slice), share(root.slice, finding.slice)) >= _NESTED

    def _together(self, finding: Finding, root: Finding) -> bool:
        """A weak change takes long to find, and its start is as uncertain."""
        slack = max(_TOGETHER * self.length, self.now - finding.start)
        return root.start >= finding.start - slack

    def _overlap(self, finding: Finding, other: Finding) -> bool:
        return self.records.share(finding.slice, other.slice) > 0

    def _sibling(self, finding: Finding, other: Finding) -> bool:
        return finding.slice.keys() == other.slice.keys()

    def _is_echo(self, finding: Finding) -> bool:
        """Flagged records, and the count of each status, mostly repeat what other series say."""
        on_outcome = any(field in self._layout.outcomes for field in finding.slice)
        return finding.measure == "flagged" or (finding.measure == "count" and on_outcome)

    def _is_mix(self, finding: Finding) -> bool:
        """A change in the mix of records moves every level and rate that they are part of."""
        return finding.measure == "count" and not self._is_echo(finding)

    def _without_kinds(self, finding: Finding) -> dict[str, str]:
        return {f: value for f, value in finding.slice.items() if f not in self._layout.kinds}


def roots(incident: OpenIncident) -> list[Finding]:
    """The findings that the others follow from."""
    return [finding for finding in incident.findings if finding.root]


def _rivals(findings: Sequence[Finding]) -> list[Finding]:
    """Of findings in order: those that lost to a root, and may yet prove to be the cause."""
    least = findings[0].evidence / 2
    return [f for f in findings[:_RIVALS] if f.slice and not f.root and f.evidence >= least]


def _reversed(finding: Finding) -> Finding:
    return replace(
        finding, rise=not finding.rise, observed=finding.expected, expected=finding.observed
    )


def alike(finding: Finding, other: Finding) -> bool:
    """Whether the same measure moved the same way."""
    return (finding.measure, finding.number, finding.rise) == (
        other.measure,
        other.number,
        other.rise,
    )
