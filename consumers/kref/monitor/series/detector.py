"""One detector for every series: Page's CUSUM, from the edge of the range that is expected.

Evidence is in nats: the log-likelihood ratio of a change to none. A series is out of range once one
of its tests has more than its bar, and back in range once there is enough evidence of that.
"""

import math

import numpy as np

from kref.monitor.series.arrays import HOUR, PerSeries, Reals, zeros
from kref.monitor.series.families import BRIEF, LARGE, SIDES, TINY, Family
from kref.monitor.series.forecast import Expectation, Forecast
from kref.monitor.series.seasons import Seasons
from kref.records.columns import Indices, Mask

WARM_UP = 20
"""A series is judged once it has this many observations."""
_BAR = 10
"""In nats, for a lone series with windows of a minute or more. Each further chance of a false
alarm, from more series or more windows, adds its logarithm."""
_YOUTH = 20
"""The bar is twice as high at this age, and then settles."""
_HABIT_MARGIN, _HABIT_GROWTH, _HABIT_MEMORY = 1.3, 3, 5000
"""A series' own past surprises raise its bar to this multiple of the greatest, by at most this
factor at a time. The rise fades over this many observations."""
_LEAK = np.array([1 / 200, 1 / 200, 1] * 2, np.float32)[:, None]
"""The share of its evidence that each test loses in a window of a minute or more."""
_FALL = 2.5
"""Missing records are never enough evidence in fewer windows, or usual gaps, than this."""
_REGULAR = 0.12
"""The dispersion of the most regular of reporters."""
_RECOVERY, _RECOVERY_WINDOWS = 8, 3
_STALE = 10
"""A series with nothing to measure is back in range after this many of its usual gaps."""

SPAN, WEIGHT, OBSERVED, EXPECTED = range(4)
"""The totals of a run of windows."""
_SILENCE = 3 + BRIEF


class Tests(PerSeries):
    """The evidence so far, and the episodes out of range."""

    def __init__(self, size: int) -> None:
        self.evidence = zeros(6, size)
        self.runs = zeros(4, 6, size)
        """For each test, the totals since it last had no evidence."""
        self.peaks = zeros(6, size)
        self.habits = zeros(6, size)
        self.idle = zeros(size)
        """Milliseconds since the last observation."""
        self.side = zeros(size)
        """1 in an episode above its range, -1 in one below, and otherwise 0."""
        self.episode = zeros(4, size)
        self.tail = zeros(4, size)
        """The totals since it last looked to be in its episode."""
        self.recovery = zeros(2, size)
        """The evidence of that, and the observations."""
        self.usual_idle = zeros(size)
        self.dispersion = zeros(size)
        """When the episode began."""


class Gaps(PerSeries):
    """How regularly each count's records come. A gap is measured in records that were due."""

    def __init__(self, size: int) -> None:
        self.due = zeros(size)
        self.longest = zeros(size)
        self.dispersion = zeros(size) + 1
        """Of the records that came, against those due since the last ones. It is 1 by chance."""
        self.reports = zeros(size)

    def observe(self, count: Reals, due: Reals, seen: Mask, normal: Mask) -> None:
        came = seen & (count > 0)
        learnt = came & normal
        self.reports += learnt
        gain = learnt / np.minimum(self.reports + 3, 200)
        off = (count - due - self.due) ** 2 / np.maximum(count + due + self.due, 1) * 2
        self.dispersion += gain * (off - self.dispersion)
        gap = np.where(normal, self.due, np.minimum(self.due, 2 * self.longest + 1))
        np.maximum(self.longest * (1 - came / _HABIT_MEMORY), gap * came, out=self.longest)
        self.due = np.where(came, 0, self.due + due * seen)


class Detector:
    """Judges all the series of one family, a window at a time."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.forecast, self.seasons = Forecast(0), Seasons(0)
        self.tests, self.gaps = Tests(0), Gaps(0)
        self.hour: int | None = None

    def observe(
        self,
        start: int,
        end: int,
        weight: Reals,
        total: Reals,
        *,
        series: int,
        floor: Reals | None = None,
        falls: Mask | None = None,
        scaled: tuple[int, Mask] | None = None,
    ) -> None:
        """Judge and learn one window. A series with no weight has nothing to say in it.

        Nothing below `floor` is a rise. Only the counts in `falls` can fall. With `scaled`, some
        series may also keep their share of another.
        """
        length, tests, forecast = end - start, self.tests, self.forecast
        hour, phase = divmod((start + min(length, HOUR) / 2) / HOUR, 1)
        if self.hour is not None and hour != self.hour:
            self.seasons.turn(self.hour, int(hour), forecast.means[1])
        self.hour = int(hour)

        seen = weight > 0
        mean = total / np.maximum(weight, TINY)
        profiles = self.seasons.at(phase)
        told = forecast.expect(self.family, weight, mean, profiles, self.seasons.usual[1])
        low, high = told.low, told.high
        if scaled and told.expected[scaled[0]] > 0:
            moved = np.where(scaled[1], mean[scaled[0]] / told.expected[scaled[0]], 1)
            low, high = np.minimum(low, low * moved), np.maximum(high, high * moved)
        if floor is not None:
            low, high = np.maximum(low, 0), np.maximum(high, floor)
        usual = np.stack([high, high, high, low, low, low])
        other = self.family.alternatives(usual, told.dispersion, told.weight)
        gained = self.family.evidence(mean, told.weight, usual, other) / told.dispersion

        bar = _BAR + math.log(max(series, 1) * max(60_000 / length, 1))
        judged = seen & (forecast.age >= WARM_UP)
        leak = np.where(_LEAK < 1, _LEAK * min(length / 60_000, 1), 1).astype(np.float32)
        if falls is not None:
            gained[3:] = np.minimum(gained[3:], bar / _FALL) * (falls & (total > 0))
            self.gaps.observe(total, np.maximum(low, 0) * weight, seen, tests.side >= 0)
            gained[_SILENCE] = self._silence(bar, told, length) * falls
        evidence = np.maximum(tests.evidence * (1 - leak) + gained, 0)
        np.copyto(tests.evidence, evidence * (forecast.age >= WARM_UP / 2), where=seen)

        tests.idle += length
        totals = np.stack([tests.idle * seen, weight, total, told.expected * weight])
        tests.runs += totals[:, None]
        running = tests.evidence > 0
        if falls is not None:
            running[_SILENCE] = self.gaps.due > 0
        tests.runs *= running
        if len(out := np.flatnonzero(tests.side)):
            self._follow(out, totals[:, out], usual[:, out], other[:, out], told, length)

        bars = np.maximum(tests.habits, bar * (1 + _YOUTH / np.maximum(forecast.age, WARM_UP)))
        excess = tests.evidence / bars
        worst = excess.max(axis=0)
        if len(out := np.flatnonzero((worst >= 1) & judged & (tests.side == 0))):
            self._open(out, excess[:, out].argmax(axis=0), told)
        self._habituate(bars, seen)

        # What may be the start of a fault must not become the baseline that it is judged by.
        calm = ((tests.side == 0) & ((worst < 0.5) | ~judged)).astype(np.float32)
        trust = (seen & (tests.side == 0)) * np.maximum(calm, 0.1)
        young = (forecast.age < WARM_UP).astype(np.float32)
        forecast.learn(self.family, weight, mean, profiles, told, trust, tests.idle, young)
        self.seasons.add(weight, total, calm)
        tests.usual_idle += seen * 0.1 * (tests.idle - tests.usual_idle)
        tests.idle *= ~seen

    def accept(self, slots: Indices) -> None:
        """Take what these series now do as normal: they learn it afresh, but keep their seasons."""
        self.tests.clear(slots)
        self.forecast.clear(slots)
        self.gaps.clear(slots)

    def inherit(self, slots: Indices, parents: Indices, events: float) -> None:
        """Start new rates at others' baselines, held as firmly as this many events would be."""
        forecast = self.forecast
        for array in vars(forecast).values():
            array[..., slots] = array[..., parents]
        firmest = events / (forecast.means[1, slots] + TINY)
        forecast.weights[:, slots] = np.minimum(forecast.weights[:, slots], firmest)
        forecast.means[0, slots] = forecast.profile_means[:, slots] = forecast.means[1, slots]
        forecast.variance[slots] = forecast.covariance[slots] = forecast.errors[:, slots] = 0

    def _silence(self, bar: float, told: Expectation, length: int) -> Reals:
        """The evidence that records have stopped. It grows once a gap is the longest yet."""
        gaps = self.gaps
        overdue = gaps.due - gaps.longest
        dispersion = np.maximum(np.minimum(gaps.dispersion, told.dispersion), _REGULAR)
        windows = self.tests.runs[SPAN, _SILENCE] / length + 1
        gaps_missed = np.minimum(overdue / (gaps.longest + TINY), windows)
        return np.asarray(np.minimum(overdue / dispersion, bar / _FALL * gaps_missed))

    def _open(self, slots: Indices, by: Indices, told: Expectation) -> None:
        tests = self.tests
        tests.side[slots], tests.dispersion[slots] = SIDES[by, 0], told.dispersion[slots]
        tests.episode[:, slots] = tests.runs[:, by, slots]
        tests.tail[:, slots] = tests.recovery[:, slots] = 0

    def _follow(
        self,
        slots: Indices,
        totals: Reals,
        usual: Reals,
        other: Reals,
        told: Expectation,
        length: int,
    ) -> None:
        """Weigh the evidence that episodes are over: a CUSUM from the fault to the range."""
        tests, each = self.tests, np.arange(len(slots))
        side, episode, seen = tests.side[slots], tests.episode[:, slots], totals[WEIGHT] > 0
        test = np.where(side > 0, LARGE, 3 + LARGE)
        edge, expected = usual[test, each], told.expected[slots]
        before = episode[EXPECTED] / episode[WEIGHT]
        fault = self.family.follow(expected, episode[OBSERVED] / episode[WEIGHT], before)
        # A fault that shrinks is not over, so a large one counts as merely large.
        ends = usual[test, each], other[test, each], other[test - 1, each]
        fault = np.clip(fault, np.minimum(*ends[1:]), np.maximum(*ends[1:]))
        mean = totals[OBSERVED] / np.maximum(totals[WEIGHT], TINY)
        gained = (
            self.family.evidence(mean, told.weight[slots], fault, edge) / told.dispersion[slots]
        )
        evidence = np.clip(tests.recovery[0, slots] + gained * seen, 0, 2 * _RECOVERY)
        better = evidence > 0
        tail = tests.tail[:, slots] + totals
        tests.episode[:, slots] += tail * ~better
        tests.tail[:, slots] = tail * better
        tests.recovery[:, slots] = evidence, (tests.recovery[1, slots] + seen) * better
        recovered = (evidence >= _RECOVERY) & (tests.recovery[1, slots] >= _RECOVERY_WINDOWS)
        stale = tests.idle[slots] > _STALE * np.maximum(tests.usual_idle[slots], length)
        over = slots[recovered | (stale & ~seen)]
        tests.side[over] = tests.evidence[:, over] = tests.runs[:, :, over] = 0

    def _habituate(self, bars: Reals, seen: Mask) -> None:
        """When a surprise is over, raise the bar towards it. Real series have heavy tails."""
        tests = self.tests
        np.maximum(tests.peaks, tests.evidence, out=tests.peaks)
        over = (tests.evidence < tests.peaks / 2) & (tests.side == 0)
        raised = np.minimum(_HABIT_MARGIN * tests.peaks, _HABIT_GROWTH * bars) * over
        np.maximum(tests.habits * (1 - seen / np.float32(_HABIT_MEMORY)), raised, out=tests.habits)
        tests.peaks *= ~over
