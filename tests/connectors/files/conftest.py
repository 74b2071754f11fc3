import json
from contextlib import suppress
from typing import NamedTuple

import pytest

from kref.connectors.files import Reader
from kref.schemas.settings import Settings


class Read(NamedTuple):
    records: list
    """Objects, or lines of text."""
    rejects: dict
    """Record number to original bytes and reason."""
    notes: list


def _parsed(value):
    with suppress(ValueError):
        if isinstance(record := json.loads(value), dict):
            return record
    return value.decode()


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "input"

    def read(content, **settings):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        records, rejects = [], {}
        with Reader(path, Settings(**settings)) as reader:
            for part in reader.parts():
                assert part.offsets[0] == len(records) + len(rejects) + 1
                for at, (offset, value) in enumerate(zip(part.offsets, part.values, strict=True)):
                    if at in part.faults:
                        rejects[offset] = value, part.faults[at]
                    else:
                        records.append(_parsed(value))
        return Read(records, rejects, reader.notes)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """So that records straddle the blocks that a file is read in."""
    monkeypatch.setattr("kref.connectors.files.reader.BLOCK", 61)
