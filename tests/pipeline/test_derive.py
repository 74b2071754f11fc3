import json
import random

import pytest

from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings
from tests.support.traffic import encoded

MESSAGES = ["Order {} created", "User {} logged in from 10.0.0.{}", "Cache miss for key k{}"]


def logs(count):
    rng = random.Random(0)
    return [
        {"log": rng.choice(MESSAGES).format(rng.randrange(10**6), n % 256), "ms": rng.gauss(50, 5)}
        for n in range(count)
    ]


def points(frame, records, **settings):
    pipeline = Pipeline(Settings(**settings))
    pipeline.use(frame)
    batch = Batch([PartitionBatch(None, range(len(records)), encoded(records))], [""])
    return list(map(json.loads, pipeline.process(batch).points))


@pytest.mark.parametrize("settings", [{}, {"field": ("log.template", "ms")}])
def test_a_new_kind_of_message_is_flagged_and_readable(settings):
    frame = fit_records(logs(2000), Settings(**settings))
    assert frame.kinds == {"ms": "numeric", "log.template": "nominal"}
    later = [{"log": "Order 1 created", "ms": 50}, {"log": "Deadlock on shard 3", "ms": 50}]
    usual, new = points(frame, later, **settings)
    assert (usual["anomaly"], new["anomaly"]) == (False, True)
    assert (new["why"][0]["field"], new["why"][0]["value"]) == (
        "log.template",
        "Deadlock on shard <*>",
    )


def test_what_people_write_gets_no_template():
    rng = random.Random(0)
    words = ["we", "like", "this", "red", "shoe", "but", "not", "its", "price", "or", "box"]
    records = [{"review": " ".join(rng.choices(words, k=9)), "n": n % 7} for n in range(500)]
    frame = fit_records(records, Settings())
    assert (frame.templates, frame.left_out) == ({}, {"review": "free text"})


def test_spellings_of_a_category_are_one_but_single_letters_are_codes():
    def traffic(spellings):
        return [
            {"proto": spellings[n % 5], "flag": "aA"[n % 2], "ms": n * 37 % 101} for n in range(600)
        ]

    frame = fit_records(traffic(["TCP", "udp", "TCP", "tcp", "Tcp."]), Settings())
    assert frame.id == fit_records(traffic(["TCP", "udp", "TCP", "TCP", "TCP"]), Settings()).id
    assert set(frame.categories["flag"]) == {"a", "A"}
    usual, other = points(frame, [{"proto": name, "flag": "a", "ms": 9} for name in ("udp", "UDP")])
    assert (usual["kref"], usual["score"]) == (other["kref"], other["score"])
    later = fit_records(traffic(["tcp", "udp", "tcp", "tcp", "tcp"]), Settings(), frame)
    assert set(later.categories["proto"]) == {"TCP", "udp"}
