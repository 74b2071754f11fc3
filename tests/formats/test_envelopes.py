import base64
import json

import pytest

from kref.formats import Decoder
from kref.schemas.settings import Settings
from tests.support.decoding import assert_sound, decode, encoded, mutations, records_of, rows_of

ROW = {"price": 9.5, "zone": "a"}
SOURCE = {"version": "2.7", "connector": "postgresql", "ts_ms": 1767225600000, "table": "orders"}
EVENT = {"specversion": "1.0", "id": "e1", "source": "/shop", "type": "order.made"}
ATTRIBUTES = {"__id": "e1", "__source": "/shop", "__type": "order.made"}


def change(op, before=None, after=None):
    return {"before": before, "after": after, "source": SOURCE, "op": op, "ts_ms": 1}


def changed(op, row):
    return {**row, "__op": op, "__source_ts_ms": SOURCE["ts_ms"]}


def struct(*fields, **more):
    return {"type": "struct", "fields": list(fields), **more}


def named(field, name, **more):
    return {"type": "int64", "field": field, "name": name, **more}


def b64(data):
    return base64.b64encode(data).decode()


PRICE = named("price", "org.apache.kafka.connect.data.Decimal", parameters={"scale": "2"})
CONNECT_CHANGE = {
    "schema": struct(struct(PRICE, field="before"), struct(PRICE, field="after")),
    "payload": change("c", after={"price": b64((-950).to_bytes(2, signed=True))}),
}
OPENED = {
    "create": (change("c", after=ROW), changed("c", ROW)),
    "update": (change("u", {"price": 1}, ROW), changed("u", ROW)),
    "delete": (change("d", before=ROW), changed("d", ROW)),
    "delete without a row": (change("d"), changed("d", {})),
    "mongodb": (change("r", after=json.dumps(ROW)), changed("r", ROW)),
    "nan": (change("c", after={**ROW, "kb": float("nan")}), changed("c", ROW)),
    "connect": ({"schema": struct(), "payload": ROW}, ROW),
    "connect without schema": ({"schema": None, "payload": ROW}, ROW),
    "connect numeric decimal": ({"schema": struct(PRICE), "payload": ROW}, ROW),
    "connect bad decimal": (
        {"schema": struct(PRICE), "payload": {"price": "?", "zone": "a"}},
        {"zone": "a"},
    ),
    "connect and debezium": (CONNECT_CHANGE, changed("c", {"price": -9.5})),
    "connect logical types": (
        {
            "schema": struct(
                named("at", "org.apache.kafka.connect.data.Timestamp"),
                named("day", "io.debezium.time.Date"),
                named("rate", "io.debezium.data.VariableScaleDecimal"),
                {"type": "array", "field": "prices", "items": PRICE},
            ),
            "payload": {
                "at": 1767225600000,
                "day": 20454,
                "rate": {"scale": 1, "value": b64(b"\x19")},
                "prices": [b64(b"\x64"), None],
            },
        },
        {"at": "2026-01-01T00:00:00+00:00", "day": "2026-01-01", "rate": 2.5, "prices.0": 1},
    ),
    "cloudevent": (
        {**EVENT, "time": "2026-01-01T00:00:00Z", "data": ROW},
        {**ATTRIBUTES, **ROW, "__time": "2026-01-01T00:00:00Z"},
    ),
    "cloudevent base64": ({**EVENT, "data_base64": b64(*encoded(ROW))}, ATTRIBUTES | ROW),
    "cloudevent number": ({**EVENT, "data": 21.5}, {**ATTRIBUTES, "data": 21.5}),
    "cloudevent without data": (EVENT, ATTRIBUTES),
    "cloudevent from debezium": (
        {**EVENT, "iodebeziumop": "d", "data": {"schema": struct(), "payload": {"before": ROW}}},
        {**ATTRIBUTES, **ROW, "__op": "d"},
    ),
}
LOOKALIKES = [
    {"schema": "v2", "payload": {"ms": 1}},
    {"schema": {"type": "order"}, "payload": {"ms": 1}},
    {"schema": None, "payload": {"ms": 1}, "host": "a"},
    {"op": "u", "source": "connector", "before": {"ms": 1}, "after": {"ms": 2}},
    {"op": "restart", "source": {"connector": "x"}, "after": {"ms": 2}},
    {"op": "t", "source": {"connector": "x"}, "ms": 2},
    {"specversion": "1.0", "data": {"ms": 1}},
]


@pytest.mark.parametrize("name", OPENED)
def test_the_record_is_taken_out_of_its_envelope(name):
    message, record = OPENED[name]
    decoder = Decoder(Settings())
    for indent in (None, None, 2):
        decoded = decoder.decode([json.dumps(message, indent=indent).encode()], None)
        assert rows_of(decoded.columns) == records_of(decoded) == [record]


@pytest.mark.parametrize("record", LOOKALIKES)
def test_an_ordinary_record_is_not_mistaken_for_an_envelope(record):
    (read,) = records_of(decode(encoded(record)))
    assert [read] == records_of(decode(encoded(record), envelope="none"))


def test_an_envelope_is_opened_even_when_it_has_the_shape_of_earlier_records():
    decoder = Decoder(Settings())
    decoder.decode(encoded({"schema": "v2", "payload": ROW}), None)
    assert rows_of(decoder.decode(encoded({"schema": None, "payload": ROW}), None).columns) == [ROW]


def test_envelopes_can_be_left_shut():
    (record,) = records_of(decode(encoded(change("c", after=ROW)), envelope="none"))
    assert (record["after.price"], record["source.table"]) == (9.5, "orders")


def test_envelopes_without_a_record():
    binary = {**EVENT, "data_base64": b64(b"\x89PNG")}
    decoded = decode(encoded({"schema": None, "payload": None}, change("t"), binary))
    assert (len(decoded.rows), decoded.tombstones) == (0, 1)
    assert "truncation" in decoded.rejects[1] and "data_base64" in decoded.rejects[2]


def test_limits_apply_to_a_record_hidden_in_a_string():
    event = {**EVENT, "data_base64": b64(*encoded({"e": [0] * 99}))}
    assert "50 values" in decode(encoded(event), max_record_values=50).rejects[0]


@pytest.mark.parametrize("name", OPENED)
def test_damaged_envelopes_never_raise(name):
    values = list(mutations(*encoded(OPENED[name][0]), 400))
    assert_sound(values, decode(values))
