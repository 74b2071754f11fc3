from itertools import pairwise

from kref.monitor.timeline import Timeline
from kref.schemas.stored.summary import Totals

DAY = 86_400_000


def test_old_ticks_are_merged_without_loss_and_dropped_after_a_month():
    timeline, totals = Timeline([], []), Totals.empty()
    totals.projected = 3
    times = [*range(0, 40 * DAY, 450_000), *range(40 * DAY, 40 * DAY + 2_000_000, 500)]
    for time in times:
        timeline.add(time, totals, "frame", None)
    ticks = [*timeline.past, *timeline.recent]
    assert 30 * DAY <= times[-1] - ticks[0].time < 32 * DAY
    assert sum(t.records for t in ticks) == 3 * sum(time >= ticks[0].time for time in times)
    assert all(a.time < b.time and a.seconds >= b.seconds for a, b in pairwise(ticks))
    assert len(timeline.past) < 1500 and 900 <= len(timeline.recent) < 960
