"""A quick, seeded part of the fuzzing."""

import pytest

from tests.fuzz.targets import TARGETS
from tests.support.decoding import mutations


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_damaged_input(target):
    seeds = TARGETS[target]
    for seed in seeds:
        for data in mutations(seed, 200 // len(seeds)):
            target(data)
