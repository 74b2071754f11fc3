"""Gives each new finding to the incident that explains it, or to a new alert or notice."""

from collections.abc import Iterator, Sequence

import numpy as np

from kref.monitor.series.causes import Causes, alike
from kref.monitor.series.findings import is_turnover, slot_of
from kref.monitor.series.leaves import FAILURE
from kref.monitor.series.series import Series
from kref.schemas.record import CLUSTER
from kref.schemas.report import Incident, Severity
from kref.schemas.stored.series import Cases, Finding, OpenIncident

_OPEN = 100
"""Past this many, a finding joins the newest incident: so much at once has one cause."""
_LATEST = 5
"""Of the closed incidents, those that a level may be rebounding from."""


class Assigner:
    """For the findings of one window."""

    def __init__(self, cases: Cases, series: Series, causes: Causes) -> None:
        self._cases, self._series, self._causes = cases, series, causes

    def assign(self, findings: Sequence[Finding]) -> Iterator[OpenIncident]:
        """The incident of each one that is given any."""
        own = [finding for finding in findings if CLUSTER not in finding.slice]
        for finding in self._causes.in_turn(own):
            if case := self._home(finding, own):
                if finding.open and not finding.new:
                    table = self._series.table(finding.measure)
                    table.catalogue.incidents[slot_of(finding, table)] = case.incident.id
                finding.root = self._causes.is_root(finding, case.findings)
                case.findings.append(finding)
                yield case
        # A change in a cluster's count is a notice, if there is nothing else to say.
        clusters = self._series.layout.clusters if self._series.layout else ()
        for finding in (each for each in findings if CLUSTER in each.slice):
            self._settle(finding)
            if not self._cases.open and finding.slice[CLUSTER] in clusters:
                (case := self._begin("notice")).findings.append(finding)
                yield case

    def _home(self, finding: Finding, peers: Sequence[Finding]) -> OpenIncident | None:
        causes, alerts, notices = self._causes, list[OpenIncident](), list[OpenIncident]()
        for case in self._cases.open:
            if case.incident.severity == "alert" or case.usual_end:
                alerts.append(case)
            elif CLUSTER not in case.findings[0].slice:
                notices.append(case)
        earlier = [case.findings for case in alerts + notices]
        earlier += [each.findings for each in self._cases.precedents[-_LATEST:]]
        if any(causes.is_rebound(finding, findings) for findings in earlier):
            self._settle(finding)
            return None
        if not self._is_harmless(finding):
            home = causes.home(finding, alerts, peers)
            if home == "own":
                return self._begin("alert") if len(alerts) < _OPEN else alerts[-1]
            return None if home == "unsure" else home
        if not finding.new:
            # A pod that is replaced while it is slow has nothing to add to the alert about that.
            counts = [case for case in alerts if any(alike(finding, f) for f in case.findings)]
            if isinstance(home := causes.home(finding, counts, peers), OpenIncident):
                return home
            self._settle(finding)
        for case in notices:
            if any(each.slice.keys() == finding.slice.keys() for each in case.findings):
                return case
        home = causes.home(finding, notices, peers)
        return home if isinstance(home, OpenIncident) else self._begin("notice")

    def _is_harmless(self, finding: Finding) -> bool:
        if not finding.new:
            return is_turnover(finding, self._series, self._causes.length)
        records = self._causes.records
        failed = records.commonest(FAILURE, finding.slice, finding.start).total()
        return bool(2 * failed < records.counts(finding.start)[records.within(finding.slice)].sum())

    def _settle(self, finding: Finding) -> None:
        """Let a series learn its new level. A value that is still growing is still new."""
        table = self._series.table(finding.measure)
        slot = np.array([slot_of(finding, table)])
        table.detector.accept(slot)
        if finding.rise and finding.measure == "count":
            self._series.renew(slot, self._causes.now)
        finding.open = False

    def _begin(self, severity: Severity) -> OpenIncident:
        cases, now = self._cases, self._causes.now
        cases.last_id += 1
        incident = Incident(
            id=cases.last_id,
            start=now,
            opened=now,
            end=now,
            count=0,
            ongoing=True,
            peak=0,
            fields={},
            points=[],
            severity=severity,
        )
        cases.open.append(OpenIncident(incident, [], ("", ""), None, now, now, now, False))
        return cases.open[-1]
