"""Whether the sample may learn from a record. It has no bearing on alerts, nor they on it."""

import math
from collections import Counter
from dataclasses import dataclass

from kref.monitor.periods import Period
from kref.schemas.stored.leader import Moment, Surge
from kref.schemas.stored.summary import Totals

_FIELDS = 10


def calm() -> Surge:
    return Surge(excess=0, share=0, began=None, last=Moment(0, None), fields={})


@dataclass(frozen=True)
class QuarantinePolicy:
    """Keeps a surge of flagged records out of the sample, so that no refit makes it normal.

    Stray flagged records are let in: without its tail, each refit would flag more.
    """

    false_alarm_rate: float
    over_false_alarms: float = 5
    over_background: float = 1.5
    """Flags add to a surge beyond these multiples of the false-alarm rate, and of the share that
    the frame's own sample had."""
    surges_at: float = 4
    cap: float = 8
    widespread_share: float = 0.15
    memory: int = 200
    """While that share of about this many records is flagged, the others are kept out too."""
    quiet: Period = Period(seconds=30, records=1000)  # noqa: RUF009
    quiet_records: int = 5
    """It ends after both: in a slow stream even flagged records come minutes apart."""
    trace: float = 0.005
    """A surge that ends leaves this share of the sample, so that what keeps recurring is learnt."""

    def surging(self, surge: Surge) -> bool:
        return surge.excess >= self.surges_at

    def widespread(self, surge: Surge) -> bool:
        return self.surging(surge) and surge.share >= self.widespread_share

    def holds(self, surge: Surge, flagged: bool) -> bool:
        """Whether a record that comes now is kept out."""
        return surge.began is not None and (flagged or self.widespread(surge))

    def update(
        self, surge: Surge, totals: Totals, background: float, now: Moment, flagged_at: int | None
    ) -> None:
        """Take in a summary that ends at `now`, and whose last flags came at about `flagged_at`."""
        rate, flags, records = self.false_alarm_rate, totals.anomalies, totals.projected
        expected = max(self.over_false_alarms * rate, self.over_background * background)
        surplus = flags - min(expected, (1 + rate) / 2) * records
        surge.excess = min(max(surge.excess + surplus, 0), self.cap)
        quiet = self.quiet.between(surge.last, now) >= 1
        if self.surging(surge) and flags:
            # A summary of a backlog may span hours, so the flags' own time says how long they last.
            surge.began = surge.began or Moment(now.records - records - totals.rejected, flagged_at)
            leading = Counter(surge.fields) + Counter(totals.leading_fields)
            surge.last = Moment(now.records, flagged_at)
            surge.fields = dict(leading.most_common(_FIELDS))
        elif surge.began and quiet and now.records - surge.last.records >= self.quiet_records:
            surge.excess, surge.share, surge.began, surge.fields = 0, 0, None, {}
        if records:
            surge.share -= math.expm1(-records / self.memory) * (
                flags / records - rate - surge.share
            )
