"""kref's own parsers, each with what must hold for any bytes, and some inputs to start from."""

import gzip
import json
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np

from kref.connectors.files import Reader
from kref.formats.bodies import split_body
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, summarise
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.records.secrets import masked_text, suspects
from kref.records.templates import Templates
from kref.records.timestamps import to_time, to_times
from kref.records.units import quantity
from kref.schemas.errors import KrefError
from kref.schemas.point import Point
from kref.schemas.record import TimeFormat
from kref.schemas.settings import Settings
from tests.formats.test_otlp import SIGNALS, protobuf
from tests.support.decoding import assert_sound, decode
from tests.support.producers import APP_JSON, EVERY, T


@cache
def _pipeline():
    settings = Settings(keep=("message", "value"), time="timestamp")
    sample = [
        {"timestamp": T + n, "ms": n % 17, "zone": "ab"[n % 2], "message": f"took {n} ms"}
        | {"bytes_total": n * n}
        for n in range(300)
    ]
    pipeline = Pipeline(settings)
    pipeline.use(fit_records(sample, settings))
    return pipeline


def message(data):
    """Each event has one outcome, spoils no neighbour, and gives a point that can be stored."""
    values = [APP_JSON.encode(), data, APP_JSON.encode()]
    assert_sound(values, decode(values))
    processed = _pipeline().process(Batch([PartitionBatch(None, range(3), values)], [""]))
    points = [msgspec.json.decode(point, type=Point) for point in processed.points]
    assert points[0].kref == points[-1].kref
    alone = _pipeline().process(Batch([PartitionBatch(None, range(1), [data])], [""]))
    for each in processed, alone:
        msgspec.json.encode(summarise([Selection.whole(each)], 3, np.random.default_rng(0)))


def file(data):
    """A file gives records and rejects that are numbered in turn, or a message that names it."""
    with tempfile.NamedTemporaryFile() as saved:
        Path(saved.name).write_bytes(data)
        try:
            with Reader(Path(saved.name), Settings()) as reader:
                offsets = [offset for part in reader.parts() for offset in part.offsets]
        except KrefError as error:
            assert saved.name in str(error)
        else:
            assert offsets == list(range(1, len(offsets) + 1))


def body(data):
    """A request's body is refused, or cut into pieces of itself."""
    with suppress(ValueError):
        assert all(piece in data for piece in split_body(data, 1000))


def text(data):
    """A value reads the same by the quick ways, for whole columns, as it does alone."""
    value = data.decode(errors="ignore")
    for form in get_args(TimeFormat):
        assert to_times([value], form) == [to_time(value, form)]
    assert abs(quantity(value)) != float("inf")
    assert masked_text(value) == value or suspects(["plain", value]) == {value}
    assert Templates()(["a 1", value, "b"])[1:2] == Templates()([value])


_MESSAGES = [sent for sent, _ in EVERY.values()]
_TABLES = [
    b'Report\n\nms,zone,at\n1.5,"a,b",2026-01-01\n2,b,2026-01-02\n',
    b"ms;zone\r\n1,5;a\r\n1.000,25;b\r\n",
    "ms\tzone\n1\té\n2\tb\n".encode("utf-16"),
    b"#separator \\x09\n#fields\tts\tms\n1767225600.1\t4\n",
    gzip.compress(b'[{"ms": 1},\n {"ms": 2}]', mtime=0),
]
_TEXTS = [
    b"2026-01-01T00:00:00.5+01:00",
    b"01/Jan/2026:00:00:00 +0000",
    b"Jan  1 00:00:00",
    b"3/4/2026 1:02 PM",
    b"20260101",
    b"1h30m",
    b"PT1.5S",
    b"2 KiB",
    b"ann@example.org paid with 4111 1111 1111 1111 at https://a:b@example.org/?token=x",
    b"Authorization: Bearer abcdefgh12345678 password=hunter2 from aa:bb:01:cc",
]
TARGETS = {
    message: [
        *_MESSAGES,
        *(json.dumps(document).encode() for document, _ in SIGNALS.values()),
        *(protobuf(kind, document) for kind, (document, _) in SIGNALS.items()),
    ],
    file: _TABLES + _MESSAGES[::8],
    body: _MESSAGES[::4],
    text: _TEXTS,
}
