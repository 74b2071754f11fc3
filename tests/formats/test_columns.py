"""Avro, Protobuf and tables that are read as columns mean what their JSON would."""

import csv
import io
import json
import math
import random
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf.message_factory import GetMessageClass

from kref.connectors.files import Reader
from kref.connectors.registry import deserialising
from kref.connectors.registry.protoc import compile_schema
from kref.formats import Decoder
from kref.formats.descriptors import load_file
from kref.formats.protobuf import ProtobufReader
from kref.formats.tables import table
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.records.tabular import Rows, as_list
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from tests.support.decoding import mutations, rows_of
from tests.support.registry import FakeRegistry

KEYS = [*"abcdefghijkl", "at", "message", "data", "S", "op", "source", "password"]
VALUES = {
    "double": [0.0, -0.0, 1.0, 41.5, 1e101, math.nan, -math.inf],
    "float": [0.1, 3.0, math.inf],
    "long": [0, -1, 200, 2**53 + 1, -(2**63)],
    "boolean": [True, False],
    "string": ["", "fast", "41.5", "é", "x" * 300, "a@b.org", "a\nb"],
    "enum": ["EAST", "WEST"],
    "time": [datetime(2026, 1, day, 0, 0, 0, 1000 * day, UTC) for day in (1, 2)],
    "decimal": [Decimal("1.25")],
}
WRAPPED = ['{"n": 7}', "ms=4 zone=a", "eyJuIjo3fQ=="]
HEADER = (1).to_bytes(5)


def random_shape(rng, depth=2):
    """By key: whether it may be null, and a type or another shape."""
    kinds = [*VALUES][: -1 if rng.random() < 0.9 else None]
    return {
        key: (rng.random() < 0.5, random_shape(rng, depth - 1) if nest else rng.choice(kinds))
        for key in rng.sample(KEYS, rng.randint(1, 6))
        for nest in [depth and rng.random() < 0.25]
    }


def random_record(rng, shape, more):
    def value(kind):
        if isinstance(kind, dict):
            return random_record(rng, kind, more)
        return rng.choice(VALUES[kind] + more * (kind == "string"))

    return {
        key: None if null and rng.random() < 0.3 else value(kind)
        for key, (null, kind) in shape.items()
    }


def random_case(seed):
    rng = random.Random(seed)
    shape, more = random_shape(rng), [rng.choice(WRAPPED)] * (seed % 4 == 0)
    first, last = next(iter(shape)), rng.choice(KEYS)
    settings = Settings(keep=[rng.choice([first, f"{first}.{last}", last])], time="at")
    return shape, [random_record(rng, shape, more) for _ in range(40)], settings


def as_avro(shape, records):
    def schema(shape, name):
        kinds = {
            "time": {"type": "long", "logicalType": "timestamp-millis"},
            "decimal": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        }
        fields = []
        for key, (null, kind) in shape.items():
            if isinstance(kind, dict):
                kind = schema(kind, f"{name}_{key}")
            elif kind == "enum":
                kind = {"type": "enum", "name": f"{name}_{key}", "symbols": VALUES["enum"]}
            else:
                kind = kinds.get(kind, kind)
            either = ["null", kind][:: 1 if key < "f" else -1]
            fields.append({"name": key, "type": either if null else kind})
        return {"type": "record", "name": name, "fields": fields}

    def encode(record):
        fastavro.schemaless_writer(body := io.BytesIO(), parsed, record)
        return HEADER + body.getvalue()

    parsed = fastavro.parse_schema(written := schema(shape, "R"))
    return {"schema": json.dumps(written)}, list(map(encode, records))


def as_protobuf(shape, records):
    kinds = {"long": "sint64", "boolean": "bool", "enum": "Zone", "decimal": "bytes"}
    kinds["time"] = "google.protobuf.Timestamp"

    def message(shape, name):
        fields = [
            f"{message(kind, f'M{tag}')} M{tag} {key} = {tag};"
            if isinstance(kind, dict)
            else f"{'optional' * null} {kinds.get(kind, kind)} {key} = {tag};"
            for tag, (key, (null, kind)) in enumerate(shape.items(), 1)
        ]
        return f"message {name} {{ {' '.join(fields)} }}"

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items()}
        return b"\xff" if isinstance(value, Decimal) else value

    source = f"""syntax = "proto3"; import "google/protobuf/timestamp.proto";
        {message(shape, "R")} enum Zone {{ EAST = 0; WEST = 1; }}"""
    build = GetMessageClass(load_file(compile_schema(source, {})).message_types_by_name["R"])
    messages = [HEADER + b"\0" + build(**plain(record)).SerializeToString() for record in records]
    return {"schema": source, "schemaType": "PROTOBUF"}, messages


def meaning(values, settings):
    decoded = Decoder(settings).decode(values, None)
    records = [sorted(record.items()) for record in decoded.records(range(len(decoded.rows)))]
    times = decoded.times
    return repr([records, decoded.kept, times, decoded.rejects]), rows_of(decoded.columns)


@pytest.fixture(scope="module")
def fake():
    with FakeRegistry() as registry:
        yield registry


@pytest.mark.parametrize(("encode", "seeds"), [(as_avro, 20), (as_protobuf, 6)])
def test_messages_mean_the_same_as_columns_and_one_by_one(fake, encode, seeds):
    as_rows = 0
    for seed in range(seeds):
        shape, records, settings = random_case(seed)
        schema, messages = encode(shape, records)
        fake.answers["/schemas/ids/1"] = 200, schema
        with deserialising(Settings(registry=fake.url)) as deserialise:

            def read(values):
                return deserialise([PartitionBatch(None, range(len(values)), values)])[0]

            halves = [read(messages[:20]), read(messages[20:])]
            together = Batch(halves, ["", ""]).values
            as_rows += isinstance(together, Rows)
            alone = [read([message]).values[0] for message in messages]
            assert meaning(together, settings) == meaning(alone, settings), seed
            for damaged in mutations(messages[0], 8, seed, spare=5):
                one, among = read([damaged]), read([damaged, *messages[1:16]])
                assert among.faults == one.faults, (seed, damaged)
                if not one.faults:
                    expected = meaning([*one.values, *alone[1:16]], settings)
                    assert meaning(among.values, settings) == expected, (seed, damaged)
    assert as_rows > seeds / 3


def test_proto2_text_that_is_not_utf_8_means_the_same_as_columns_and_one_by_one():
    source = 'syntax = "proto2"; message R { optional string s = 1; optional double n = 2; }'
    reader = ProtobufReader(compile_schema(source, {}), 100)
    bodies = [b"\0\n\1a", b"\0\n\1\xff", b"\0\n\0", b"\0"]
    expected = [json.loads(reader.read(body)).get("s") for body in bodies]
    assert as_list(reader.read_many(bodies)["s"]) == expected == ["a", "/w==", "", None]


def test_parquet_means_the_same_as_columns_and_as_json(tmp_path):
    kinds = {"long": pa.int64(), "boolean": pa.bool_(), "time": pa.timestamp("ms", "UTC")}
    kinds |= {"enum": pa.dictionary(pa.int32(), pa.string()), "decimal": pa.decimal128(5, 2)}

    def struct(shape):
        return pa.struct(
            (key, struct(kind) if isinstance(kind, dict) else kinds.get(kind, kind))
            for key, (_, kind) in shape.items()
        )

    as_rows = 0
    for seed in range(30):
        shape, records, settings = random_case(seed)
        pq.write_table(pa.Table.from_pylist(records, pa.schema(struct(shape))), tmp_path / "in")
        with Reader(tmp_path / "in", settings) as reader:
            [part] = reader.parts()
        values = part.between(3, 38).values
        as_rows += isinstance(values, Rows)
        assert meaning(values, settings) == meaning(list(values), settings), seed
    assert as_rows > 10


def test_csv_means_the_same_as_columns_and_as_json(tmp_path):
    cells = [
        *VALUES["double"],
        *VALUES["long"],
        *VALUES["string"],
        True,
        "NA",
        "1e999",
        "07",
        2**70,
    ]
    as_rows = 0
    for seed in range(30):
        rng, (_, _, settings) = random.Random(seed), random_case(seed)
        pools = [rng.sample(cells + WRAPPED, 3) for _ in range(4)]
        rows = [[at, *map(rng.choice, pools)] for at in range(40)]
        with (tmp_path / "in.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["n", *rng.sample(KEYS, 4)], *rows])
        with Reader(tmp_path / "in.csv", settings) as reader:
            [part] = reader.parts()
        as_rows += isinstance(part.values, Rows)
        assert meaning(part.values, settings) == meaning(list(part.values), settings), seed
    assert as_rows > 10


NUMBERS = ["0", "7", "-3", "41.5", "-0.25", "1e3", "2E-2", "", "1.", "9007199254740991"]
ODD_CELLS = [
    *["007", "-0", "+1", ".5", "inf", "NaN", "NA", "1e999", "9007199254740993", str(2**70), " 7"],
    *[
        "7 ",
        "12ms",
        "1_0",
        "true",
        "é",
        " a ",
        '"a"',
        '"7"',
        '""',
        '"a,b"',
        '"',
        'a"b',
        "1,5",
        "\t",
    ],
    *["a@b.org", "4111111111111111", "Total", "\ufeff", "-", "a=1 b=2"],
]
ODD_LINES = [
    "",
    "{sep}{sep}",
    " {sep}\xa0{sep}",
    "n{sep}pin_code{sep}c",
    "1{sep}2",
    "Total{sep}1{sep}2",
]


def test_regular_lines_of_a_table_read_the_same_by_arrow_and_the_plain_way(tmp_path, monkeypatch):
    def read(fewest):
        monkeypatch.setattr(table, "_FEWEST_REGULAR", fewest)
        try:
            with Reader(tmp_path / "in.csv", settings) as reader:
                parts = list(reader.parts())
        except KrefError as error:
            return str(error), 0
        batch = Batch(parts, [""] * len(parts))
        decoded = [Decoder(settings).decode(part.values, None) for part in parts]
        records = [record for each in decoded for record in each.records(range(len(each.rows)))]
        columns = [
            c for p in parts if isinstance(p.values, Rows) for c in p.values.columns.values()
        ]
        quick = sum(not isinstance(column, list) for column in columns)
        kept = [values for each in decoded for values in each.kept]
        return (records, repr(kept), list(batch.values), batch.faults), quick

    monkeypatch.setattr("kref.connectors.files.reader.BLOCK", 256)
    by_arrow = 0
    for seed in range(150):
        rng = random.Random(seed)
        separator, settings = rng.choice(",;\t|"), Settings(keep=[rng.choice(["c", "d"])])
        pools = [rng.sample(rng.choice([NUMBERS, NUMBERS, ["a", "b", ""]]), 2) for _ in range(3)]
        rows = [list(map(rng.choice, pools)) for _ in range(150)]
        for row in rng.sample(rows, 4):
            row[rng.randrange(3)] = rng.choice(ODD_CELLS)
        lines = ["n{sep}pin_code{sep}c", *map("{sep}".join, rows)]
        lines.insert(rng.choice([len(lines), rng.randrange(60, 150)]), rng.choice(ODD_LINES))
        (tmp_path / "in.csv").write_text("\n".join([*lines, ""]).format(sep=separator))
        (found, quick), (expected, _) = read(2), read(10**9)
        assert found == expected, seed
        by_arrow += bool(quick)
    assert by_arrow > 100


def test_avro_is_read_without_the_fast_extra():
    code = (
        "import sys; sys.modules['pyruhvro'] = None; from kref.formats.avro import AvroReader;"
        'r = AvroReader(\'{"type":"record","name":"R","fields":[{"name":"n","type":"long"}]}\','
        " [], 9); print(r.read_many([b'\\2']), r.read(b'\\2'))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"None b'{\"n\":1}'\n"
