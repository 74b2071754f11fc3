"""However a message is parsed, and whatever came before or beside it, it means the same."""

import itertools
import json
import random

import msgspec
import pytest

from kref.formats import Decoder
from kref.formats import decoder as decoder_module
from kref.formats.parser import Parser
from kref.records.paths import Paths
from kref.schemas.settings import Settings
from tests.support.decoding import assert_sound, encoded, frame_of, mutations, rows_of

KEYS = ["a", "b", "c", "a.b", "b.c", "a.b.c", "0", "a.0", "", ".", "é", "*"]
ODD_KEYS = ['q"', "op", "source", "schema", "payload", "\ud800"]
SCALARS = [
    *[0, 1, -1, 200, 2**53 + 1, 2**64, 10**22, 10**400, 0.0, -0.0, 1.0, 41.5, 1e22, 1e101],
    *[True, False, None, None, "", " ", "1", "41.5", " 7 ", "1_0", "٣", "nan", "inf", "true"],
    *["fast", "NaN", "x" * 300, "1." + "0" * 300, "2026-01-01", "1\0"],
]
FLAWS = [float("nan"), float("-inf"), "\udc00"]


def random_value(rng, keys, depth):
    draw = rng.random()
    if depth and draw < 0.3:
        return random_object(rng, keys, depth - 1)
    if depth and draw < 0.45:
        return [random_value(rng, keys, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(FLAWS if draw > 0.99 else SCALARS)


def random_object(rng, keys, depth):
    chosen = rng.sample(keys, rng.randint(0, len(keys)))
    return {key: random_value(rng, keys, depth) for key in chosen}


def outcomes(decoded, count, frame):
    rows = rows_of(decoded.columns.select(frame.numeric, frame.nominal))
    kept = [json.dumps(values) for values in decoded.kept]
    found = zip(rows, kept, decoded.times, strict=True)
    by_position = dict(zip(decoded.rows.tolist(), found, strict=True)) | decoded.rejects
    events = map(by_position.get, itertools.count())
    sizes = (len(decoded.several.get(at, ())) or 1 for at in range(count))
    return [list(itertools.islice(events, size)) for size in sizes]


@pytest.mark.parametrize("seed", range(40))
def test_a_message_means_the_same_alone_in_a_batch_and_to_a_practised_decoder(seed, monkeypatch):
    monkeypatch.setattr(decoder_module, "_SLICE_BYTES", 0)
    monkeypatch.setattr(decoder_module, "_FEWEST_IN_SLICE", 24)
    rng = random.Random(seed)
    keys = rng.sample(KEYS, 4) + rng.sample(ODD_KEYS, rng.choice([0, 0, 0, 2]))
    names = [key for key in keys if key != "\ud800"]
    paths = sorted({*names, *(f"{one}.{other}" for one in names for other in [*names, "1"])})
    rng.shuffle(paths)
    frame = frame_of(paths[:6], paths[6:12], [paths[12], f"{rng.choice(names)}.*"])
    settings = Settings(
        keep=tuple(rng.sample(paths, 2)), ignore=(rng.choice(paths),), time=rng.choice(paths) or "a"
    )
    values = encoded(*(random_object(rng, keys, rng.choice([0, 1, 2, 3])) for _ in range(50)))
    values += [None, *mutations(values[0], 9, seed)]
    rng.shuffle(values)

    alone = [outcomes(Decoder(settings).decode([value], frame), 1, frame)[0] for value in values]
    decoder = Decoder(settings)
    for _ in range(3):
        decoded = decoder.decode(values, frame)
        assert_sound(values, decoded)
        assert outcomes(decoded, len(values), frame) == alone


@pytest.mark.parametrize("extras", [[], [None], [True, "2"], ["", "NA", 10**400], [1e101]])
def test_regular_tables_agree_with_their_records(extras):
    rng = random.Random(0)

    def cell():
        return rng.choice(extras) if extras and rng.random() < 0.1 else rng.uniform(-9, 9)

    records = [
        {"z": cell(), "zone": rng.choice("abc"), "a": cell(), "e": [cell() for _ in range(12)]}
        for _ in range(1200)
    ]
    values, decoder = encoded(*records), Decoder(Settings())
    decoded = decoder.decode(values, frame_of(["a", "e.3", "z"], ["zone"]))
    assert len(decoded.columns.numeric) == 14
    assert_sound(values, decoded)


@pytest.mark.parametrize("seed", range(20))
def test_values_that_are_packed_as_they_are_parsed_give_the_same_records(seed, monkeypatch):
    monkeypatch.setattr(decoder_module, "_SLICE_BYTES", 0)
    rng = random.Random(seed)
    numbers, texts = [0, -0.0, 200, 41.5, None], ["a", "", "7", "x" * 300, "a@b.org", None]
    pools = dict.fromkeys(["a", "b", "otp", "id"], numbers) | dict.fromkeys("cd", texts)

    def record():
        odd = {rng.choice(list(pools)): rng.choice(SCALARS)} if rng.random() < 0.004 else {}
        return {key: rng.choice(pool) for key, pool in pools.items()} | odd

    values = encoded(*(record() | {"in": record()} for _ in range(400)))
    frame = frame_of(["b", "in.a", "a", "otp"], ["c", "in.d", "id"])
    practised = Decoder(Settings())
    for _ in range(3):
        decoded = practised.decode(values, frame)
    alone = [Decoder(Settings()).decode([value], frame) for value in values[::5]]
    assert decoded.records(range(0, 400, 5)) == [each.records([0])[0] for each in alone]
    found = [
        rows_of(each.columns.select(frame.numeric, frame.nominal)) for each in (decoded, *alone)
    ]
    assert found[0][::5] == [rows[0] for rows in found[1:]]


def test_key_order_changes_nothing():
    rng = random.Random(0)
    items = [(f"k{n}", n) for n in range(80)]
    values = encoded(*(dict(rng.sample(items, len(items))) for _ in range(20)))
    decoder = Decoder(Settings())
    for _ in range(2):
        assert rows_of(decoder.decode(values, None).columns) == [dict(items)] * 20


def test_familiar_messages_take_the_quick_path_and_a_new_field_joins_it():
    parser = Parser(Settings(), Paths([]))

    def quick(record):
        documents = parser.parse(encoded(record) * 200).documents
        return all(isinstance(document, msgspec.Struct) for document in documents)

    assert not quick({"ms": 1, "at": [{"x": 1}]})
    assert quick({"ms": 2.5, "at": [{"x": None}, {"x": 0.5}]})
    assert not quick({"ms": 1, "at": [{"x": "fast"}]})
    assert quick({"ms": 1, "at": [{"x": "fast"}, {"x": True}, {"x": 1}]})
    assert quick({"ms": 1, "at": [{"x": float("nan")}]})
    assert not quick({"ms": 1, "kb": 2})
    assert quick({"ms": 1, "kb": 2})


def test_damaged_json_never_raises():
    (message,) = encoded({"ms": 1.5, "zone": "é\n", "at": [1, {"x": None}], "http": {"ms": "2"}})
    values = [message] * 50 + list(mutations(message, 4000))
    decoded = Decoder(Settings(keep=("at",), time="ms")).decode(values, None)
    assert_sound(values, decoded)
    assert len(decoded.rows) > 200 and len(decoded.rejects) > 2000
