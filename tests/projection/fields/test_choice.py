import random

import pytest

from kref.pipeline.fitting import fit_records
from kref.projection.fields import choose_fields, misspelt_fields
from kref.schemas.settings import Settings


def traffic(count=400, extra=lambda at, rng: {}):
    rng = random.Random(1)
    return [
        {"ms": rng.uniform(20, 80), "zone": rng.choice("abc"), "kb": rng.uniform(1, 9)}
        | extra(at, rng)
        for at in range(count)
    ]


def choose(records, previous=None, **settings):
    return choose_fields(records, Settings(**settings), previous)


@pytest.mark.parametrize(
    ("extra", "pattern"),
    [
        (lambda at, rng: {f"users.{rng.choice('abcdefghijklmnop')}nn.visits": 3}, "users.*"),
        (lambda at, rng: {f"stock.sku{1000 + at}": 3}, "stock.*"),
        (lambda at, rng: {f"peers.10.0.{at % 2}.{at % 90}.rtt": 3.5}, "peers.*"),
        (lambda at, rng: {f"by.word.{''.join(rng.sample('abcdefgh', 3))}": 1}, "by.word.*"),
    ],
)
def test_keys_that_are_data_are_left_out_and_never_named(extra, pattern):
    choice = choose(traffic(extra=extra))
    assert list(choice.kinds) == ["ms", "zone", "kb"]
    assert choice.left_out == {pattern: "its keys are data"}
    assert not choice.undecided


def test_keys_that_are_data_at_the_top_are_not_fields():
    choice = choose(traffic(extra=lambda at, rng: {f"u{at % 200}": 1.5}))
    assert list(choice.kinds) == ["ms", "zone", "kb"]


def test_fixed_keys_with_dots_and_the_fields_of_rarer_events_are_taken():
    def extra(at, rng):
        hosts = {f"hosts.web{n}.example.org.load": rng.random() for n in range(12)}
        refund = {f"refund.{name}.eur": rng.random() for name in "abcdefghij"}
        return hosts | (refund if at % 20 == 0 else {})

    choice = choose(traffic(extra=extra))
    assert (len(choice.kinds), choice.left_out) == (25, {})


def test_vectors_are_taken_and_lists_are_not():
    def extra(at, rng):
        return (
            {f"embedding.{n}": rng.gauss(0, 1) for n in range(64)}
            | {f"place.{n}": rng.random() for n in range(2 + at % 2)}
            | {f"tags.{n}": rng.choice("xyz") for n in range(at % 5)}
        )

    choice = choose(traffic(extra=extra))
    assert len(choice.kinds) == 3 + 64 + 3
    assert choice.left_out == {"tags.*": "a list of varying length"}


def test_a_stray_key_is_neither_taken_nor_ruled_out():
    choice = choose(traffic(1000, lambda at, rng: {"debug": 1} if at == 7 else {}))
    assert (choice.undecided, choice.left_out) == ({"debug": 1}, {})
    assert "debug" not in choice.kinds


def test_a_tables_column_order_survives_missing_cells():
    records = [{"z": 1.5, "a": 2.5}, {"z": 3.5, "m": 1.5}, {"m": 0.5, "a": 4.5}]
    assert list(choose(records).kinds) == ["z", "m", "a"]
    assert list(choose(records, sort_fields=True).kinds) == ["a", "m", "z"]


def test_key_order_changes_nothing():
    records = traffic(extra=lambda at, rng: {"id": at, "v.2": rng.random(), "v.10": rng.random()})

    def shuffled(seed):
        rng = random.Random(seed)
        return choose([dict(rng.sample(list(r.items()), len(r))) for r in records])

    assert shuffled(1) == shuffled(2) == choose(records)
    assert list(shuffled(1).kinds) == list(shuffled(2).kinds) == ["kb", "ms", "v.2", "v.10", "zone"]


def test_the_cap_keeps_fields_that_vary():
    choice = choose(traffic(extra=lambda at, rng: {"a": 1, "b": 2}), max_fields=3)
    assert list(choice.kinds) == ["ms", "zone", "kb"]
    assert choice.left_out == dict.fromkeys("ab", "past the limit of 3 fields")


def test_settings_overrule_the_rules():
    records = traffic(extra=lambda at, rng: {"id": at, "job.id": at, "job.tier": at % 3})
    assert choose(records, field=("id", "job")).kinds == {"id": "numeric", "job.tier": "numeric"}
    assert choose(records, nominal=("job.tier",)).kinds["job.tier"] == "nominal"
    choice = choose(records, label="zone", ignore=("job",), time="kb", keep=("ms",))
    assert choice.kinds == {"ms": "numeric"}
    assert choice.left_out == {"id": "an id", "kb": "a time", "zone": "the label"}


def test_a_map_that_is_asked_for_is_taken():
    records = traffic(extra=lambda at, rng: {f"sensors.s{100 + at % 10}.volts": rng.random()})
    assert len(choose(records, field=("sensors",)).kinds) == 10


def test_close_calls_go_as_they_did_before():
    def earlier(at, rng):
        return {"hits": 900 + at, "city": f"c{at % 40}", f"users.u{at}.visits": 1}

    def later(at, rng):
        return {"hits": 1300, "city": f"c{at if at % 2 else 0}", "users.ann.visits": at % 3}

    previous = fit_records(traffic(extra=earlier), Settings())
    afresh = choose(traffic(extra=later))
    assert afresh.kinds.keys() - {"ms", "zone", "kb"} == {"hits", "users.ann.visits"}
    sticky = choose(traffic(extra=later), previous)
    assert (sticky.kinds, sticky.left_out) == (previous.kinds, previous.left_out)


def test_a_frame_of_a_few_records_is_not_held_to():
    def extra(at, rng):
        return {"ref": f"r{at if at % 3 else 0}"}

    previous = fit_records(traffic(5, extra), Settings())
    assert "ref" in previous.kinds
    assert "ref" in choose(traffic(extra=extra), previous).left_out


def test_fields_that_are_gone_make_way_for_new_ones():
    previous = fit_records(traffic(), Settings())
    renamed = [{f"new.{name}": value for name, value in record.items()} for record in traffic()]
    assert list(choose(renamed, previous).kinds) == ["new.ms", "new.zone", "new.kb"]


@pytest.mark.parametrize(
    ("settings", "sentence"),
    [
        ({"field": ("http.sm",)}, "--field 'http.sm' matches no field. Did you mean 'http.ms'?"),
        ({"ignore": ("htpp",)}, "--ignore 'htpp' matches no field. Did you mean 'http'?"),
        ({"nominal": ("ms",)}, "--nominal 'ms' matches no field. Did you mean 'http.ms'?"),
        ({"label": "ZONE"}, "--label 'ZONE' matches no field. Did you mean 'zone'?"),
        (
            {"keep": ("zone,kb",)},
            "--keep 'zone,kb' matches no field. Repeat the flag for each field.",
        ),
        ({"keep": ("q",)}, "--keep 'q' matches no field. The fields are 'http.ms', 'kb', 'zone'."),
    ],
)
def test_a_misspelt_name_gets_the_nearest_one(settings, sentence):
    assert misspelt_fields({"http.ms", "kb", "zone"}, Settings(**settings)) == [sentence]


def test_parents_and_patterns_are_not_misspelt():
    assert not misspelt_fields({"http.ms"}, Settings(field=("http",), ignore=("*.ms",)))
