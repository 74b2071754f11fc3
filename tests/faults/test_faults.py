"""The short form of the fault runs. `python -m tests.faults` is the full one."""

import pytest

from tests.faults.run import FAST, STANDARD, run_round


@pytest.mark.timeout(900)
def test_nothing_is_lost_or_miscounted_when_things_break(tmp_path):
    names = [
        "kill -9 in warm-up",
        "replica paused past eviction",
        "writes denied",
        "partition leader killed",
        "group coordinator killed",
        "topic made again",
        "Redis fails over",
        "Redis out of memory",
        "Redis loses replies",
        "Redis emptied",
        "frame in a newer format",
    ]
    outcome = run_round(
        tmp_path,
        names,
        clients=[STANDARD, FAST, FAST],
        seed=1,
        records_each=2000,
    )
    assert outcome.duplicates > 0, "no fault made a replica read anything again"
