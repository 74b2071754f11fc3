"""A short round of the fault run. `make faults` is the full one."""

import pytest

from tests.faults.brokers import Brokers
from tests.faults.run import FAST, STANDARD, Round


@pytest.mark.timeout(900)
def test_nothing_is_lost_repeated_or_miscounted_when_things_break(tmp_path):
    round = Round(
        seed=1,
        exactly_once=True,
        clients=[STANDARD, FAST, FAST],
        planted=["rate"],
        of_a_broker=None,
        alone=["topic made again", "Redis emptied", "frame in a newer format"],
    )
    with Brokers(tmp_path / "kafka") as kafka:
        round.run(tmp_path / "round", kafka)
    assert round.struck.total() >= 10
