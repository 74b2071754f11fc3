"""Compares sampled records with one frame, a window at a time."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kref.monitor.drift import Drift
from kref.projection.projector import Projector
from kref.projection.quality import measure_quality, pearson_quality
from kref.records.columns import Columns
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.report import FieldHealth, Quality
from kref.schemas.stored.leader import Moment, Reference

_WINDOW = 200
_RECENT = 1000
_HELD_OUT = 50
"""Quality on fewer records than this is mostly chance."""
_FIRST_WINDOWS, _MEASURE_EVERY = 5, 3
"""Quality costs more than all else here, so after a frame's first windows only some have it."""
_SETTLED_WINDOWS, _STILL = 10, 0.04


class DriftReport(NamedTuple):
    """What one window showed."""

    began: Moment
    reshaped: list[str]
    drifting: list[str]
    pearson: float | None


class DriftMonitor:
    """Measures drift and quality. It stores nothing: a new leader catches up in a few windows."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._projector = Projector(frame)
        self._drift: Drift | None = None
        self._recent: deque[Record] = deque(maxlen=_RECENT)
        self._window: list[Record] = []
        self._began = Moment(0, None)
        self._windows = 0

    @property
    def held_out(self) -> bool:
        return len(self._recent) >= _HELD_OUT

    @property
    def settled(self) -> bool:
        """Whether many windows have passed, and the latest show no sign of drift."""
        if self._drift is None or self._windows < _SETTLED_WINDOWS:
            return False
        return max(self._drift.distance.values()) < _STILL

    def reset(self) -> None:
        self._drift, self._window = None, []

    def observe(
        self, records: list[Record], began: Moment, reference: Reference | None
    ) -> DriftReport | None:
        """Take records that the frame was not fitted to. There is a report if a window fills."""
        self._recent += records
        if not self._window:
            self._began = began
        self._window += records
        if len(self._window) < _WINDOW:
            return None
        window, self._window = self._window, []
        columns = self._mapped(window)
        if reference is None or len(columns) < _WINDOW / 2:
            return None
        self._drift = self._drift or Drift(reference, list(self.frame.kinds))
        self._drift.observe(columns, self._began.time)
        self._windows += 1
        pearson = None
        if self._windows <= _FIRST_WINDOWS or self._windows % _MEASURE_EVERY == 0:
            pearson = pearson_quality(self._projector, columns.take(slice(_WINDOW)))
        return DriftReport(self._began, self._drift.reshaped(window), self._drift.worst(), pearson)

    def quality(self, sample: Sequence[Record]) -> Quality | None:
        """On recent records or, until there are enough of those, on `sample`."""
        columns = self._mapped(self._recent if self.held_out else sample)
        if not len(columns):
            return None
        distance = self._drift.distance if self._drift else {}
        drifting = self._drift.drifting if self._drift else {}
        return Quality(
            frame=self.frame.id,
            records=len(columns),
            held_out=self.held_out,
            views=measure_quality(self._projector, columns),
            fields={
                name: FieldHealth(
                    drift=distance.get(name, 0),
                    drifting=name in drifting,
                    drifting_since=drifting.get(name),
                    out_of_bounds=share,
                )
                for name, share in self._projector.out_of_bounds(columns).items()
            },
        )

    def _mapped(self, records: Iterable[Record]) -> Columns:
        columns = Columns.of(list(records), self.frame.kinds)
        return columns.take(columns.occupied())
