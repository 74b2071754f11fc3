"""The life of each incident: from its first finding until it recovers or is taken as normal."""

import numpy as np
from msgspec.structs import replace

from kref.monitor.series import charts, recurrence
from kref.monitor.series import findings as found
from kref.monitor.series.assigning import Assigner
from kref.monitor.series.catalogue import UNKNOWN
from kref.monitor.series.causes import Causes, alike, roots
from kref.monitor.series.describing import describe
from kref.monitor.series.episodes import SPAN
from kref.monitor.series.history import History
from kref.monitor.series.series import PROBATION, Series
from kref.monitor.series.windows import Windows
from kref.schemas.report import Incident, Resolution
from kref.schemas.settings import Settings
from kref.schemas.stored.series import Acceptance, Cases, Finding, OpenIncident, Trace
from kref.schemas.tally import FINEST_WINDOW

_CLOSED, _ACCEPTANCES = 200, 20
_FINDINGS = 40
"""An incident is described by its strongest. The rest only keep it open."""
_HOLD = 5
"""An incident stays open for this many windows after it recovers, in case it flaps."""


class Lifecycle:
    """Keeps the incidents in step with the series. `changed` gathers those that have news."""

    def __init__(
        self, settings: Settings, cases: Cases, windows: Windows, series: Series, history: History
    ) -> None:
        self.cases, self.changed = cases, dict[int, Incident]()
        self._settings, self._windows = settings, windows
        self._series, self._history = series, history

    def update(self) -> None:
        """Take in the window that the series have just judged."""
        now, length, cases = self._now, self._length, self.cases
        fresh = [*found.novelties(self._series, now, length), *found.episodes(self._series, now)]
        if not (fresh or cases.open):
            return
        causes = self._causes()
        # An incident is looked at afresh ever less often, and whenever it gains a finding.
        due = [c for c in cases.open if now - c.described >= (now - c.incident.opened) / 4]
        for case in cases.open if fresh else due:
            self._refresh(case)
        known = cases.last_id
        due += Assigner(cases, self._series, causes).assign(fresh)
        for id, case in {case.incident.id: case for case in due}.items():
            self._describe(case, causes)
            if id > known and case.incident.severity == "alert":
                self._compare(case, causes)
        for case in list(cases.open):
            if trace := cases.traces.get(case.incident.id):
                self._trace(case.incident.id, trace.finding)
            self._review(case)

    def bring_up_to_date(self, case: OpenIncident) -> None:
        self._refresh(case)
        self._describe(case, self._causes())

    def accept(self, id: int) -> bool:
        """Take an incident as normal. If it is over, what is like it is a notice from now on."""
        cases = self.cases
        if case := next((case for case in cases.open if case.incident.id == id), None):
            taught = self._series.save(roots(case), id)
            cases.acceptances = [*cases.acceptances, Acceptance(case, *taught)][-_ACCEPTANCES:]
            self.close(case, "accepted")
            return True
        return self._relabel(id, "recovered", "accepted")

    def take_back(self, id: int) -> bool:
        """Undo `accept`. An incident that is open again recovers by itself if its fault is over."""
        cases = self.cases
        acceptance = next((each for each in cases.acceptances if each.case.incident.id == id), None)
        if acceptance is None:
            return self._relabel(id, "accepted", "recovered")
        cases.acceptances = [each for each in cases.acceptances if each is not acceptance]
        cases.precedents = [each for each in cases.precedents if each.id != id]
        self._series.restore(acceptance.counts, acceptance.levels)
        case = acceptance.case
        case.incident = self.changed[id] = replace(case.incident, ongoing=True, resolution=None)
        case.active = case.since = self._now
        case.adopted = False
        cases.open.append(case)
        cases.closed = [each for each in cases.closed if each.id != id]
        return True

    def close(self, case: OpenIncident, resolution: Resolution) -> None:
        incident, cases = case.incident, self.cases
        self.bring_up_to_date(case)
        incident.ongoing, incident.resolution = False, resolution
        for table in self._series.counts, self._series.levels:
            slots = np.flatnonzero(table.catalogue.incidents == incident.id)
            (table.detector.end if resolution == "recovered" else table.detector.accept)(slots)
            table.catalogue.incidents[slots] = 0
        if resolution == "recovered" or incident.severity == "alert":
            recurrence.remember(cases.precedents, case)
        if resolution != "recovered" and incident.severity == "alert":
            for root in roots(case):
                self._series.accept(root)
        cases.open = [each for each in cases.open if each is not case]
        cases.closed.insert(0, incident)
        for old in cases.closed[_CLOSED:]:
            cases.traces.pop(old.id, None)
        del cases.closed[_CLOSED:]

    @property
    def _now(self) -> int:
        return self._windows.closed or 0

    @property
    def _length(self) -> int:
        return self._windows.length or FINEST_WINDOW

    def _causes(self) -> Causes:
        assert self._series.layout
        return Causes(self._history.records(self._series.layout), self._now, self._length)

    def _compare(self, case: OpenIncident, causes: Causes) -> None:
        """Make a new alert a notice if it has come before, or undoes what became normal."""
        if recurrence.is_return(self.cases.precedents, case.findings):
            self.close(case, "became normal")
        else:
            case.usual_end = recurrence.usual_end(self.cases.precedents, case.findings, causes)
        if case.usual_end or not case.incident.ongoing:
            case.incident.severity = "notice"
            self._describe(case, causes)

    def _relabel(self, id: int, old: Resolution, new: Resolution) -> bool:
        incident = next((each for each in self.cases.closed if each.id == id), None)
        precedent = next((each for each in self.cases.precedents if each.id == id), None)
        if not (incident and precedent and incident.resolution == old and not precedent.lasting):
            return False
        incident.resolution, precedent.accepted = new, new == "accepted"
        self.changed[id] = incident
        return True

    def _trace(self, id: int, finding: Finding) -> None:
        """Carry an incident's chart on. It moves to another series only if little is lost."""
        trace, table = self.cases.traces.get(id), self._series.table(finding.measure)
        reaches = next(iter(table.trail.windows), 0) <= finding.start
        if trace and trace.finding.key == finding.key:
            trace.finding = finding
        elif not trace or reaches or not alike(finding, trace.finding):
            trace = self.cases.traces[id] = Trace(finding, 1, 0, 0, self._length, [])
        if (slot := found.slot_of(trace.finding, table)) != UNKNOWN:
            if not trace.steps:
                trace.dispersion = float(table.detector.episodes.dispersion[slot]) or 1
            since = max(trace.end, int(table.catalogue.born[slot]))
            charts.extend(trace, table.trail.of(slot, since), table.detector.skew_of(slot))

    def _refresh(self, case: OpenIncident) -> None:
        for finding in case.findings:
            if finding.open:
                found.refresh(finding, self._series, self._now, self._length)

    def _describe(self, case: OpenIncident, causes: Causes) -> None:
        chief = describe(case, causes, self._series.names)
        self._trace(case.incident.id, self._series.nearest(chief))
        case.incident.end = max(finding.end for finding in roots(case))
        case.findings[_FINDINGS:] = [f for f in case.findings[_FINDINGS:] if f.root][:_FINDINGS]
        case.described = self._now
        self.changed[case.incident.id] = case.incident

    def _review(self, case: OpenIncident) -> None:
        """Close an incident that is over, and raise the alarm for one that should be."""
        incident, now, length = case.incident, self._now, self._length
        lasting = self._lasts(case, length)
        if lasting:
            case.active = now
        if incident.severity == "notice" and not case.usual_end:
            if now - max(finding.start for finding in case.findings) >= max(
                PROBATION, _HOLD * length
            ):
                gone = not lasting and all(finding.new for finding in case.findings)
                self.close(case, "recovered" if gone else "became normal")
        elif now - case.active >= _HOLD * length:
            only_flags = all(finding.measure == "flagged" for finding in case.findings)
            self.close(case, "became normal" if case.adopted and only_flags else "recovered")
        elif case.usual_end and incident.end > case.usual_end:
            incident.severity, incident.opened = "alert", now
            case.since, case.usual_end = now, None
            self.changed[incident.id] = incident
        elif lasting and now - case.since >= self._patience(length):
            self.close(case, "became normal")

    def _lasts(self, case: OpenIncident, length: int) -> bool:
        """A thin slice takes long to prove its recovery, so it counts only while it looks amiss."""
        lasting = any(finding.new and finding.open for finding in case.findings)
        keys = np.array([root.key for root in roots(case)], np.uint64)
        for table in self._series.counts, self._series.levels:
            if len(slots := np.flatnonzero(table.catalogue.incidents == case.incident.id)):
                out = table.detector.episodes.side[slots] != 0
                amiss = table.detector.episodes.tail[SPAN, slots] < _HOLD * length
                root = (table.catalogue.keys[slots, None] == keys).any(axis=1)
                lasting |= bool(np.any(out & (amiss | root)))
                # A surprise that another series explains is no habit of this one.
                table.detector.cusums.peaks[..., slots[~root]] = 0
                if not out.all():
                    self._refresh(case)
                    table.catalogue.incidents[slots[~out]] = 0
        return lasting

    def _patience(self, length: int) -> float:
        if self._windows.untimed:
            return max(self._settings.adopt_after_records, 2 * _HOLD * length)
        return max(1000 * self._settings.normal_after_seconds, 2 * _HOLD * length)
