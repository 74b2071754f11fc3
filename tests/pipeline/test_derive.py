import json
import random

import pytest

from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.projection.derived import with_derived
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings
from tests.support.decoding import decode
from tests.support.traffic import encoded

SENT = 7000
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
    part = PartitionBatch(None, range(len(records)), encoded(records), times=[SENT] * len(records))
    return list(map(json.loads, pipeline.process(Batch([part], [""])).points))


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


def orders(count):
    rng = random.Random(0)

    def item():
        price, card = round(rng.lognormvariate(3, 0.5), 2), 4111111111111111
        return {"sku_id": rng.randrange(999), "price": price, "cost": price / 2, "paid": card}

    return [
        {"items": [item() for _ in range(rng.randint(1, 5))], "at": [rng.random(), rng.random()]}
        for _ in range(count)
    ]


def test_a_list_gives_its_length_and_its_numbers_sum_and_greatest():
    settings = {"ignore": ("items.*.cost",), "keep": ("items.length", "items.price.sum")}
    sample = decode(encoded(orders(2000)), **settings).records(range(2000))
    frame = fit_records(sample, Settings(**settings))
    of_list = {"items.length", "items.price.sum", "items.price.max"}
    assert frame.kinds.keys() == {"at.0", "at.1", *of_list}
    later = [{"items": [{"price": 20}, {"price": price}], "at": [0.5, 0.5]} for price in (25, 9000)]
    usual, wild, empty = points(frame, [*later, {"items": [], "at": [0.5, 0.5]}], **settings)
    assert (usual["anomaly"], wild["anomaly"]) == (False, True)
    assert wild["why"][0]["field"] in ("items.price.sum", "items.price.max")
    assert (usual["keep"], empty["keep"]) == (
        {"items.length": 2, "items.price.sum": 45},
        {"items.length": 0},
    )


def test_points_take_the_records_own_time_and_else_the_messages():
    timed = [each | {"at": 1_767_225_600 + n} for n, each in enumerate(logs(200))]
    frame = fit_records(timed, Settings())
    later = [{"ms": 50, "at": 1_767_226_000}, {"ms": 50}]
    assert [point["ts"] for point in points(frame, later)] == [1_767_226_000_000, SENT]
    assert [point["ts"] for point in points(frame, later, time="none")] == [SENT, SENT]


def test_a_refit_takes_no_template_of_a_template():
    names = [a + b for a in "ghijklmnop" for b in "ghijklmnop"]
    lines = [{"log": f"The {name} {name} stopped at {n}"} for n, name in enumerate(names * 5)]
    first = fit_records(lines, Settings())
    second = fit_records(with_derived(lines, first), Settings(), first)
    assert list(first.kinds) == list(second.kinds) == ["log.template"]
