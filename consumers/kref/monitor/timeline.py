"""The stream's traffic over the service's own time: by the second lately, and coarser before."""

from msgspec.structs import replace

from kref.schemas.report import Tick
from kref.schemas.stored.summary import Totals

_SECONDS, _MOVED_AT_ONCE = 900, 60
_HOUR, _DAY = 3_600_000, 86_400_000
_LENGTHS = ((6 * _HOUR, 60), (2 * _DAY, 600), (31 * _DAY, 3600))
"""Up to each age, a tick lasts this many seconds. Older ones are dropped."""


class Timeline:
    """`past` is replaced about once a minute, so it need not be stored at every step."""

    def __init__(self, past: list[Tick], recent: list[Tick]) -> None:
        self.past, self.recent = past, recent

    def add(self, time: int, totals: Totals, frame: str, quality: float | None) -> None:
        tick = Tick(
            time=time // 1000 * 1000,
            records=totals.projected,
            anomalies=totals.anomalies,
            rejects=totals.rejected,
            quality=quality,
            frame=frame,
        )
        _append(self.recent, tick)
        if len(self.recent) >= _SECONDS + _MOVED_AT_ONCE:
            self.past = _coarser([*self.past, *self.recent[:-_SECONDS]], time)
            self.recent = self.recent[-_SECONDS:]


def _coarser(ticks: list[Tick], now: int) -> list[Tick]:
    merged: list[Tick] = []
    for tick in ticks:
        if seconds := next((length for age, length in _LENGTHS if now - tick.time < age), None):
            start = tick.time - tick.time % (1000 * seconds)
            _append(merged, replace(tick, time=start, seconds=seconds))
    return merged


def _append(ticks: list[Tick], tick: Tick) -> None:
    """A tick that starts before the last one ends joins it."""
    if not ticks or tick.time >= ticks[-1].time + 1000 * ticks[-1].seconds:
        ticks.append(tick)
        return
    last = ticks[-1]
    last.records += tick.records
    last.anomalies += tick.anomalies
    last.rejects += tick.rejects
    last.frame, last.quality = tick.frame, tick.quality or last.quality
