import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from kref.formats.avro import AvroReader
from kref.records.times import is_time_text
from tests.support.decoding import assert_sound, decode, mutations, records_of, rows_of

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


def record(name="Event", /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind} for key, kind in fields.items()],
    }


def serialise(registry, schema, *values, references=()):
    serialiser = AvroSerializer(
        SchemaRegistryClient({"url": registry.url}),
        Schema(json.dumps(schema), "AVRO", list(references)),
        conf={"subject.name.strategy.type": "TOPIC"},
    )
    context = SerializationContext(registry.topic, MessageField.VALUE)
    return [serialiser(value, context) for value in values]


def framed(registry, schema, body):
    return registry.header(schema) + body


RICH = record(
    ms=["null", "double"],
    count="long",
    ok="boolean",
    zone={"type": "enum", "name": "Zone", "symbols": ["a", "b"]},
    http=record("Http", path="string"),
    xy={"type": "array", "items": "float"},
    tags={"type": "map", "values": "string"},
    price=["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}],
    fee={"type": "fixed", "name": "F", "size": 4, "logicalType": "decimal", "precision": 6},
    at={"type": "long", "logicalType": "timestamp-micros"},
    day={"type": "int", "logicalType": "date"},
)
RICH_VALUE = {
    "ms": None,
    "count": -(2**40),
    "ok": False,
    "zone": "b",
    "http": {"path": "/é"},
    "xy": [1.5, float("nan")],
    "tags": {"k": "v"},
    "price": Decimal("-12.34"),
    "fee": Decimal(7),
    "at": NEW_YEAR,
    "day": date(2026, 1, 1),
}


def test_every_kind_of_value_from_confluents_serialiser(registry):
    decoded = decode(serialise(registry, RICH, RICH_VALUE), registry=registry.url, time="at")
    (read,) = records_of(decoded)
    assert read == {
        "count": -(2**40),
        "ok": False,
        "zone": "b",
        "http.path": "/é",
        "xy.0": 1.5,
        "tags.k": "v",
        "price": -12.34,
        "fee": 7,
        "at": "2026-01-01T00:00:00+00:00",
        "day": "2026-01-01",
    }
    assert "ok" in decoded.columns.nominal
    assert is_time_text(read["at"]) and is_time_text(read["day"])
    assert decoded.times == [1767225600000]


def test_old_and_new_schemas_and_plain_json_share_a_batch(registry):
    old = serialise(registry, record(ms="int"), {"ms": 1})
    new = serialise(registry, record(kb="int", ms="double"), {"kb": 7, "ms": 2.5})
    decoded = decode([*old, *new, b'{"ms":3}', *old], registry=registry.url)
    assert rows_of(decoded.columns) == [{"ms": 1}, {"kb": 7, "ms": 2.5}, {"ms": 3}, {"ms": 1}]


def test_references_are_followed_to_any_depth(registry):
    registry.register("Leaf", record("Leaf", ms="int"))
    registry.register("Twig", record("Twig", leaf="Leaf"), references=["Leaf"])
    values = serialise(
        registry,
        record(twig="Twig", leaf="Leaf"),
        {"twig": {"leaf": {"ms": 1}}, "leaf": {"ms": 2}},
        references=[SchemaReference(**registry.reference(name)) for name in ("Twig", "Leaf")],
    )
    assert records_of(decode(values, registry=registry.url)) == [{"twig.leaf.ms": 1, "leaf.ms": 2}]


def test_a_union_of_event_types_at_the_top(registry):
    registry.register("A", record("A", ms="int"))
    header = registry.header(["A", record("B", kb="int")], references=["A"])
    decoded = decode([header + b"\x00\x02", header + b"\x02\x04"], registry=registry.url)
    assert records_of(decoded) == [{"ms": 1}, {"kb": 2}]


def test_a_time_out_of_range_is_merely_missing(registry):
    schema = record(ms="int", until={"type": "long", "logicalType": "timestamp-millis"})
    values = serialise(registry, schema, {"ms": 1, "until": 2**63 - 1})
    assert records_of(decode(values, registry=registry.url)) == [{"ms": 1}]


def test_debezium_in_avro(registry):
    rate = record("Rate", scale="int", value="bytes")
    row = record(
        "Row",
        day={"type": "int", "connect.name": "io.debezium.time.Date"},
        rate={**rate, "connect.name": "io.debezium.data.VariableScaleDecimal"},
    )
    schema = record(
        before=["null", row],
        after=["null", "Row"],
        source=record("S", connector="string"),
        op="string",
    )
    before = {"day": 20454, "rate": {"scale": 1, "value": b"\x19"}}
    change = {"before": before, "after": None, "source": {"connector": "mysql"}, "op": "d"}
    decoded = decode(serialise(registry, schema, change), registry=registry.url)
    assert records_of(decoded) == [{"day": "2026-01-01", "rate": 2.5, "__op": "d"}]


def test_a_recursive_type_is_read_but_an_endless_chain_is_refused(registry):
    schema = record(day={"type": "int", "logicalType": "date"}, next=["null", "Event"])
    values = [framed(registry, schema, b"\0\2" * links + b"\0\0") for links in (1, 150_000)]
    decoded = decode(values, registry=registry.url)
    assert records_of(decoded) == [{"day": "1970-01-01", "next.day": "1970-01-01"}]
    assert "levels of nesting" in decoded.rejects[1]


@pytest.mark.parametrize(
    ("schema", "body", "cause"),
    [
        (record(ms="double"), b"\0\0", "breaks off"),
        (record(ms="int"), b"\2\2\2", "2 bytes left over"),
        (record(s="string"), b"\xfe" * 8 + b"\x7f", "breaks off"),
        (record(e={"type": "array", "items": "null"}), b"\xfe" * 8 + b"\x7f", "take no bytes"),
        (
            record(e={"type": "array", "items": "int"}),
            b"\xfe\xff\xff\x7f" + bytes(9999),
            "100 values",
        ),
        ('{"type":"array","items":"int"}', b"\2\2\0", "got an array"),
    ],
    ids=range(6),
)
def test_unusable_avro_is_rejected_with_the_cause(registry, schema, body, cause):
    decoded = decode([framed(registry, schema, body)], registry=registry.url, max_record_values=100)
    assert cause in decoded.rejects[0]


def test_an_invalid_schema_is_refused():
    with pytest.raises(ValueError, match="not valid Avro"):
        AvroReader(json.dumps(record(ms="number")), [], 100)


def test_damaged_avro_never_raises(registry):
    values = list(mutations(*serialise(registry, RICH, RICH_VALUE), 3000, spare=5))
    decoded = decode(values, registry=registry.url)
    assert_sound(values, decoded)
    assert len(decoded.rows) > 100 and len(decoded.rejects) > 1000
