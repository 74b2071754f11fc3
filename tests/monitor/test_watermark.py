import random

import pytest

from kref.monitor.watermark import Watermark
from kref.schemas.stored.summary import PartitionTime

SECOND, MINUTE, HOUR, YEAR = 1000, 60_000, 3_600_000, 365 * 86_400_000
NOW = 1_800_000_000_000
THEN = NOW - YEAR


def up_to(time, every=SECOND, count=32):
    return [time - every * back for back in reversed(range(count))]


def report(watermark, now=NOW, caught_up=True, **times):
    reports = {name: PartitionTime(its, caught_up, lost=False) for name, its in times.items()}
    watermark.observe(reports, sum(map(len, times.values())), now)
    return watermark.clocks.time


@pytest.fixture
def live():
    watermark = Watermark()
    assert report(watermark, a=up_to(NOW), b=up_to(NOW)) == NOW
    return watermark


def test_time_waits_for_every_partition_and_follows_the_slowest():
    watermark = Watermark()
    watermark.expect(["a", "b"])
    assert report(watermark, a=up_to(THEN + HOUR), caught_up=False) is None
    assert THEN - MINUTE < report(watermark, b=up_to(THEN), caught_up=False) <= THEN
    assert watermark.backlog == {"a": THEN + HOUR, "b": THEN}
    assert watermark.time < watermark.clocks.time


def test_a_partition_that_is_no_longer_an_input_holds_nothing_back(live):
    live.expect(["a"])
    assert report(live, NOW + HOUR, a=up_to(NOW + HOUR)) == NOW + HOUR


def test_an_idle_partition_follows_the_others(live):
    assert report(live, NOW + MINUTE, a=up_to(NOW + MINUTE), b=[]) == NOW + MINUTE


def test_a_partition_that_is_only_between_two_batches_does_not():
    watermark = Watermark()
    report(watermark, a=up_to(THEN), b=up_to(THEN))
    assert report(watermark, NOW + SECOND, a=up_to(THEN + HOUR), b=[]) == THEN


def test_a_stream_that_stops_is_moved_on_by_the_wall_clock(live):
    assert report(live, NOW + HOUR, a=[], b=[]) == pytest.approx(NOW + HOUR, abs=5 * SECOND)


def test_lag_is_not(live):
    assert report(live, NOW + HOUR, a=[], b=[], caught_up=False) == NOW


def test_nor_is_a_partition_whose_worker_is_down(live):
    assert report(live, NOW + HOUR, a=up_to(NOW + HOUR)) == NOW
    assert report(live, NOW + HOUR, b=up_to(NOW + MINUTE), caught_up=False) <= NOW + MINUTE


@pytest.mark.parametrize("start", [NOW, THEN])
@pytest.mark.parametrize("ahead", [5 * MINUTE, 10 * YEAR])
@pytest.mark.parametrize("at", [0, 1, 20, 39])
def test_a_lone_time_far_ahead_moves_nothing(start, ahead, at):
    watermark, times = Watermark(), up_to(start, count=40)
    times.insert(at, start + ahead)
    for time in times:
        assert (report(watermark, a=[time]) or 0) <= start
    assert watermark.clocks.time == start


@pytest.mark.parametrize(("ahead", "followed"), [(2 * HOUR, True), (10 * YEAR, False)])
def test_nor_does_a_whole_batch_until_it_is_the_only_clock(live, ahead, followed):
    assert report(live, a=up_to(NOW + ahead), b=up_to(NOW + ahead)) == NOW
    times = up_to(NOW + HOUR + ahead)
    assert report(live, NOW + HOUR, a=times, b=times) == (times[-1] if followed else NOW)


def test_a_simulation_may_run_ahead_of_the_wall_clock(live):
    times = up_to(NOW + 32 * MINUTE, MINUTE)
    assert report(live, a=times, b=times) == times[-1]


def test_a_clock_that_is_always_ahead_is_followed():
    watermark = Watermark()
    for step in range(3):
        time = NOW + 9 * HOUR + step * MINUTE
        assert report(watermark, NOW + step * MINUTE, a=up_to(time)) == time


def test_a_real_gap_is_crossed():
    watermark = Watermark()
    report(watermark, a=up_to(THEN))
    assert report(watermark, a=up_to(THEN + 100 * HOUR, count=8)) == THEN + 100 * HOUR


def test_a_slow_stream_is_believed_record_by_record():
    watermark = Watermark()
    seen = [report(watermark, a=[time]) for time in up_to(THEN, 5 * MINUTE, 50)]
    assert seen[10:] == up_to(THEN, 5 * MINUTE, 40)


def test_the_grace_follows_how_far_records_are_out_of_order(live):
    draw, late = random.Random(0), 0
    for now in range(NOW, NOW + 10 * MINUTE, SECOND):
        times = [now - draw.randrange(20 * SECOND) for _ in range(10)]
        late += sum(time < live.time for time in times) * (now > NOW + MINUTE)
        report(live, now, a=times[:5], b=times[5:])
    assert (late, live.clocks.grace) == (0, 24 * SECOND)
    for now in range(NOW + 10 * MINUTE, NOW + HOUR, SECOND):
        report(live, now, a=[now] * 5, b=[now] * 5)
    assert live.clocks.grace == 2 * SECOND


def test_a_straggler_does_not_lengthen_it(live):
    report(live, a=[NOW - HOUR])
    assert live.clocks.grace == 2 * SECOND


def test_a_producer_that_uploads_every_ten_minutes_is_waited_for_after_once():
    watermark, late = Watermark(), []
    for upload in range(NOW, NOW + HOUR, 10 * MINUTE):
        times = up_to(upload, 18 * SECOND)
        late.append(sum(time < (watermark.time or 0) for time in times))
        report(watermark, upload, a=times)
        for now in range(upload, upload + 10 * MINUTE, 5 * SECOND):
            report(watermark, now, a=[])
    assert late[1] and not any(late[2:])
