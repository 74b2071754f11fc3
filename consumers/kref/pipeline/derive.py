"""Fields that a record does not hold but implies. They join its cells, and so work as any other."""

from collections.abc import Sequence

import numpy as np

from kref.formats import Decoded
from kref.projection.counters.rates import Rates, milliseconds
from kref.records import durations
from kref.records.columns import Mask
from kref.records.paths import Paths
from kref.records.scalars import to_cells
from kref.records.templates import SUFFIX, Templates
from kref.schemas.counters import Counters
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings


class Deriver:
    """Adds the fields that a frame or the settings name, before a batch is laid out as columns."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._ignore = settings, Paths(settings.ignore)
        self._rates = Rates(Counters())
        self.use(None)

    def use(self, frame: Frame | None) -> None:
        """Derive what this frame needs from now on."""
        self._clock = self._settings.time or (frame and frame.clock and frame.clock.field)
        learnt = frame.templates if frame else {}
        sources = sorted({*learnt, *self._settings.derived(SUFFIX)})
        self._templates = {source: Templates(learnt.get(source, ())) for source in sources}
        self.count(frame.counters if frame else Counters())

    def count(self, counters: Counters) -> None:
        """Derive these counters' rates from now on."""
        earlier, self._rates = self._rates, Rates(counters)
        self._rates.inherit(earlier)

    def forget(self) -> None:
        """Take the next readings for the first."""
        self._rates = Rates(self._rates.counters)

    def __call__(self, decoded: Decoded, times: Sequence[int | None]) -> Mask:
        """`times` are by row. It returns the rows that have a reading of some counter."""
        for source, templates in self._templates.items():
            if source in decoded.cells:
                decoded.derive(source, "template", templates(decoded.cells.column(source)))
        counters, cells = self._rates.counters, decoded.cells
        for start, end in list(durations.spans(cells)):
            if start not in self._ignore:
                lengths = durations.durations(cells.column(start), cells.column(end))
                if not np.isnan(lengths).all():
                    decoded.derive(end, durations.NAME, to_cells(lengths))
        if not counters.fields:
            return np.zeros(cells.height, np.bool_)
        if counters.time in (None, self._clock):
            moments = np.array(times, np.float64)
        else:
            moments = milliseconds(cells.column(counters.time or ""), counters.time_format)
        columns = cells.columns(self._rates.kinds)
        readings, rates = (
            self._rates.readings(columns),
            self._rates.advance(columns, moments).rates(),
        )
        for counter, read, rate in zip(counters.fields, readings.T, rates.T, strict=True):
            decoded.derive(counter.name, "rate", to_cells(rate))
            if counter.where:
                decoded.derive(counter.name, "reading", to_cells(read))
                cells.erase(counter.name, np.flatnonzero(~np.isnan(read)))
        return np.asarray(~np.isnan(readings).all(axis=1))
