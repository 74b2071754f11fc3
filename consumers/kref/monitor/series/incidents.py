"""Opens, joins and closes incidents as windows close."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np

from kref.monitor.series import findings as found
from kref.monitor.series import recurrence
from kref.monitor.series.causes import Causes, roots
from kref.monitor.series.describing import describe
from kref.monitor.series.episodes import SPAN
from kref.monitor.series.history import History, Records
from kref.monitor.series.leaves import FAILURE, Leaves
from kref.monitor.series.series import PROBATION, Series
from kref.monitor.series.windows import Window, Windows
from kref.schemas.report import Incident, Resolution, Severity
from kref.schemas.settings import Settings
from kref.schemas.stored.series import Finding, OpenIncident, StoredIncidents
from kref.schemas.tally import FINEST_WINDOW, Tally

_CLOSED = 200
_OPEN = 100
"""Past this many, a finding joins the newest incident: so much at once has one cause."""
_FINDINGS = 40
"""An incident is described by its strongest. The rest only keep it open."""
_HOLD = 5
"""An incident stays open for this many windows after it recovers, in case it flaps."""
_SPARE_NAMES = 10_000


class Incidents:
    """The stream in time: tallies go in, and incidents come out. It has no I/O and no clock."""

    def __init__(
        self, settings: Settings, stored: bytes | None = None, earlier: Iterable[Incident] = ()
    ) -> None:
        """`stored` is from `dump`. `earlier` are closed incidents from elsewhere, newest first."""
        state = msgspec.msgpack.decode(stored, type=StoredIncidents) if stored else None
        self._settings = settings
        self._windows = Windows(state.windows if state else None)
        self._series = Series(settings.false_alarm_rate, state.series if state else None)
        self._history = History(state.history if state else None)
        self._open = state.open if state else []
        self._closed = state.closed if state else list(earlier)
        self._precedents = state.precedents if state else []
        self._last_id = state.last_id if state else max((i.id for i in self._closed), default=0)
        self._changed: dict[int, Incident] = {}
        self._most_names = _SPARE_NAMES

    def dump(self) -> bytes:
        """All its state, at about 900 bytes a series."""
        state = StoredIncidents(
            self._windows.stored(),
            self._series.stored(),
            self._history.stored(),
            self._open,
            self._closed,
            self._precedents,
            self._last_id,
        )
        return msgspec.msgpack.encode(state)

    @property
    def window(self) -> int:
        """The length that workers should tally by, in milliseconds."""
        return max(self._windows.length or 0, FINEST_WINDOW)

    @property
    def listed(self) -> list[Incident]:
        """Those that are open and the latest closed ones, newest first."""
        incidents = [*(case.incident for case in self._open), *self._closed]
        return sorted(incidents, key=lambda incident: -incident.id)

    @property
    def series(self) -> int:
        return len(self._series)

    @property
    def dropped(self) -> int:
        """The series that the latest window had no room for."""
        return self._series.dropped

    @property
    def late(self) -> int:
        """The records that came after their window had closed."""
        return self._windows.late

    def absorb(self, tallies: Iterable[Tally]) -> None:
        """Take tallies, in any order."""
        for tally in tallies:
            self._windows.add(Leaves.of(tally, self._series.names))

    def advance(self, watermark: int) -> list[Incident]:
        """Judge the windows that end by this time. Returns the incidents that opened or changed."""
        return self._judge(self._windows.close(watermark))

    def finish(self) -> list[Incident]:
        """Judge all that is left at the end of a file. Returns what changed, and what is open."""
        changed = {incident.id: incident for incident in self._judge(self._windows.finish())}
        for case in self._open:
            self._refresh(case)
            self._describe(case, *self._now())
        return list((changed | {case.incident.id: case.incident for case in self._open}).values())

    def skip(self, until: int) -> None:
        """Records may have been lost from the watermark to this time, which is not silence."""
        self._windows.skip(until)

    def accept(self, id: int) -> Incident | None:
        """Close an open incident, and take what its series now do as normal."""
        case = next((case for case in self._open if case.incident.id == id), None)
        if case:
            self._close(case, "accepted")
        return case.incident if case else None

    def adopted(self) -> None:
        """The frame has adopted what was being flagged, so the flags' end will be no recovery."""
        for case in self._open:
            case.adopted = True

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        """Drop all that is known of some fields, and the incidents that show their values."""
        self._windows.forget(unwanted)
        for case in list(self._open):
            if any(unwanted(name) for f in case.findings for name in (*f.slice, f.number or "")):
                self._close(case, "accepted")
        if any(unwanted(field) for field, _ in self._series.names.values()):
            self._series.forget(unwanted)
            self._history.forget(unwanted)
            self._precedents = []
        self._closed = [i for i in self._closed if not any(map(unwanted, _fields_shown(i)))]

    @property
    def _length(self) -> int:
        return self._windows.length or FINEST_WINDOW

    def _judge(self, windows: Iterable[Window]) -> list[Incident]:
        for window in windows:
            if window.early and not (window.leaves or self._open):
                continue
            self._series.observe(window)
            if window.leaves:
                self._history.add(window.leaves)
            now, length = window.end, self._length
            fresh = [
                *found.novelties(self._series, now, length),
                *found.episodes(self._series, now),
            ]
            if fresh or self._open:
                self._update(fresh, now, length)
        if len(self._series.names) > self._most_names:
            self._prune_names()
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def _now(self) -> tuple[Causes, Records]:
        assert self._series.layout and self._windows.closed is not None
        records = self._history.records(self._series.layout)
        return Causes(records, self._windows.closed, self._length), records

    def _update(self, fresh: list[Finding], now: int, length: int) -> None:
        causes, records = self._now()
        # An incident is looked at afresh ever less often, and whenever it gains a finding.
        due = [c for c in self._open if now - c.described >= (now - c.incident.opened) / 4]
        for case in self._open if fresh else due:
            self._refresh(case)
        known = self._last_id
        for finding in causes.in_turn(fresh):
            home = self._place(finding, fresh, causes, records, now, length)
            if home and not any(home is each for each in due):
                due.append(home)
        for case in due:
            if case.incident.id > known and case.incident.severity == "alert":
                case.usual_end = recurrence.usual_end(
                    self._precedents, case.findings, causes, length
                )
                if case.usual_end:
                    case.incident.severity = "notice"
            self._describe(case, causes, records)
        for case in list(self._open):
            self._review(case, now, length)

    def _place(
        self,
        finding: Finding,
        peers: Sequence[Finding],
        causes: Causes,
        records: Records,
        now: int,
        length: int,
    ) -> OpenIncident | None:
        """Give a finding to the incident that explains it, or to a new one."""
        if finding.new:
            failed = records.commonest(FAILURE, finding.slice, finding.start).total()
            harmless = (
                2 * failed < records.counts(finding.start)[records.within(finding.slice)].sum()
            )
        else:
            harmless = found.is_turnover(finding, self._series, length)
        alerts = [
            case for case in self._open if case.incident.severity == "alert" or case.usual_end
        ]
        home = causes.home(finding, alerts, peers)
        if harmless and (finding.new or isinstance(home, str)):
            notices = [case for case in self._open if not any(case is each for each in alerts)]
            same = (
                c
                for c in notices
                if any(f.slice.keys() == finding.slice.keys() for f in c.findings)
            )
            home = next(same, causes.home(finding, notices, peers))
            case = self._begin("notice", now) if isinstance(home, str) else home
            if not finding.new:
                self._settle(finding, now)
        elif home == "unsure":
            return None
        elif isinstance(home, str):
            case = self._begin("alert", now) if len(alerts) < _OPEN else alerts[-1]
        else:
            case = home
        if finding.open and not finding.new:
            table = self._series.table(finding.measure)
            table.catalogue.incidents[found.slot_of(finding, table)] = case.incident.id
        finding.root = causes.is_root(finding, case.findings)
        case.findings.append(finding)
        return case

    def _settle(self, finding: Finding, now: int) -> None:
        """Let a count learn its new level. A value that is still growing is still new."""
        table = self._series.counts
        slot = np.array([found.slot_of(finding, table)])
        table.detector.accept(slot)
        if finding.rise:
            self._series.renew(slot, now)
        finding.open = False

    def _begin(self, severity: Severity, now: int) -> OpenIncident:
        self._last_id += 1
        incident = Incident(
            id=self._last_id,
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
        self._open.append(OpenIncident(incident, [], ("", ""), None, now, now, False))
        return self._open[-1]

    def _refresh(self, case: OpenIncident) -> None:
        for finding in case.findings:
            if finding.open:
                found.refresh(finding, self._series, self._windows.closed or 0, self._length)

    def _describe(self, case: OpenIncident, causes: Causes, records: Records) -> None:
        describe(case, causes, records, self._series.names)
        case.incident.end = max(finding.end for finding in roots(case))
        case.findings[_FINDINGS:] = [f for f in case.findings[_FINDINGS:] if f.root][:_FINDINGS]
        case.described = self._windows.closed or 0
        self._changed[case.incident.id] = case.incident

    def _review(self, case: OpenIncident, now: int, length: int) -> None:
        """Close an incident that is over, and raise the alarm for one that should be."""
        incident = case.incident
        lasting = self._lasts(case, length)
        if lasting:
            case.active = now
        if incident.severity == "notice" and not case.usual_end:
            if now - max(finding.start for finding in case.findings) >= max(
                PROBATION, _HOLD * length
            ):
                gone = not lasting and all(finding.new for finding in case.findings)
                self._close(case, "recovered" if gone else "became normal")
        elif now - case.active >= _HOLD * length:
            only_flags = all(finding.measure == "flagged" for finding in case.findings)
            self._close(case, "became normal" if case.adopted and only_flags else "recovered")
        elif case.usual_end and incident.end > case.usual_end:
            incident.severity, incident.opened, case.usual_end = "alert", now, None
            self._changed[incident.id] = incident
        elif lasting and now - incident.opened >= self._patience(length):
            self._close(case, "became normal")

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
                if not out.all():
                    self._refresh(case)
                    table.catalogue.incidents[slots[~out]] = 0
        return lasting

    def _patience(self, length: int) -> float:
        if self._windows.untimed:
            return max(self._settings.adopt_after_records, 2 * _HOLD * length)
        return max(1000 * self._settings.normal_after_seconds, 2 * _HOLD * length)

    def _close(self, case: OpenIncident, resolution: Resolution) -> None:
        incident = case.incident
        self._refresh(case)
        self._describe(case, *self._now())
        incident.ongoing, incident.resolution = False, resolution
        for table in self._series.counts, self._series.levels:
            slots = np.flatnonzero(table.catalogue.incidents == incident.id)
            (table.detector.end if resolution == "recovered" else table.detector.accept)(slots)
            table.catalogue.incidents[slots] = 0
        if resolution == "recovered":
            recurrence.remember(self._precedents, case)
        elif incident.severity == "alert":
            for root in roots(case):
                self._series.accept(root)
        self._open = [each for each in self._open if each is not case]
        self._closed = [incident, *self._closed][:_CLOSED]
        self._changed[incident.id] = incident

    def _prune_names(self) -> None:
        pending = (leaves.values.ravel() for leaves in self._windows.pending)
        used = np.concatenate([*self._series.hashes(), *self._history.hashes(), *pending])
        names = self._series.names
        for unused in np.setdiff1d(np.array(list(names), np.uint64), used).tolist():
            if names[unused][1]:
                del names[unused]
        self._most_names = 2 * len(names) + _SPARE_NAMES


def _fields_shown(incident: Incident) -> list[str]:
    return [*incident.slice, *incident.fields]
