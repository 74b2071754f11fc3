import importlib

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from kref.connectors.registry.protoc import compile_schema
from kref.formats.protobuf import ProtobufReader
from tests.support.decoding import assert_sound, decode, mutations, records_of

SHARED = """
name: "shop/shared.proto" package: "shop" syntax: "proto2"
message_type { name: "Http"
  field { name: "ms" number: 1 type: TYPE_INT32 }
  field { name: "kb" number: 2 type: TYPE_INT32 default_value: "9" } }
"""
EVENTS = """
name: "shop/events.proto" package: "shop" syntax: "proto3"
dependency: ["shop/shared.proto", "google/protobuf/timestamp.proto",
  "google/protobuf/duration.proto", "google/protobuf/wrappers.proto",
  "google/protobuf/struct.proto", "google/type/money.proto", "confluent/type/decimal.proto",
  "confluent/meta.proto"]
enum_type { name: "Zone" value { name: "EAST" number: 0 } value { name: "WEST" number: 1 } }
message_type { name: "Plain"
  field { name: "byte_count" number: 1 type: TYPE_INT64 }
  field { name: "ok" number: 2 type: TYPE_BOOL }
  field { name: "zone" number: 3 type_name: ".shop.Zone" type: TYPE_ENUM }
  field { name: "ms" number: 4 type: TYPE_DOUBLE oneof_index: 0 proto3_optional: true }
  oneof_decl { name: "_ms" } }
message_type { name: "Rich"
  field { name: "http" number: 1 type_name: ".shop.Http" }
  field { name: "at" number: 2 type_name: ".google.protobuf.Timestamp" }
  field { name: "took" number: 3 type_name: ".google.protobuf.Duration" }
  field { name: "retries" number: 4 type_name: ".google.protobuf.Int32Value" }
  field { name: "extra" number: 5 type_name: ".google.protobuf.Struct" }
  field { name: "total" number: 6 type_name: ".google.type.Money" }
  field { name: "price" number: 7 type_name: ".confluent.type.Decimal" }
  field { name: "xy" number: 8 type: TYPE_FLOAT label: LABEL_REPEATED }
  field { name: "codes" number: 9 type_name: ".shop.Rich.CodesEntry" label: LABEL_REPEATED }
  field { name: "parts" number: 10 type_name: ".shop.Rich" label: LABEL_REPEATED }
  nested_type { name: "CodesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_INT32 }
    field { name: "value" number: 2 type: TYPE_STRING } }
  nested_type { name: "Inner" field { name: "from" number: 1 type: TYPE_SINT32 } } }
"""


@pytest.fixture(scope="module")
def types():
    for module in ("timestamp", "duration", "wrappers", "struct"):
        importlib.import_module(f"google.protobuf.{module}_pb2")
    pool = descriptor_pool.Default()
    for text in (SHARED, EVENTS):
        pool.AddSerializedFile(text_format.Parse(text, FileDescriptorProto()).SerializeToString())
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))


@pytest.fixture
def serialise(registry, types):
    client = SchemaRegistryClient({"url": registry.url})

    def serialise(name, **fields):
        conf = {"subject.name.strategy.type": "TOPIC"}
        serialiser = ProtobufSerializer(types(name), client, conf)
        return serialiser(
            types(name)(**fields), SerializationContext(registry.topic, MessageField.VALUE)
        )

    return serialise


RICH = {
    "http": {"ms": 3},
    "at": {"seconds": 1767225600, "nanos": 5_000_000},
    "took": {"seconds": 1, "nanos": 500_000_000},
    "retries": {"value": 0},
    "extra": {"n": 2, "none": None, "list": ["a", {"deep": True}]},
    "total": {"currency_code": "EUR", "units": 3, "nanos": 250_000_000},
    "price": {"value": b"\xfb\x2e", "precision": 4, "scale": 2},
    "xy": [1.5, float("inf")],
    "codes": {404: "gone"},
    "parts": [{"xy": [2]}],
}


def test_proto3_defaults_are_values_and_unset_optional_fields_are_missing(registry, serialise):
    values = [serialise("Plain"), serialise("Plain", byte_count=2**60, zone=1, ms=0)]
    values.append(serialise("Plain", zone=7))
    assert records_of(decode(values, registry=registry.url)) == [
        {"byte_count": 0, "ok": False, "zone": "EAST"},
        {"byte_count": 2**60, "ok": False, "zone": "WEST", "ms": 0},
        {"byte_count": 0, "ok": False, "zone": 7},
    ]


def test_references_and_well_known_types(registry, serialise):
    assert records_of(decode([serialise("Rich", **RICH)], registry=registry.url)) == [
        {
            "http.ms": 3,
            "at": "2026-01-01T00:00:00.005000+00:00",
            "took": 1.5,
            "retries": 0,
            "extra.n": 2,
            "extra.list.0": "a",
            "extra.list.1.deep": True,
            "total.currency_code": "EUR",
            "total.amount": 3.25,
            "price": -12.34,
            "xy.0": 1.5,
            "codes.404": "gone",
            "parts.0.xy.0": 2,
        }
    ]


def test_message_indexes_choose_among_the_files_types(registry, serialise):
    inner = serialise("Rich.Inner", **{"from": -4})
    assert inner[5:8] == b"\x04\x02\x02"
    not_counting_map_entries = inner[:5] + b"\x04\x02\x00" + inner[8:]
    values = [inner, serialise("Rich", xy=[1]), serialise("Plain"), not_counting_map_entries]
    records = records_of(decode(values, registry=registry.url))
    assert records[:2] == [{"from": -4}, {"xy.0": 1}]
    assert (records[2]["zone"], records[3]) == ("EAST", {"from": -4})


@pytest.mark.parametrize("body", [b"", b"\x01", b"\x02\x01", b"\x02\x08", b"\xff" * 9])
def test_bad_message_indexes_are_rejected(registry, serialise, body):
    assert "indexes" in decode([serialise("Plain")[:5] + body], registry=registry.url).rejects[0]


def test_a_few_bytes_cannot_stand_for_endless_values(registry, serialise):
    message = serialise("Rich") + b"\x52\x00" * 50_000
    assert "20,000 values" in decode([message], registry=registry.url).rejects[0]


def test_a_schema_is_compiled_from_its_source(registry):
    start = 'syntax = "proto3"; package shop;'
    registry.register("shop/http.proto", f"{start} message Http {{ int32 ms = 1; }}", "PROTOBUF")
    public = f'{start} import public "shop/http.proto";'
    registry.register("shop/all.proto", public, "PROTOBUF", ["shop/http.proto"])
    source = f"""{start} import "shop/all.proto";
        message Order {{ Http http = 1; map<string, int32> counts = 2; optional int32 tip = 3; }}"""
    header = registry.header(source, "PROTOBUF", ["shop/all.proto"])
    body = b"\0" + b"\x0a\x02\x08\x03" + b"\x12\x05\x0a\x01a\x10\x02"
    decoded = decode([header + body, header + b"\0\x18\x00"], registry=registry.url)
    assert records_of(decoded) == [{"http.ms": 3, "counts.a": 2}, {"tip": 0}]


def test_confluents_own_imports_need_not_be_registered():
    source = """syntax = "proto3";
        import "confluent/meta.proto"; import "confluent/type/decimal.proto";
        import "google/type/date.proto"; import "google/protobuf/timestamp.proto";
        message Order {
          confluent.type.Decimal price = 1
            [(confluent.field_meta) = {params: [{key: "scale", value: "2"}], tags: ["money"]}];
        }"""
    reader = ProtobufReader(compile_schema(source, {}), 100)
    assert reader.read(b"\0\x0a\x06\x0a\x02\xfb\x2e\x18\x02") == b'{"price":-12.34}'


@pytest.mark.parametrize(
    ("source", "imports", "cause"),
    [
        ("message A { Absent a = 1; }", {}, "does not compile"),
        ('import "absent.proto";', {}, "absent.proto"),
        ('import "../a.proto";', {"../a.proto": "message A {}"}, "no name for a .proto file"),
        ("bm90IGEgZGVzY3JpcHRvcg==", {}, "not a valid Protobuf file"),
    ],
)
def test_a_schema_that_does_not_compile_is_refused_with_the_cause(source, imports, cause):
    with pytest.raises(ValueError, match=cause):
        compile_schema(source, imports)


def test_damaged_protobuf_never_raises(registry, serialise):
    values = list(mutations(serialise("Rich", **RICH), 3000, spare=5))
    decoded = decode(values, registry=registry.url)
    assert_sound(values, decoded)
    assert len(decoded.rows) > 100 and len(decoded.rejects) > 1000
