"""The short form of the fault runs. `python -m tests.faults` is the full one."""

import pytest

from tests.faults.run import FAST, STANDARD, run_round


@pytest.mark.timeout(600)
def test_nothing_is_lost_or_miscounted_when_things_break(tmp_path):
    names = [
        "kill -9 in warm-up",
        "replica paused past eviction",
        "broker denies writes",
        "broker restarted",
        "topic made again",
        "Redis killed and restarted",
        "Redis out of memory",
        "Redis loses replies",
        "Redis emptied",
        "frame in a newer format",
    ]
    outcome = run_round(
        tmp_path,
        names,
        clients=[STANDARD, FAST, FAST],
        topic_ids=True,
        seed=1,
        records_each=2000,
    )
    assert outcome.duplicates > 0, "no fault made a replica read anything again"
