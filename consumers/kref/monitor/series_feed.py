"""Feeds the series in steps that can be logged, and taken again by another leader."""

import traceback
from collections.abc import Sequence

from msgspec.structs import replace

from kref.monitor.series import Incidents
from kref.schemas.report import Incident
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import SeriesStep, Snapshot


class SeriesFeed:
    """Gather a step in `next`, and then `take` it.

    If it `outlasts_bugs`, a step that trips one starts the series afresh. Otherwise every leader
    would fail on that step, and workers would stop once the journal was full.
    """

    def __init__(self, settings: Settings, snapshot: Snapshot, outlasts_bugs: bool) -> None:
        self._settings, (dump, steps) = settings, snapshot.series
        self._outlasts_bugs = outlasts_bugs
        self.damage: str | None = None
        try:
            self.incidents = Incidents(settings, dump, _closed(snapshot.incidents))
        except (ValueError, KeyError, TypeError) as error:
            self.damage = f"The stored series are damaged ({error}), and are being learnt again."
            self.incidents, dump = Incidents(settings, None, _closed(snapshot.incidents)), None
        for step in steps if dump else ():
            for id, accepted in step.verdicts:
                self._rule(id, accepted)
            self._apply(step)
        self.next, self._watermark = _empty(), 0
        self.next.edited = bool(self.damage)

    def rule(self, id: int, accepted: bool) -> Incident | None:
        """Accept an incident or take that back, at once. Returns it, unless that cannot be done."""
        if not self._rule(id, accepted):
            return None
        self.next.verdicts.append((id, accepted))
        return next(incident for incident in self.incidents.listed if incident.id == id)

    def take(
        self, watermark: int | None, lost_until: int
    ) -> tuple[SeriesStep | None, list[Incident]]:
        """The step, unless there was nothing in it, and the incidents that it changed."""
        step, self.next = self.next, _empty()
        self.damage = None if self.incidents.judging else self.damage
        self._watermark = 0 if step.restart else self._watermark
        if watermark is not None and watermark > self._watermark:
            step.lost_until = min(lost_until, watermark) if lost_until > self._watermark else None
            step.watermark = self._watermark = watermark
        return (None, []) if step == _empty() else (step, self._apply(step))

    def _rule(self, id: int, accepted: bool) -> bool:
        return self.incidents.accept(id) if accepted else self.incidents.take_back(id)

    def _apply(self, step: SeriesStep) -> list[Incident]:
        news = self.incidents.news() + (self._restart() if step.restart else [])
        try:
            if step.adopted:
                self.incidents.adopted()
            self.incidents.absorb(step.tallies)
            if step.lost_until:
                self.incidents.skip(step.lost_until)
            news += self.incidents.advance(step.watermark) if step.watermark else []
        except Exception as error:
            if not self._outlasts_bugs:
                raise
            # The error's own text may quote a record.
            where = traceback.extract_tb(error.__traceback__)[-1]
            self.damage = (
                f"The series failed with {type(error).__name__} in {where.name}, line "
                f"{where.lineno}, and are being learnt again. Please report it."
            )
            news += [each for each in self.incidents.news() if each.title] + self._restart()
            step.edited = True
        return list({incident.id: incident for incident in news}.values())

    def _restart(self) -> list[Incident]:
        """Returns the incidents that this closes."""
        described = [each for each in self.incidents.listed if each.title or not each.ongoing]
        self.incidents = Incidents(self._settings, None, _closed(described))
        return _closed([each for each in described if each.ongoing])


def _empty() -> SeriesStep:
    return SeriesStep([], False, False, False, [], None, None)


def _closed(incidents: Sequence[Incident]) -> list[Incident]:
    """Without its series, nothing would ever end an open one."""
    return [replace(incident, ongoing=False) for incident in incidents]
