"""One detector for every series: forecast, weigh the evidence of a change, and learn.

A series is out of range once any of its tests passes its bar. On each side there are two CUSUMs,
and one test that needs no distribution: a count's longest gap, or a level's greatest error.
"""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from kref.monitor.series.arrays import HOUR, MINUTE, PerSeries, Reals, zeros
from kref.monitor.series.cusums import Cusums, bar_for
from kref.monitor.series.episodes import EXPECTED, OBSERVED, WEIGHT, Episodes
from kref.monitor.series.extremes import VALUE, Extremes
from kref.monitor.series.families import TINY, Counts, Family, Levels
from kref.monitor.series.forecast import DOUBT, WARM_UP, Expectation, Forecast, Observation
from kref.monitor.series.gaps import FEWEST_REPORTS, Gaps
from kref.monitor.series.seasons import Seasons
from kref.records.columns import Indices, Mask

_BLOCK = 16_384
"""So many series are judged at once, for their workings to stay in the processor's cache."""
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
    """How far a level's plain mean, which users are told, lies above the cube of its forecast."""

    def __init__(self, size: int) -> None:
        self.offset = zeros(size)


class Roles(PerSeries):
    """What each count or rate is, which is told before each window."""

    def __init__(self, size: int) -> None:
        self.volume, self.share, self.can_fall = (np.zeros(size, np.bool_) for _ in range(3))
        """A share is a part of the volume. It may move with that, or keep its own pace."""
        self.floor = zeros(size)
        """Nothing below this is a rise."""


class Wholes(PerSeries):
    """The mean volume in the windows of each share's slow mean."""

    def __init__(self, size: int) -> None:
        self.means = zeros(size)


@dataclass
class Volume:
    """The count of all records in this window. It is in the first block, and tells the others."""

    mean: float = 0
    surprises: Reals = field(default_factory=lambda: zeros(4) + np.nan)
    """Its ratio to each of its forecasts."""
    calm: bool = True
    trust: float = 1


class Detector(ABC):
    """Judges all the series of one family at once, a window at a time."""

    family: Family

    def __init__(self) -> None:
        self.forecast, self.seasons = Forecast(0), Seasons(0)
        self.cusums, self.runs, self.episodes = Cusums(0), Runs(0), Episodes(0)
        self.hour: int | None = None

    @property
    def parts(self) -> dict[str, PerSeries]:
        return {name: part for name, part in vars(self).items() if isinstance(part, PerSeries)}

    @property
    def quiet(self) -> bool:
        """Whether no series has any evidence of a change."""
        return not (self.runs.totals[WEIGHT].any() or self.episodes.side.any())

    def observe(self, start: int, end: int, sums: Reals, series: int) -> Reals:
        """Judge and learn a window's weights, totals and plain totals. Returns it for the trail."""
        length = end - start
        hour, phase = divmod((start + min(length, HOUR) / 2) / HOUR, 1)
        if self.hour is not None and hour != self.hour:
            self.seasons.turn(self.hour, int(hour), self.forecast.means[1])
        self.hour = int(hour)
        chances, size = series * max(MINUTE / length, 1), sums.shape[1]
        if size <= _BLOCK:
            return self._observe(sums, length, phase, chances)
        trail = zeros(5, size)
        for block in (slice(at, at + _BLOCK) for at in range(0, size, _BLOCK)):
            some = copy.copy(self)
            vars(some).update({name: part.view(block) for name, part in self.parts.items()})
            trail[:, block] = some._observe(sums[:, block], length, phase, chances)
        return trail

    def _observe(self, sums: Reals, length: int, phase: float, chances: float) -> Reals:
        (weight, total, plain), runs, episodes = sums, self.runs, self.episodes
        runs.idle += length
        if not (np.count_nonzero(weight) or np.count_nonzero(episodes.side)):
            return zeros(5, len(weight))
        seasons, seen, age, mean = (
            self.seasons,
            weight > 0,
            self.forecast.age,
            total / (weight + TINY),
        )
        now = Observation(
            length, seen, weight, mean, seasons.at(phase), seasons.usual[1], seasons.known
        )
        told = self._expect(now)
        others = self.family.alternatives(told.edges, told.dispersion, told.weight)
        gained = self.family.evidence(mean, told.weight, told.edges, others) / told.dispersion
        excess = np.empty(runs.totals.shape[1:], np.float32)
        excess[:, _UNPRECEDENTED] = self._weigh(gained, now, told, chances)
        in_range, bar = episodes.side == 0, bar_for(chances)
        excess[:, :_UNPRECEDENTED] = self.cusums.observe(gained, seen, in_range, age, length, bar)

        totals = np.array([runs.idle * seen, weight, total, told.expected * weight, plain])
        runs.totals += totals[:, None, None]
        runs.totals *= excess > 0
        worst = np.maximum.reduce(excess.reshape(6, -1)) * (age >= WARM_UP)
        if len(out := episodes.side.nonzero()[0]):
            stale = ~seen[out] & (runs.idle[out] > _STALE * runs.usual_idle[out] + length)
            self.end(out[episodes.follow(self.family, out, totals, told, others) | stale])
        if len(out := ((worst >= 1) & seen & in_range).nonzero()[0]):
            sides, tests = np.divmod(excess.reshape(6, -1)[:, out].argmax(axis=0), 3)
            episodes.open(
                out, 1.0 - 2 * sides, runs.totals[:, sides, tests, out], told.dispersion[out]
            )
            self._opened(out[tests == _UNPRECEDENTED])
            in_range[out] = False

        calm = (in_range & (worst < self.family.suspect)).astype(np.float32)
        usual = excess[0, _UNPRECEDENTED] + excess[1, _UNPRECEDENTED] <= 2 * TINY
        trust = (seen & in_range) * np.maximum(calm, DOUBT)
        self._learn(plain, now, told, calm, trust, usual | (age < WARM_UP))
        seasons.add(weight, total, calm)
        runs.usual_idle += (
            seen * (runs.idle - runs.usual_idle) / np.minimum(np.maximum(age, 1), _STALE)
        )
        runs.idle *= ~seen
        return np.array(
            [weight * (age > 2), plain, told.expected, *told.edges[::-1, 0]], np.float32
        )

    def skew_of(self, slot: int) -> float:
        """What to add to the cube of a level's forecast to make it a plain mean."""
        return 0

    def end(self, slots: Indices) -> None:
        """These series are back in range."""
        self.episodes.side[slots] = self.cusums.evidence[..., slots] = 0
        self.runs.totals[..., slots] = 0

    def accept(self, slots: Indices) -> None:
        """Take what these series now do as normal. They keep their seasons and their surprises."""
        self.end(slots)
        for part in self.parts.values():
            if not isinstance(part, Seasons | Cusums | Extremes | Roles):
                part.clear(slots)

    def _expect(self, now: Observation) -> Expectation:
        return self.forecast.expect(self.family, now)

    @abstractmethod
    def _weigh(self, gained: Reals, now: Observation, told: Expectation, chances: float) -> Reals:
        """Temper the CUSUMs' evidence in place, and return the third test's share of its bar."""

    @abstractmethod
    def _opened(self, slots: Indices) -> None:
        """Mend the episodes that the third test has just opened."""

    @abstractmethod
    def _learn(
        self,
        plain: Reals,
        now: Observation,
        told: Expectation,
        calm: Reals,
        trust: Reals,
        usual: Mask,
    ) -> None:
        """Teach the forecast, and what is the family's own. It may lower `calm` in place."""


class LevelDetector(Detector):
    """For the means of numbers."""

    family = Levels()
    _TAIL = 4
    """Half the degrees of freedom of a Student's t, which one record is taken to follow."""

    def __init__(self) -> None:
        super().__init__()
        self.extremes, self.skew = Extremes(0), Skew(0)
        self._climbed = np.zeros(0, np.bool_)

    def skew_of(self, slot: int) -> float:
        return float(self.skew.offset[slot])

    def _weigh(self, gained: Reals, now: Observation, told: Expectation, chances: float) -> Reals:
        # One wild record is the score's business: a level needs several to have moved.
        scale = self._TAIL * np.sqrt(told.weight)
        np.multiply(scale, np.log1p(gained / scale), out=gained, where=gained > 0)
        age, weight = self.forecast.age, self.forecast.usual_weight + TINY
        value, usual = _cube(now.mean), _cube(told.nearest)
        error = (value - usual) * np.sqrt(told.weight / weight) * (age > 1)
        noise = _cube(np.abs(told.nearest) + 2 * np.sqrt(told.dispersion / weight))
        least = np.maximum(noise, (1 + _SLIGHT) * np.abs(usual)) - np.abs(usual) + TINY
        settled = (age < WARM_UP) | (self.episodes.side != 0)
        excess = self.extremes.observe(error, value, least, now.seen, settled, chances)
        self._climbed = excess[0, VALUE] + excess[1, VALUE] >= 1
        return np.asarray(np.maximum.reduce(excess, axis=1))

    def _opened(self, slots: Indices) -> None:
        """A climb that the forecast has followed is judged against the middle of the old range."""
        totals, slots = self.episodes.totals, slots[self._climbed[slots]]
        usual = totals[WEIGHT, slots] * np.cbrt(self.extremes.middle()[slots])
        moved = np.abs(totals[OBSERVED, slots] - totals[EXPECTED, slots])
        followed = 2 * moved < np.abs(totals[OBSERVED, slots] - usual)
        slots, usual = slots[followed], usual[followed]
        totals[EXPECTED, slots] = usual
        self.forecast.means[:, slots] = usual / totals[WEIGHT, slots]

    def _learn(
        self,
        plain: Reals,
        now: Observation,
        told: Expectation,
        calm: Reals,
        trust: Reals,
        usual: Mask,
    ) -> None:
        forecast, skew = self.forecast, self.skew.offset
        gain = trust * (forecast.age > 1) / (forecast.weights[1] + now.weight + TINY)
        skew += gain * (plain - now.weight * (_cube(told.nearest) + skew))
        forecast.learn(self.family, now, told, trust, self.runs.idle, usual)


class CountDetector(Detector):
    """For counts and rates."""

    family = Counts()

    def __init__(self) -> None:
        super().__init__()
        self.gaps, self.roles, self.wholes = Gaps(0), Roles(0), Wholes(0)
        self._volume = Volume()

    def _expect(self, now: Observation) -> Expectation:
        def with_the_volume(forecasts: Reals, best: Indices) -> Reals:
            volume = self._volume
            for at in self.roles.volume.nonzero()[0]:
                volume.mean, volume.surprises = now.mean[at], now.mean[at] / forecasts[:4, at]
            moved = forecasts[best, np.arange(len(best))] * volume.surprises[best]
            same_share = self.forecast.means[1] / self.wholes.means * volume.mean
            return np.where(self.roles.share, [moved, same_share], np.nan)

        told = self.forecast.expect(self.family, now, with_the_volume)
        np.maximum(told.edges[0, 0], self.roles.floor, out=told.edges[0, 0])
        np.maximum(told.edges[1, 0], 0, out=told.edges[1, 0])
        np.maximum(told.dispersion, self.gaps.clump, out=told.dispersion)
        return told

    def _weigh(self, gained: Reals, now: Observation, told: Expectation, chances: float) -> Reals:
        # A window with records may show a fall. One with none is weighed as part of its gap.
        gaps, bar = self.gaps, bar_for(chances)
        can_fall = self.roles.can_fall & (gaps.reports >= FEWEST_REPORTS)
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

    def _opened(self, slots: Indices) -> None:
        self.episodes.dispersion[slots] *= np.minimum(self.gaps.regularity()[slots], 1)

    def _learn(
        self,
        plain: Reals,
        now: Observation,
        told: Expectation,
        calm: Reals,
        trust: Reals,
        usual: Mask,
    ) -> None:
        volume, shares, wholes = self._volume, self.roles.share, self.wholes.means
        for at in self.roles.volume.nonzero()[0]:
            volume.calm, volume.trust = calm[at], trust[at]
        if not volume.calm:
            trust[shares] *= volume.trust
            calm[shares] = 0
        gain = self.forecast.learn(self.family, now, told, trust, self.runs.idle, usual)
        wholes += gain * (volume.mean - wholes)


def _cube(roots: Reals) -> Reals:
    return roots * roots * roots
