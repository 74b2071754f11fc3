"""The messages that speed is measured on."""

import io
import itertools
import json
from functools import cache

import fastavro
import numpy as np
from google.protobuf.message_factory import GetMessageClass

from kref.connectors.registry.protoc import compile_schema
from kref.formats.descriptors import load_file

DISTINCT = 50_000
"""Longer runs go round these again."""

_CATEGORIES = {
    "zone": ["eu-1", "eu-2", "us-1", "ap-1"],
    "op": ["get", "put", "del"],
    "os": ["ios", "web", "mac", "win", "tv"],
    "tier": ["free", "pro"],
}


@cache
def flat_records(count=DISTINCT, numbers=16):
    """Correlated numbers and four categories. With 16 numbers, a record is 240 bytes of JSON."""
    random = np.random.default_rng(0)
    causes = random.normal(size=(count, 5)) @ random.normal(size=(5, numbers))
    values = (50 + 4 * (causes + random.normal(size=causes.shape))).round(3).tolist()
    names = [f"m{at}" for at in range(numbers)]
    records = [dict(zip(names, row, strict=True)) for row in values]
    for name, categories in _CATEGORIES.items():
        weights = 1 / np.arange(1, len(categories) + 1)
        drawn = random.choice(categories, count, p=weights / weights.sum()).tolist()
        for record, category in zip(records, drawn, strict=True):
            record[name] = category
    return records


def as_json(records):
    return [json.dumps(record, separators=(",", ":")).encode() for record in records]


def with_broken(messages, every=100):
    return [m[: len(m) // 2] if at % every == 7 else m for at, m in enumerate(messages)]


def as_avro(records, registry):
    """In Confluent's wire format, with the schema registered."""
    types = {float: "double", str: "string"}
    fields = [{"name": name, "type": types[type(value)]} for name, value in records[0].items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    registry.serves("ids/1", schema)
    prefix = (1).to_bytes(5)
    parsed, messages = fastavro.parse_schema(schema), []
    for record in records:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, parsed, record)
        messages.append(prefix + body.getvalue())
    return messages


def as_protobuf(records, registry):
    """In Confluent's wire format, with the schema registered."""
    types = {float: "double", str: "string"}
    fields = enumerate(records[0].items(), 1)
    body = "".join(f"{types[type(value)]} {name} = {tag};" for tag, (name, value) in fields)
    schema = f'syntax = "proto3"; message Event {{{body}}}'
    registry.answers["/schemas/ids/1"] = 200, {"schema": schema, "schemaType": "PROTOBUF"}
    event = GetMessageClass(load_file(compile_schema(schema, {})).message_types_by_name["Event"])
    return [(1).to_bytes(5) + b"\0" + event(**record).SerializeToString() for record in records]


def odd_records():
    """Each has one number far out."""
    return [record | {f"m{at % 16}": 500.0 + at % 97} for at, record in enumerate(flat_records())]


def wide_json(fields):
    return as_json(flat_records(1000, fields - 4))


def nested_text(fields):
    """As a log shipper wraps an application's JSON."""
    return as_json({"stream": "stdout", "log": text.decode()} for text in wide_json(fields))


def keyed_maps(keys):
    """Flat records, each with a map whose keys are ids."""
    ids = np.random.default_rng(0).integers(10**6, size=(2000, keys)).tolist()
    maps = ({f"sku{id}": id % 7 for id in row} for row in ids)
    return as_json(r | {"stock": map} for r, map in zip(flat_records(2000), maps, strict=True))


def devices(count):
    """Devices that each report eight numbers around levels of their own."""
    random = np.random.default_rng(0)
    device = np.arange(max(6 * count, 6000)) % count
    levels = random.uniform(20, 80, (count, 8))[device]
    rows = zip(device.tolist(), random.normal(levels, 0.5).round(2).tolist(), strict=True)
    return as_json({"device": f"d{d}", **{f"m{n}": v for n, v in enumerate(r)}} for d, r in rows)


_SENTENCES = (
    "INFO Received block blk_{0} of size {1} from /10.0.{2}.{3}",
    "INFO Served GET /items/{1} to 10.1.{2}.{3} in {2} ms",
    "INFO Session {0:x} opened for user u{1}",
    "DEBUG Cache holds {1} entries, {2} of them stale",
    "INFO Finished task {2}.0 in stage {3}.0 (TID {1})",
    "WARN Retrying the connection to 10.2.{2}.{3}:{1}, attempt 2",
    "ERROR Could not write /var/data/{1}.tmp: no space left on device",
)


@cache
def log_lines(count):
    """An application's log of 100 lines a second."""
    random = np.random.default_rng(0)
    weights = 1 / np.arange(1, len(_SENTENCES) + 1) ** 2
    chosen = random.choice(_SENTENCES, count, p=weights / weights.sum()).tolist()
    numbers = random.integers([2**40, 50_000, 250, 250], size=(count, 4)).tolist()
    times = (np.datetime64("2026-03-02") + np.arange(count) * np.timedelta64(10, "ms")).astype(str)
    lines = zip(times.tolist(), chosen, numbers, strict=True)
    return [f"{time}Z {sentence.format(*row)}".encode() for time, sentence, row in lines]


def wordy_lines(words):
    tail = b" then waited for 41 ms" * (words // 5 - 2)
    return [line + tail for line in log_lines(5000)]


def otlp_spans(size):
    """Messages of this many spans, as the collector's Kafka exporter writes them."""
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    def attributes(values):
        kinds = {str: "string_value", int: "int_value"}
        return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in values.items()]

    def span(at, record):
        start = 1_772_409_600 * 10**9 + at * 10**6
        tags = {"http.route": f"/{record['os']}", "http.response.status_code": 200}
        return {
            "trace_id": (at * 7919**9).to_bytes(32)[-16:],
            "span_id": (at * 7919**5).to_bytes(32)[-8:],
            "name": record["op"],
            "kind": 2,
            "start_time_unix_nano": start,
            "end_time_unix_nano": start + round(1e6 * abs(record["m0"])),
            "attributes": attributes(tags | {"cloud.region": record["zone"]}),
        }

    spans = list(itertools.starmap(span, enumerate(flat_records(5000))))
    resource = {"attributes": attributes({"service.name": "shop", "host.name": "web-1"})}
    return [
        TracesData(
            resource_spans=[
                {"resource": resource, "scope_spans": [{"spans": spans[at : at + size]}]}
            ]
        ).SerializeToString()
        for at in range(0, len(spans), size)
    ]


def repeated(messages, count):
    return itertools.islice(itertools.cycle(messages), count)
