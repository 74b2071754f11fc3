"""One detector for every series: forecast, weigh the evidence of a change, and learn.

A series is out of range once any of its tests passes its bar. On each side there are two CUSUMs,
and one test that needs no distribution: a count's longest gap, or a level's greatest error.
"""

from abc import ABC, abstractmethod

import numpy as np

from kref.monitor.series.arrays import HOUR, MINUTE, PerSeries, Reals, zeros
from kref.monitor.series.cusums import Cusums, bar_for
from kref.monitor.series.episodes import Episodes
from kref.monitor.series.extremes import Extremes
from kref.monitor.series.families import TINY, Counts, Family, Levels
from kref.monitor.series.forecast import DOUBT, WARM_UP, Expectation, Forecast, Observation
from kref.monitor.series.gaps import FEWEST_REPORTS, Gaps
from kref.monitor.series.seasons import Seasons
from kref.records.columns import Indices, Mask

_STALE = 10
"""An episode with nothing to measure is over after this many of its usual gaps."""
_FALL = 2.5
"""Missing records are never enough evidence in fewer windows than this."""
_SLIGHT = 0.05
"""An error under this share of a level is no extreme, nor is one within its usual noise."""
_UNPRECEDENTED = 2
"""The place of the third test, after the CUSUMs."""


class Runs(PerSeries):
    """How long each series has looked as it does."""

    def __init__(self, size: int) -> None:
        self.totals = zeros(5, 2, 3, size)
        """By side and test: since it last had no evidence."""
        self.idle = zeros(size)
        """Milliseconds since the last observation."""
        self.usual_idle = zeros(size)


class Skew(PerSeries):
    """How far a level's plain mean lies above the cube of its forecast. Users are told that
    mean."""

    def __init__(self, size: int) -> None:
        self.offset = zeros(size)


class Detector(ABC):
    """Judges all the series of one family at once, a window at a time."""

    family: Family
    volume = 0
    """Among counts: the slot of the count of all records."""

    def __init__(self) -> None:
        self.forecast, self.seasons = Forecast(0), Seasons(0)
        self.cusums, self.runs, self.episodes = Cusums(0), Runs(0), Episodes(0)
        self.hour: int | None = None

    @property
    def parts(self) -> dict[str, PerSeries]:
        return {name: part for name, part in vars(self).items() if isinstance(part, PerSeries)}

    def observe(
        self, start: int, end: int, weight: Reals, total: Reals, plain: Reals, series: int
    ) -> Reals:
        """Judge and learn one window, and return it for the trail. No weight means no news."""
        length, runs, episodes = end - start, self.runs, self.episodes
        hour, phase = divmod((start + min(length, HOUR) / 2) / HOUR, 1)
        if self.hour is not None and hour != self.hour:
            self.seasons.turn(self.hour, int(hour), self.forecast.means[1])
        self.hour = int(hour)
        seen, age = weight > 0, self.forecast.age
        mean, profiles = total / (weight + TINY), self.seasons.at(phase)
        now = Observation(
            length,
            seen,
            weight,
            mean,
            profiles,
            self.seasons.usual[1],
            self.seasons.known,
            float(mean[self.volume]),
        )

        told = self._expect(now)
        others = self.family.alternatives(told.edges, told.dispersion, told.weight)
        gained = self.family.evidence(mean, told.weight, told.edges, others) / told.dispersion
        chances = series * max(MINUTE / length, 1)
        excess = np.empty(runs.totals.shape[1:], np.float32)
        excess[:, _UNPRECEDENTED] = self._weigh(gained, now, told, chances)
        in_range, bar = episodes.side == 0, bar_for(chances)
        excess[:, :_UNPRECEDENTED] = self.cusums.observe(gained, seen, in_range, age, length, bar)

        runs.idle += length
        totals = np.array([runs.idle * seen, weight, total, told.expected * weight, plain])
        runs.totals += totals[:, None, None]
        runs.totals *= excess > 0
        worst = np.maximum.reduce(excess.reshape(6, -1)) * (age >= WARM_UP)
        if len(out := episodes.side.nonzero()[0]):
            stale = ~seen[out] & (runs.idle[out] > _STALE * runs.usual_idle[out] + length)
            self.end(out[episodes.follow(self.family, out, totals, told, others) | stale])
        if len(out := ((worst >= 1) & seen & in_range).nonzero()[0]):
            sides, tests = np.divmod(excess.reshape(6, -1)[:, out].argmax(axis=0), 3)
            dispersion = self._dispersion(told, out, tests == _UNPRECEDENTED)
            episodes.open(out, 1.0 - 2 * sides, runs.totals[:, sides, tests, out], dispersion)
            in_range[out] = False

        calm = (in_range & (worst < self.family.suspect)).astype(np.float32)
        trust = (seen & in_range) * np.maximum(calm, DOUBT)
        self._learn(plain, now, told, calm, trust)
        usual = excess[0, _UNPRECEDENTED] + excess[1, _UNPRECEDENTED] <= 2 * TINY
        self.forecast.learn(self.family, now, told, trust, runs.idle, usual | (age < WARM_UP))
        self.seasons.add(weight, total, calm)
        runs.usual_idle += seen * (runs.idle - runs.usual_idle) / np.clip(age, 1, _STALE)
        runs.idle *= ~seen
        figures = [weight, plain / (weight + TINY), told.expected, *told.edges[::-1, 0]]
        return np.where(age > 2, np.array(figures, np.float32), np.float32(0))

    def skew_of(self, slot: int) -> float:
        """What to add to the cube of a level's forecast to make it a plain mean."""
        return 0

    def end(self, slots: Indices) -> None:
        """These series are back in range."""
        self.episodes.side[slots] = self.cusums.evidence[..., slots] = 0
        self.runs.totals[..., slots] = 0

    def accept(self, slots: Indices) -> None:
        """Take what these series now do as normal: they learn it afresh, but keep their seasons."""
        for part in self.parts.values():
            if part is not self.seasons:
                part.clear(slots)

    def _expect(self, now: Observation) -> Expectation:
        return self.forecast.expect(self.family, now)

    @abstractmethod
    def _weigh(self, gained: Reals, now: Observation, told: Expectation, chances: float) -> Reals:
        """Temper the CUSUMs' evidence in place, and return the third test's share of its bar."""

    def _dispersion(self, told: Expectation, slots: Indices, unprecedented: Mask) -> Reals:
        return told.dispersion[slots]

    @abstractmethod
    def _learn(
        self, plain: Reals, now: Observation, told: Expectation, calm: Reals, trust: Reals
    ) -> None:
        """Learn what is the family's own, and lower `calm` and `trust` in place where it must."""


class LevelDetector(Detector):
    """For the means of numbers."""

    family = Levels()
    _TAIL = 4
    """Half the degrees of freedom of a Student's t, which one record is taken to follow."""

    def __init__(self) -> None:
        super().__init__()
        self.extremes, self.skew = Extremes(0), Skew(0)

    def skew_of(self, slot: int) -> float:
        return float(self.skew.offset[slot])

    def _learn(
        self, plain: Reals, now: Observation, told: Expectation, calm: Reals, trust: Reals
    ) -> None:
        usual, skew = told.nearest * told.nearest * told.nearest, self.skew.offset
        gain = trust * (self.forecast.age > 1) / (self.forecast.weights[1] + now.weight + TINY)
        skew += gain * (plain - now.weight * (usual + skew))

    def _weigh(self, gained: Reals, now: Observation, told: Expectation, chances: float) -> Reals:
        # One wild record is the score's business: a level needs several to have moved.
        scale = self._TAIL * np.sqrt(told.weight)
        np.multiply(scale, np.log1p(gained / scale), out=gained, where=gained > 0)
        forecast, usual = self.forecast, told.nearest * told.nearest * told.nearest
        worth = np.sqrt(told.weight / (forecast.usual_weight + TINY)) * (forecast.age > 1)
        error = (now.mean * now.mean * now.mean - usual) * worth
        noise = np.abs(told.nearest) + 2 * np.sqrt(told.dispersion / (forecast.usual_weight + TINY))
        least = np.maximum(noise * noise * noise - np.abs(usual), _SLIGHT * np.abs(usual) + TINY)
        settled = (forecast.age < WARM_UP) | (self.episodes.side != 0)
        return self.extremes.observe(error, least, forecast.age, now.seen, settled, chances)


class CountDetector(Detector):
    """For counts and rates. Before each window, say what each series is."""

    family = Counts()

    def __init__(self) -> None:
        super().__init__()
        self.gaps = Gaps(0)
        self.shares = self.can_fall = np.zeros(0, np.bool_)
        """A share may move with the volume, or keep its own pace."""
        self.floor = zeros(0)
        """Nothing below this is a rise."""

    def _expect(self, now: Observation) -> Expectation:
        told = self.forecast.expect(self.family, now, (self.volume, self.shares))
        np.maximum(told.edges[0, 0], self.floor, out=told.edges[0, 0])
        np.maximum(told.edges[1, 0], 0, out=told.edges[1, 0])
        np.maximum(told.dispersion, self.gaps.clump, out=told.dispersion)
        return told

    def _weigh(self, gained: Reals, now: Observation, told: Expectation, chances: float) -> Reals:
        # A window with records may show a fall. One with none is weighed as part of its gap.
        gaps, bar = self.gaps, bar_for(chances)
        can_fall = self.can_fall & (gaps.reports >= FEWEST_REPORTS)
        due = told.edges[1, 0] * now.weight
        gaps.observe(
            now.mean * now.weight,
            due,
            told.nearest * now.weight,
            now.seen,
            self.episodes.side == 0,
            self.forecast.age == 0,
        )
        gained[1] = np.minimum(gained[1], bar / _FALL) * (can_fall & (now.mean > 0))
        excess = zeros(2, len(due))
        excess[1] = np.maximum(gaps.silence(bar / _FALL, now.length >= MINUTE) / bar, TINY) * (
            can_fall & (gaps.empty > 0)
        )
        return excess

    def _dispersion(self, told: Expectation, slots: Indices, unprecedented: Mask) -> Reals:
        regularity = np.minimum(self.gaps.regularity()[slots], 1)
        return told.dispersion[slots] * np.where(unprecedented, regularity, 1)

    def _learn(
        self, plain: Reals, now: Observation, told: Expectation, calm: Reals, trust: Reals
    ) -> None:
        if self.volume >= 0 and not calm[self.volume]:
            trust[self.shares] *= trust[self.volume]
            calm[self.shares] = 0
