import json
import random

import numpy as np
import pytest

from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.survey import survey
from kref.projection.counters import Rates
from kref.projection.fields import choose_fields, misspelt_fields
from kref.records.batch import Batch
from kref.records.columns import Columns
from kref.records.messages import PartitionBatch
from kref.schemas.counters import Counter, Counters
from kref.schemas.settings import Settings
from tests.support.traffic import encoded

START = 1_767_571_200
BY_HOST = Counters(fields=[Counter("sent", "")], by=["host"])


def fleet(hosts=20, ticks=60):
    """Every 10 seconds each host has sent about 1,000 bytes a second more."""
    draw = random.Random(0)
    sent = [draw.randrange(10**9, 10**12) for _ in range(hosts)]
    records = []
    for tick in range(ticks):
        for host in range(hosts):
            sent[host] += round(draw.gauss(10_000, 500))
            numbers = {"out": sent[host], "threads": draw.randrange(30, 50), "errors": 7 * host}
            records.append({"ts": START + 10 * tick, "host": f"h{host}", **numbers})
    return records


def one_metric_each(records):
    return [
        {"ts": record["ts"], "host": record["host"], "name": name, "value": record[name]}
        for record in records
        for name in ("out", "threads", "errors")
    ]


def part(records):
    return PartitionBatch(None, range(len(records)), encoded(records))


class Worker:
    def __init__(self, frame, consecutive=True, **settings):
        self.pipeline = Pipeline(Settings(**settings), consecutive=consecutive)
        self.pipeline.use(frame)

    def points(self, records, largest=10**6):
        processed = self.pipeline.process_within(Batch([part(records)], [""]), largest)
        return list(map(json.loads, processed.points))


def rates_of(cache, readings):
    """Readings are a host, seconds and a value."""
    columns = Columns.of([{"host": h, "sent": sent} for h, _, sent in readings], cache.kinds)
    times = np.array([seconds for _, seconds, _ in readings], float) * 1000
    return [
        None if np.isnan(rate) else rate for rate in cache.advance(columns, times).rates()[:, 0]
    ]


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([(0, 100), (10, 200), (30, 300)], [None, 10, 5]),
        ([(0, 100), (10, 5), (20, 105)], [None, None, 10]),
        ([(0, 100), (10, 200), (10, 200), (20, 300)], [None, 10, None, 10]),
        ([(0, 100), (20, 300), (10, 200), (30, 400)], [None, 10, None, 10]),
        ([(0, 100), (10, None), (None, 250), (20, 300)], [None, None, None, 10]),
    ],
    ids=["steady", "reset", "repeat", "out of order", "no value or no time"],
)
def test_a_rate_is_the_change_per_second_or_nothing(readings, expected):
    assert rates_of(Rates(BY_HOST), [("a", *reading) for reading in readings]) == expected


@pytest.mark.parametrize("message", [b"{", None])
def test_a_batch_with_no_record_has_no_rates(message):
    worker = Worker(fit_records(fleet(), Settings()))
    assert "out.rate" in worker.pipeline.frame.numeric
    batch = Batch([PartitionBatch(None, range(1), [message])], [""])
    processed = worker.pipeline.process(batch)
    assert len(processed.rejects) + processed.decoded.tombstones == 1


def test_rates_do_not_depend_on_how_batches_are_cut():
    draw = random.Random(1)
    readings = [
        (draw.choice("abcde"), at + draw.randrange(9), draw.choice([None, 0, at * at, at * at]))
        for at in range(300)
    ]
    cache = Rates(BY_HOST)
    cut = [rate for at in range(0, 300, 7) for rate in rates_of(cache, readings[at : at + 7])]
    assert cut == rates_of(Rates(BY_HOST), readings)
    assert 50 < cut.count(None) < 250


def test_past_its_limit_the_cache_serves_the_series_it_has_until_they_go():
    cache = Rates(BY_HOST, most=10)

    def tick(at, hosts):
        return rates_of(cache, [(host, at, 5 * at) for host in hosts]).count(5)

    assert [tick(at, range(100)) for at in range(9)] == [0] + [10] * 8
    assert [tick(at, range(200, 210)) for at in range(9, 40)][-1] == 10


@pytest.mark.parametrize("share", [1, 0.1])
def test_counters_are_found_among_many_hosts_even_in_a_thin_sample(share):
    draw = random.Random(0)
    records = [
        record | {"request": f"r{draw.randrange(300)}", "zone": record["host"][-1] + "z"}
        for record in fleet(hosts=200, ticks=round(5 / share))
        if draw.random() < share
    ]
    choice = choose_fields(records, Settings())
    assert [counter.name for counter in choice.counters.fields] == ["out", "errors"]
    assert (choice.counters.by, choice.counters.time) == (["host"], "ts")
    assert {"out.rate", "threads"} <= choice.kinds.keys()
    assert "out" in choice.left_out


def test_what_rises_without_counting_anything_gets_no_rate():
    records = [
        {"ts": START + at, "n": at, "offset": 3 * at, "seen": START + at - 5, "mem_used": at * at}
        for at in range(1000)
    ]
    frame = fit_records(records, Settings())
    assert frame.counters == fit_records(records[::7], Settings(), frame).counters == Counters()


@pytest.mark.parametrize(("form", "blamed"), [(list, "out.rate"), (one_metric_each, "value.rate")])
def test_a_flood_is_flagged_once_and_a_restart_and_a_reset_are_not(form, blamed):
    records = fleet(ticks=65)
    past, later = records[:1200], records[1200:]
    for record in later[43::20]:
        record["out"] += 200_000
    for record in later[45::20]:
        record["out"] -= later[25]["out"]
    frame = fit_records(form(past), Settings())
    points = Worker(frame).points(form(later))
    assert len(points) == len(form(later))
    flagged = [(p["entity"], p["why"][0]["field"]) for p in points if p["score"] > 9]
    assert flagged == [({"host": "h3"}, blamed)]


def test_only_some_metrics_are_counters_and_a_refit_on_what_workers_sampled_agrees():
    records = one_metric_each(fleet())
    frame = fit_records(records, Settings())
    processed = Worker(frame).pipeline.process(Batch([part(records)], [""]))
    sampled = processed.decoded.records(range(0, len(records), 2))
    for each in frame, fit_records(sampled, Settings(), frame):
        (counter,) = each.counters.fields
        assert (counter.name, counter.where, counter.among) == ("value", "name", ["errors", "out"])
        assert max(field.high for field in each.fields if field.name == "value") < 100


def test_a_regular_counter_may_be_off_by_one_but_not_by_many():
    def status(at, checks, fails, load=0.0):
        return {"ts": START + 5 * at, "checks": checks, "fails": fails, "load": load}

    draw = random.Random(0)
    frame = fit_records([status(at, 2 * at, 0, draw.gauss()) for at in range(600)], Settings())
    later = [(0, 0), (2, 0), (5, 0), (7, 1), (9, 1000)]
    points = Worker(frame).points([status(at, *counts) for at, counts in enumerate(later)])
    assert [point["anomaly"] for point in points] == [False] * 4 + [True]
    assert not any("missing" in point for point in points)


def test_a_rate_may_be_asked_for_by_name_even_of_a_gauge():
    settings = Settings(field=("threads.rate",), keep=("nothing.rate",))
    (doubt,) = misspelt_fields(fleet()[0], settings)
    assert "nothing.rate" in doubt
    assert list(choose_fields(fleet(), settings).kinds) == ["threads.rate"]


def test_a_first_reading_has_a_point_though_counters_are_all_there_is():
    records = [{"ts": each["ts"], "out": each["out"]} for each in fleet(hosts=1, ticks=500)]
    frame = fit_records(records, Settings())
    assert list(frame.kinds) == ["out.rate"]
    assert [point["anomaly"] for point in Worker(frame).points(records[:1])] == [False]


def test_rates_outlive_a_new_frame_and_an_oversized_point_but_not_a_request():
    records = fleet()
    first, second = (fit_records(records[:count], Settings()) for count in (600, 900))
    worker, api = (Worker(first, each, keep=("out.rate", "note")) for each in (True, False))
    for each in worker, api:
        each.points(records[:20])
        each.pipeline.use(second)
    later = [records[20], records[21] | {"note": "x" * 2000}]
    (point,) = worker.points(later, largest=1000)
    assert point["keep"] == {"out.rate": (records[20]["out"] - records[0]["out"]) / 10}
    assert not api.points(later)[0].get("keep")


def test_the_sample_of_a_long_file_has_the_rates_that_a_worker_would_see():
    records = survey([part(fleet(ticks=1500))], Settings()).records
    rates = [record["out.rate"] for record in records if "out.rate" in record]
    assert len(rates) > len(records) / 2
    assert np.std(rates) == pytest.approx(50, rel=0.05)
