"""The series' one interface: tallies go in, and incidents come out."""

from collections.abc import Callable, Iterable

import msgspec
import numpy as np

from kref.monitor.series import charts
from kref.monitor.series.causes import alike, roots
from kref.monitor.series.history import History
from kref.monitor.series.leaves import Leaves
from kref.monitor.series.lifecycle import Lifecycle
from kref.monitor.series.series import Series
from kref.monitor.series.windows import Window, Windows
from kref.schemas.incident import Chart
from kref.schemas.report import Incident
from kref.schemas.settings import Settings
from kref.schemas.stored.series import Cases, OpenIncident, StoredIncidents
from kref.schemas.tally import FINEST_WINDOW, UNTIMED_WINDOW, Tally

_SPARE_NAMES = 10_000


class Incidents:
    """The stream in time. It has no I/O and no clock."""

    def __init__(
        self, settings: Settings, stored: bytes | None = None, earlier: Iterable[Incident] = ()
    ) -> None:
        """`stored` is from `dump`. `earlier` are closed incidents from elsewhere, newest first."""
        state = msgspec.msgpack.decode(stored, type=StoredIncidents) if stored else None
        self._windows = Windows(state.windows if state else None)
        self._series = Series(settings.false_alarm_rate, state.series if state else None)
        self._history = History(state.history if state else None)
        closed = list(earlier)
        last_id = max((incident.id for incident in closed), default=0)
        self._cases = state.cases if state else Cases([], closed, {}, [], [], last_id)
        self._lifecycle = Lifecycle(
            settings, self._cases, self._windows, self._series, self._history
        )
        self._most_names = _SPARE_NAMES

    def dump(self) -> bytes:
        """All its state."""
        parts = self._windows.stored(), self._series.stored(), self._history.stored()
        return msgspec.msgpack.encode(StoredIncidents(*parts, self._cases))

    @property
    def window(self) -> int:
        """The length that workers should tally by, in milliseconds."""
        return max(self._windows.length or 0, FINEST_WINDOW)

    @property
    def untimed_window(self) -> int:
        """The same in records, for a stream that has no times."""
        return (self._windows.untimed and self._windows.length) or UNTIMED_WINDOW

    @property
    def judging(self) -> bool:
        """Whether it has seen enough to know the stream's pace."""
        return self._windows.length is not None

    @property
    def listed(self) -> list[Incident]:
        """Those that are open and the latest closed ones, newest first."""
        incidents = [*(case.incident for case in self._cases.open), *self._cases.closed]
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
        changed = self._judge(self._windows.finish())
        for case in self._cases.open:
            self._lifecycle.bring_up_to_date(case)
        return list({incident.id: incident for incident in changed + self.news()}.values())

    def news(self) -> list[Incident]:
        """The incidents that have changed since any were last returned."""
        changed, self._lifecycle.changed = self._lifecycle.changed, {}
        return list(changed.values())

    def chart(self, id: int) -> Chart | None:
        """The chief series of a listed incident, before it and during it."""
        trace = self._cases.traces.get(id)
        return charts.chart(trace) if trace else None

    def slices(self, id: int) -> list[dict[str, str]]:
        """The slices that changed as its chief did, that one first. Once closed, only that one."""
        if not (trace := self._cases.traces.get(id)):
            return []
        found = [
            root for case in self._cases.open if case.incident.id == id for root in roots(case)
        ]
        peers = [
            each for each in found if alike(each, trace.finding) and each.key != trace.finding.key
        ]
        return [dict(each.slice) for each in (trace.finding, *peers)]

    def skip(self, until: int) -> None:
        """Records may have been lost from the watermark to this time, which is not silence."""
        self._windows.skip(until)

    def accept(self, id: int) -> bool:
        """Take an incident as normal, if it is open or has lately recovered."""
        return self._lifecycle.accept(id)

    def take_back(self, id: int) -> bool:
        """Undo `accept`, if it was one of the latest."""
        return self._lifecycle.take_back(id)

    def adopted(self) -> None:
        """The frame has adopted what was being flagged, so the flags' end will be no recovery."""
        for case in self._cases.open:
            case.adopted = True

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        """Drop all that is known of some fields, and the incidents that show their values."""
        cases = self._cases
        self._windows.forget(unwanted)
        for case in list(cases.open):
            if any(map(unwanted, _fields_found(case))):
                self._lifecycle.close(case, "accepted")
        if any(unwanted(field) for field, _ in self._series.names.values()):
            self._series.forget(unwanted)
            self._history.forget(unwanted)
            cases.precedents, cases.acceptances = [], []
        cases.closed = [i for i in cases.closed if not any(map(unwanted, [*i.slice, *i.fields]))]
        listed = {incident.id for incident in self.listed}
        cases.traces = {
            id: trace
            for id, trace in cases.traces.items()
            if id in listed and not any(map(unwanted, trace.finding.slice))
        }

    def _judge(self, windows: Iterable[Window]) -> list[Incident]:
        for window in windows:
            if window.early and not (window.leaves or self._cases.open):
                continue
            self._series.observe(window)
            if window.leaves:
                self._history.add(window.leaves)
            self._lifecycle.update()
        if len(self._series.names) > self._most_names:
            self._prune_names()
        return self.news()

    def _prune_names(self) -> None:
        pending = (leaves.values.ravel() for leaves in self._windows.pending)
        used = np.concatenate([*self._series.hashes(), *self._history.hashes(), *pending])
        names = self._series.names
        for unused in np.setdiff1d(np.array(list(names), np.uint64), used).tolist():
            if names[unused][1]:
                del names[unused]
        self._most_names = 2 * len(names) + _SPARE_NAMES


def _fields_found(case: OpenIncident) -> list[str]:
    return [name for each in case.findings for name in (*each.slice, each.number) if name]
