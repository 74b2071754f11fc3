"""Feeds the series in steps that can be logged, and taken again by another leader."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from kref.monitor.series import Incidents
from kref.schemas.report import Incident
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import SeriesStep, Snapshot


class SeriesFeed:
    """Gather a step in `next`, and then `take` it."""

    def __init__(self, settings: Settings, snapshot: Snapshot) -> None:
        self._settings, (dump, steps) = settings, snapshot.series
        try:
            self.incidents = Incidents(settings, dump, _closed(snapshot.incidents))
        except msgspec.DecodeError:
            self.incidents, dump = Incidents(settings, None, _closed(snapshot.incidents)), None
        for step in steps if dump else ():
            self._apply(step)
        self.next, self._watermark = _empty(), 0

    def take(
        self, watermark: int | None, lost_until: int
    ) -> tuple[SeriesStep | None, list[Incident]]:
        """The step, unless there was nothing in it, and the incidents that it changed."""
        step, self.next = self.next, _empty()
        self._watermark = 0 if step.restart else self._watermark
        if watermark is not None and watermark > self._watermark:
            step.lost_until = min(lost_until, watermark) if lost_until > self._watermark else None
            step.watermark = self._watermark = watermark
        return (None, []) if step == _empty() else (step, self._apply(step))

    def _apply(self, step: SeriesStep) -> list[Incident]:
        closed = []
        if step.restart:
            closed = _closed(self.incidents.listed)
            self.incidents = Incidents(self._settings, None, closed)
        if step.adopted:
            self.incidents.adopted()
        self.incidents.absorb(step.tallies)
        if step.lost_until:
            self.incidents.skip(step.lost_until)
        return closed + (self.incidents.advance(step.watermark) if step.watermark else [])


def _empty() -> SeriesStep:
    return SeriesStep(
        edited=False, restart=False, adopted=False, tallies=[], lost_until=None, watermark=None
    )


def _closed(incidents: Sequence[Incident]) -> list[Incident]:
    """Without its series, nothing would ever end an open one."""
    return [replace(incident, ongoing=False) for incident in incidents]
