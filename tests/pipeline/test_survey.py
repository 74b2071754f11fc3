import json
import random

import pytest

from kref.pipeline.survey import survey
from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings

MS = random.Random(0).sample(range(10**6), 5000)
VALUES = [json.dumps({"n": at, "ms": ms}).encode() for at, ms in enumerate(MS)]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr("kref.pipeline.survey._MOST", 200)


def surveyed(size, **settings):
    starts = range(0, len(VALUES), size)
    parts = ((at + 1, VALUES[at : at + size]) for at in starts)
    runs = (PartitionBatch(None, range(first, first + len(part)), part) for first, part in parts)
    return survey(runs, Settings(**settings))


@pytest.mark.parametrize("scaling", ["robust", "minmax"])
def test_the_sample_is_even_ordered_and_the_same_however_runs_are_cut(scaling):
    found = surveyed(700, scaling=scaling)
    numbers = [record["n"] for record in found.records]
    assert (found, found.total) == (surveyed(5000, scaling=scaling), 5000)
    assert numbers == sorted(set(numbers))
    assert 200 <= len(numbers) <= 204
    assert 2000 < numbers[100] < 3000


def test_min_max_scaling_gets_the_whole_inputs_extremes():
    sampled = [record["ms"] for record in surveyed(700, scaling="minmax").records]
    assert (min(sampled), max(sampled)) == (min(MS), max(MS))
