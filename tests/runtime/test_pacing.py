import json
import random

import pytest
from msgspec.structs import replace

from kref.pipeline.pipeline import Pipeline
from kref.records.batch import Batch
from kref.records.messages import Partition, PartitionBatch
from kref.runtime.worker.pacing import Pacer
from kref.schemas.settings import Settings
from kref.state.leader import no_status

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
NOW = 1_800_000_000_000
THEN = NOW - 100 * HOUR
A, B, C = (Partition("t", number) for number in range(3))


class Reading:
    """A pacer, given these times by partition."""

    def __init__(self, times, partitions=None):
        self.pacer = Pacer(partitions or times, warming_up=False)
        self.read = {partition: [] for partition in partitions or times}
        for partition, its in times.items():
            values = [json.dumps({"n": 1}).encode()] * len(its)
            self.pacer.add([PartitionBatch(partition, range(len(its)), values, times=list(its))])

    def round(self, leader=None, now=NOW, lagging=()):
        parts = self.pacer.peek(50_000, lagging, leader or no_status(), now)
        if parts:
            self.pacer.remove(parts, Pipeline(Settings()).screen(Batch(parts, [""] * len(parts))))
        for part in parts:
            self.read[part.partition] += part.times
        return bool(parts)

    def until_held(self, **options):
        while self.round(**options):
            pass
        return {partition: len(times) for partition, times in self.read.items()}


def every(gap, count, start=THEN):
    return range(start, start + gap * count, gap)


def test_partitions_of_any_pace_are_read_in_step_and_in_order():
    times = {A: every(SECOND, 18_000), B: every(5 * SECOND, 3600), C: every(MINUTE, 300)}
    reading, apart = Reading(times), []
    while reading.round():
        ends = [read[-1] for read in reading.read.values()]
        apart.append(max(ends) - min(ends))
    assert reading.read == {partition: list(its) for partition, its in times.items()}
    assert max(apart) < 20 * MINUTE
    assert len(apart) < 150


def test_a_wrong_time_holds_nothing_up():
    times = list(every(SECOND, 3000))
    for at in random.Random(0).sample(range(3000), 100):
        times[at] += 50 * HOUR
    assert Reading({A: times, B: every(SECOND, 3000)}).until_held() == {A: 3000, B: 3000}


def test_a_partition_that_is_yet_to_be_fetched_is_waited_for_but_not_for_ever():
    reading = Reading({A: every(SECOND, 3000)}, [A, B])
    assert reading.until_held(lagging=[B])[A] < 50
    assert reading.until_held(lagging=[B], now=NOW + 11 * SECOND)[A] == 3000


def test_live_traffic_is_never_held():
    reading = Reading({A: every(10, 3000, NOW - 30 * SECOND)}, [A, B])
    assert reading.until_held(lagging=[B])[A] == 3000


@pytest.mark.parametrize(("own", "most"), [(THEN + 1, 1100), (THEN - 1, 5000)])
def test_it_waits_for_another_worker_unless_that_one_may_be_waiting_for_it(own, most):
    leader = replace(no_status(), backlog={str(A): own, str(B): THEN})
    assert 0.9 * most <= Reading({A: every(SECOND, 5000)}).until_held(leader=leader)[A] <= most


@pytest.mark.parametrize(
    ("gap", "start", "strides"), [(SECOND, THEN, 4), (1, THEN, 0), (20, NOW - MINUTE, 0)]
)
def test_only_a_backlog_that_spans_minutes_stops_for_the_leader(gap, start, strides):
    reading, ended = Reading({A: every(gap, 5000, start)}), 0
    while reading.round():
        ended += reading.pacer.ends_stride(no_status(), NOW)
    assert ended == strides


def test_it_waits_while_the_leader_folds_and_fits_but_not_for_a_dead_one():
    pacer, leader = Pacer([A], warming_up=False), no_status()
    pacer.await_leader(NOW)
    assert pacer.awaits(leader, NOW)
    assert pacer.awaits(replace(leader, folded=NOW + MINUTE, fitting=True), NOW + MINUTE)
    assert not pacer.awaits(replace(leader, folded=NOW + MINUTE), NOW + MINUTE)
    pacer.await_leader(NOW + HOUR)
    assert pacer.awaits(leader, NOW + HOUR)
    assert not pacer.awaits(leader, NOW + HOUR + MINUTE)
