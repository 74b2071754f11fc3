"""Shorthand for tests of decoding."""

import functools
import json
import random
from dataclasses import replace

import msgspec

from kref.connectors.registry import deserialising
from kref.formats import Decoder
from kref.projection.fit import fit_frame
from kref.records.columns import Columns
from kref.records.lists import list_of, summaries
from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings


def encoded(*records):
    return [json.dumps(record).encode() for record in records]


def decode(values, frame=None, **settings):
    settings = Settings(**settings)
    with deserialising(settings) as deserialise:
        [part] = deserialise([PartitionBatch(None, range(len(values)), values)])
    if not part.faults:
        return Decoder(settings).decode(part.values, frame)
    values = [None if at in part.faults else value for at, value in enumerate(part.values)]
    decoded = Decoder(settings).decode(values, frame)
    tombstones = decoded.tombstones - len(part.faults)
    return replace(decoded, rejects=decoded.rejects | part.faults, tombstones=tombstones)


def records_of(decoded):
    return list(map(_as_sent, decoded.records(range(len(decoded.rows)))))


def _as_sent(record):
    """Without the fields that sum its lists up."""
    empty = [path[:-7] for path in record if path.endswith(".length") and record[path] == 0]
    summed = summaries(record, [*filter(None, map(list_of, record)), *empty])
    return {path: value for path, value in record.items() if path not in summed}


def rows_of(columns):
    """Each row's values that are not missing, by field."""
    names = columns.numeric + columns.nominal
    return [
        _as_sent({name: v for name, v in zip(names, row, strict=True) if v is not None})
        for row in columns.values()
    ]


def kinds_of(columns):
    return dict.fromkeys(columns.numeric, "numeric") | dict.fromkeys(columns.nominal, "nominal")


def frame_of(numeric=(), nominal=(), left_out=()):
    """A frame that names these fields. It is good for decoding, not for projecting."""
    frame = _template()
    number, category = (
        next(field for field in frame.fields if field.name == name) for name in ("ms", "zone")
    )
    fields = [msgspec.structs.replace(number, name=name) for name in numeric]
    fields += [msgspec.structs.replace(category, name=name) for name in nominal]
    return msgspec.structs.replace(frame, fields=fields, left_out=dict.fromkeys(left_out, "why"))


def mutations(message, count, seed=0, spare=0):
    """Damaged copies of a message, whose first `spare` bytes stay as they are."""
    rng = random.Random(seed)
    pieces = [b"\xff" * 9, b"\0", b'"', b"\\", b"{", b"}", b"[", b",", b"NaN", b"\\ud800", b"null"]
    for _ in range(count):
        damaged = bytearray(message)
        for _ in range(rng.choice([1, 1, 2, 4])):
            at = rng.randint(spare, len(damaged))
            piece = rng.choice([b"", rng.randbytes(1), rng.randbytes(1), rng.choice(pieces)])
            damaged[at : at + rng.choice([0, 1, 1, 1, 4, 40])] = piece
        yield bytes(damaged)


def assert_sound(values, decoded):
    """Every event has one outcome, and the columns are those of the flat records."""
    outcomes = [*decoded.rows.tolist(), *decoded.rejects]
    positions = len(values) + sum(len(each) - 1 for each in decoded.several.values() if each)
    assert len(set(outcomes)) == len(outcomes) == positions - decoded.tombstones
    assert all(position < positions for position in outcomes)
    records = decoded.records(range(len(decoded.rows)))
    assert rows_of(decoded.columns) == rows_of(Columns.of(records, kinds_of(decoded.columns)))
    assert all(len(set(names)) == len(names) for names in decoded.columns.categories)
    assert msgspec.json.decode(msgspec.json.encode(records)) == records
    msgspec.json.encode([decoded.kept, decoded.rejects])


@functools.cache
def _template():
    columns = Columns.of(
        [{"ms": ms, "zone": "aab"[ms % 3]} for ms in range(9)], {"ms": "numeric", "zone": "nominal"}
    )
    return fit_frame(columns, Settings())
