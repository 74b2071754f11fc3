"""Batches, wrappers and lines of text."""

import gzip
import json
import random
import tracemalloc

import pytest

from kref.formats import Decoder
from kref.formats.events import Event, Events
from kref.formats.unwrap import Unwrapper
from kref.formats.wrappers import DEEPEST_TEXT
from kref.schemas.record import LINE
from kref.schemas.settings import Settings
from tests.support.decoding import assert_sound, decode, encoded, frame_of, mutations, records_of
from tests.support.producers import APP, APP_JSON, EVERY, ISO, LINES, REQUEST, T, b64, message

ITEMS = [{"sku": "a", "price": 2.5}, {"sku": "b", "price": 4}]
ONE_RECORD = [
    {"order_id": 1, "total": 6.5, "items": ITEMS},
    {"order_id": "o1", "items": ITEMS},
    {"customer": "c", "items": ITEMS},
    {"account_id": 1, "source": "web", "ts": T, "items": ITEMS},
    {"order": {"id": 1, "lines": ITEMS}},
    {"status": "paid", "total": "6.50", "records": ITEMS},
    {"battery": 80, "readings": ITEMS},
    {"shipment_id": 1, "events": [{"ts": T, "state": "sent"}]},
    {"time": ISO, "model": "m", "messages": [{"role": "user"}]},
    {"ts": T, "user": "u", "visits": [{"ts": T}]},
    {"gauges": ITEMS, "counters": ITEMS},
    {"device": "d", "samples": []},
    {"device": "d", "samples": [1, 2]},
    {"route": [[51.5, -0.1], [51.6, -0.2]]},
    {"order_id": 1, "items": [{"name": "pear", "value": 3}]},
    {"sizes": {"M": 2}, "soil": {"N": 5}, "at": {"long": -0.1}, "by": {"app.Name": "x"}},
    {"note": "{not json}", "tags": '["a"]', "data": "eyJhbGciOiJub25lIn0.e30."},
    {"message": "error code=5", "title": "a=1 b=2"},
]


def read(*sent, frame=None, **settings):
    return decode([message(each) for each in sent], frame, **settings)


def flat(value, prefix=""):
    if not isinstance(value, dict | list):
        return {prefix[:-1]: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, inner in items for k, v in flat(inner, f"{prefix}{key}.").items()}


@pytest.mark.parametrize("name", EVERY)
def test_what_producers_send_is_read_as_its_records(name):
    sent, records = EVERY[name]
    decoder = Decoder(Settings())
    for _ in range(3):
        decoded = decoder.decode([sent] * 20, None)
        assert not decoded.rejects and len(decoded.rows) == 20 * len(records)
        assert list(map(as_sent, decoded.records(range(len(records))))) == records


def as_sent(record):
    """Without what is derived from lists."""
    return {k: v for k, v in record.items() if not k.endswith((".length", ".sum", ".max"))}


@pytest.mark.parametrize("record", ONE_RECORD, ids=range(len(ONE_RECORD)))
def test_a_record_that_merely_looks_so_is_read_as_it_stands(record):
    assert records_of(read(record)) == records_of(read(record, envelope="none"))


@pytest.mark.parametrize("empty", [[], {"metrics": []}, {"host": "a", "Records": []}])
def test_an_empty_batch_is_skipped(empty):
    decoded = read(empty, APP)
    assert (decoded.rows.tolist(), decoded.tombstones, decoded.rejects) == ([1], 1, {})


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"7", "a number"),
        (b'{"zone":"\xff"}', "UTF-8"),
        (b'{"x":%b}' % (b"[" * 70 + b"]" * 70), "64 levels"),
        (b'{"x":[%b0]}' % (b"0," * 99), "50 values"),
        (b'{"op":"t","source":{"connector":"x","ts_ms":1}}', "truncation"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("form", [b"[%b,%b,%b]", b'{"events":[%b,%b,%b]}', b"%b\n%b\n%b"])
def test_one_bad_event_costs_only_itself(form, bad, cause):
    good, most = APP_JSON.encode(), 50 if "values" in cause else 1000
    decoded = read(form % (good, bad, good), APP, frame=frame_of(["ms"]), max_record_values=most)
    assert decoded.rows.tolist() == [0, 2, 3] and records_of(decoded) == [APP] * 3
    assert cause in decoded.rejects[1] and decoded.several[0][1] == bad


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ([{}] * 1001, "at most 1,000 events"),
        ({"note": "x" * 9000, "events": [{}] * 999}, "with the fields that they share"),
        (gzip.compress(b" " * 10**6), "unzips to at most"),
        (gzip.compress(APP_JSON.encode())[:-3], "damaged"),
        (
            gzip.compress(
                message({"x": [{"data": b64(gzip.compress(bytes(9999)))}] * 99, "ms": 1})
            ),
            "unzips",
        ),
        ({"note": "x" * 9000, "events": [{"records": []}] * 999}, "fields that they share"),
        ("Jan  1 00:00:00 a: " * 5000, f"at most {DEEPEST_TEXT} deep"),
        (b"\x89PNG\r\n\x1a\n\0\0", "0x89"),
        ("{'ms': 1}", "not JSON"),
        ('[{"ms": 1}, {"ms"', "breaks off"),
        ([1, 2], "an array"),
    ],
    ids=range(11),
)
def test_a_message_that_cannot_be_read_is_one_reject(sent, cause, monkeypatch):
    monkeypatch.setattr("kref.formats.events.MOST_EVENTS", 1000)
    decoded = read(sent)
    assert not len(decoded.rows) and decoded.rejects.keys() == {0} and cause in decoded.rejects[0]


@pytest.mark.parametrize("wrap", [json.dumps, lambda text: json.dumps({"x": text})])
def test_the_limit_on_text_within_text_is_exact(wrap):
    text = APP_JSON
    for _ in range(DEEPEST_TEXT):
        text = wrap(text)
    assert 41.5 in records_of(read(text))[0].values()
    assert f"at most {DEEPEST_TEXT} deep" in read(wrap(text)).rejects[0]


@pytest.mark.parametrize("name", LINES)
def test_a_line_reads_the_same_by_the_quick_path(name):
    settings = Settings()
    events = Events(settings, None, Unwrapper(settings))
    for line in mutations(EVERY[name][0], 150):
        if quick := events.line_as_json(line):
            assert [each.record for each in events.read(quick)] == [
                each.record for each in events.read(line)
            ]


@pytest.mark.parametrize("start", [f"{ISO} ", f"[{ISO}] [warn] ", "2026/01/01 08:30:00,1 - INFO: "])
def test_a_stamped_line_reads_the_same_by_the_quick_path(start):
    settings = Settings()
    events, line = Events(settings, None, Unwrapper(settings)), f"{start}web up: 4 s".encode()
    assert events.line_as_json(line)
    for each in [line, line.replace(b" ", b"\t", 1), *mutations(line, 400)]:
        if quick := events.line_as_json(each):
            assert events.read(quick)[0].record == events.read(each)[0].record


def test_the_frame_says_whether_a_line_is_a_record_or_a_stray():
    sent = ["disk full", "ms=4 zone=a", {"message": "disk full"}]
    assert read(*sent, frame=frame_of(["ms"], ["message"])).rejects.keys() == {0, 1}
    assert not read(*sent, frame=frame_of(["ms"], left_out=[LINE])).rejects


def test_text_too_large_to_open_can_be_ignored():
    sent = {"ms": 1, "blob": json.dumps({"x": [0] * 99})}
    assert "50 values" in read(sent, max_record_values=50).rejects[0]
    assert records_of(read(sent, max_record_values=50, ignore=("blob",))) == [{"ms": 1}]


def test_each_line_of_a_message_is_an_event():
    decoded = read("cpu,host=a load=1 1\ncpu,host=b load=2 1\n")
    assert [record["tags.host"] for record in records_of(decoded)] == ["a", "b"]


@pytest.mark.parametrize(
    ("sent", "path"),
    [
        ({"email": {"string": "a"}}, "email.string"),
        ({"users": [{"email": "a"}]}, "users.0.email"),
        ({"ms": 1, "tags": [{"key": "email", "value": "a"}]}, "tags.0.value"),
        ({"plan": '{"tier": "pro"}'}, "plan"),
        ({"resourceLogs": [{"schemaUrl": "a"}]}, "resourceLogs.0.schemaUrl"),
    ],
)
def test_what_a_setting_or_the_frame_names_stays_where_it_is(sent, path):
    value = flat(sent)[path]
    assert not any(path in record for record in records_of(read(sent)))
    assert read(sent, keep=(path,)).kept[0][path] == value
    assert value not in records_of(read(sent, ignore=(path,)))[0].values()
    frame = frame_of(nominal=[path])
    frame.fields[0].categories[value] = [0.5]
    try:
        assert records_of(read(sent, frame=frame))[0][path] == value
    finally:
        del frame.fields[0].categories[value]


KEYS = ["ms", "id", "ts", "events", "metrics", "items", "key", "value", "tags", "name", "data"]
KEYS += ["message", "int", "S", "op", "source", "schema", "payload", "resourceLogs", "count"]
VALUES = [1, 2.5, None, "a", T, APP_JSON, "a=1 b=2", "eyJhIjoxfQ==", "c", [], [[T, 1]]]


NOTHING = Event(b"", None)


def random_value(rng, keys, depth):
    draw = rng.random() if depth else 1
    if draw < 0.25:
        return random_object(rng, keys, depth - 1)
    if draw < 0.5:
        return [random_object(rng, keys, depth - 1) for _ in range(rng.randrange(3))]
    return rng.choice(VALUES)


def random_object(rng, keys, depth):
    return {key: random_value(rng, keys, depth) for key in rng.sample(keys, rng.randint(1, 2))}


@pytest.mark.parametrize("seed", range(120))
def test_the_quick_path_passes_nothing_that_holds_more(seed):
    rng, settings = random.Random(seed), Settings()
    keys, depth = rng.sample(KEYS, 3), rng.choice([0, 1, 1, 2])
    values = encoded(*(random_object(rng, keys, depth) for _ in range(40)))
    if seed % 2:  # As a log shipper carries them.
        others = (random_object(rng, keys, depth) if seed % 3 else {} for _ in values)
        values = encoded(
            *(other | {"log": v.decode()} for other, v in zip(others, values, strict=True))
        )
    slow = Events(settings, None, Unwrapper(settings))
    together = [event.record for event in slow.read(b"[%b]" % b",".join(values))]
    assert together == [each.record for value in values for each in slow.read(value) or [NOTHING]]
    events = [
        event.text for value in values for event in slow.read(value) if event.record is not None
    ]
    wanted = records_of(decode(events, envelope="none"))
    decoder = Decoder(settings)
    for _ in range(3):
        assert records_of(decoder.decode(values, None)) == wanted


@pytest.mark.parametrize("name", EVERY)
def test_damaged_messages_never_raise(name):
    values = list(mutations(EVERY[name][0], 120))
    assert_sound(values, decode(values))


STARTS = ["", "m,", "m ", "a=1 ", 'a="', f"{REQUEST} ", f'[{ISO}] "GET / HTTP/2" ', f"{ISO} ", "#"]
STARTS += [
    "<1>1 a b c d e [a",
    "#fields a\n",
    "a{",
    "a b ",
    "[",
    '"',
    '{"message":"',
    '{"a":[',
    "\n",
]
RUNS = [
    "a",
    " ",
    "a ",
    "a=",
    "a=1,",
    '"',
    '\\"',
    "[",
    "[a]",
    ' b="c"',
    "1, ",
    "#\n",
    "}\n",
    "\x1b[1",
]


@pytest.mark.parametrize("seed", range(3))
def test_a_long_run_of_characters_is_read_or_rejected(seed):
    events = Events(Settings(), None, Unwrapper(Settings()))
    rng = random.Random(seed)
    for start in rng.sample(STARTS, 6):
        text = start + rng.choice(RUNS) * 16_000
        for whole in (text, f'{text}"}}'):
            assert all(event.record or event.fault for event in events.read(whole.encode()))


def test_memory_stays_in_proportion_to_a_batch_that_would_repeat_a_large_field():
    sent = message({"note": "x" * 10**5, "events": [{}] * 10**4})
    tracemalloc.start()
    rejects = decode([sent]).rejects
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rejects and peak < 400 * len(sent)


@pytest.mark.parametrize(
    "inside",
    [
        b'{"long": 5}',
        b'{ "\\u006cong": 5}',
        b'{"com.example.Price": {"eur": 5}}',
        b'[{"key": "eur", "value": 5}]',
        b'"{\\"eur\\": 5}"',
        b'{"eur": 5}',
    ],
)
def test_wrappers_are_opened_among_keys_that_are_data(inside):
    message, decoder = b'{"ms": 1, "users": {"u1": %b}}' % inside, Decoder(Settings())
    for start in range(0, 2000, 100):
        decoder.decode([b'{"ms": 1, "users": {"u%d": 1}}' % (start + n) for n in range(100)], None)
    assert records_of(decoder.decode([message], None)) == records_of(decode([message]))
