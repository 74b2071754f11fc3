"""The messages that speed is measured on."""

import io
import itertools
import json

import fastavro
import numpy as np

from benchmarks.datasets import load

DISTINCT = 50_000
"""Longer runs go round these again."""

_CATEGORIES = {
    "zone": ["eu-1", "eu-2", "us-1", "ap-1"],
    "op": ["get", "put", "del"],
    "os": ["ios", "web", "mac", "win", "tv"],
    "tier": ["free", "pro"],
}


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


def nsl_kdd(data):
    return as_json(load(data, "nsl-kdd").records)


def earthquakes(data):
    return (data / "events" / "usgs-earthquakes.jsonl").read_bytes().splitlines()


def repeated(messages, count):
    return itertools.islice(itertools.cycle(messages), count)
