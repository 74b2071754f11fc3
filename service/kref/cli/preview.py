"""Reading ahead in an input, to check the fields that settings name before any work is done."""

from collections.abc import Iterator
from itertools import chain

import msgspec

from kref.formats import Decoder
from kref.projection.fields import misspelt_fields
from kref.records.messages import PartitionBatch
from kref.records.timestamps import doubt_about
from kref.schemas.errors import SettingsError
from kref.schemas.record import Record
from kref.schemas.settings import Settings

MOST_BYTES = 32 * 2**20
"""Held while waiting for a named field to turn up."""
_STEP = 250


def check_names(
    parts: Iterator[PartitionBatch], settings: Settings, *, patience: int, complete: bool
) -> tuple[Iterator[PartitionBatch], list[str]]:
    """Read until every named field has turned up, and give back all the parts.

    A name that the input lacks is an error. If it is still unseen after `patience` records, it may
    yet come, so it is only returned as a doubt, unless the input is `complete` from its first
    record, as a table is. A `--time` field whose first values are all in doubt is an error too.
    """
    doubts = misspelt_fields((), settings)
    held: list[PartitionBatch] = []
    paths: set[str] = set()
    records = size = 0
    time_seen = False
    everything = settings.model_copy(update={"ignore": (), "field": ()})
    decoder = Decoder(everything)
    while doubts and records < patience and size < MOST_BYTES:
        if (part := next(parts, None)) is None:
            complete = True
            break
        held.append(part)
        sound = [v for at, v in enumerate(part.values) if v and at not in part.faults]
        records, size = records + len(sound), size + sum(map(len, sound))
        for start in range(0, len(sound), _STEP):
            flat, found = _flattened(decoder, sound[start : start + _STEP])
            time_seen = time_seen or _check_time(flat, settings)
            if not found <= paths:
                paths |= found
                if not (doubts := misspelt_fields(paths, settings)):
                    break
    if doubts and paths and complete:
        raise SettingsError("\n".join(doubts))
    doubts = [f"In the first {records:,} records, {doubt}" for doubt in doubts if paths]
    return chain(held, parts), doubts


def _check_time(records: list[Record], settings: Settings) -> bool:
    """Say whether any record has the field."""
    name = settings.time
    times = [record[name] for record in records if name is not None and name in record]
    doubts = [doubt_about(time, settings.time_format) for time in times]
    if doubts and all(doubts):
        raise SettingsError(f"--time {name!r}: its first value, {times[0]!r}, {doubts[0]}")
    return bool(times)


def _flattened(decoder: Decoder, values: list[bytes]) -> tuple[list[Record], set[str]]:
    """The records, and their paths."""
    decoded = decoder.decode(values, None)
    records = decoded.records(range(len(decoded.rows)))
    paths = set(chain.from_iterable(records))
    # Records leave out what is empty, but an empty column is not a misspelt one.
    for row in decoded.rows[:5].tolist():
        try:
            paths.update(_empty_paths(msgspec.json.decode(values[row]), ""))
        except msgspec.DecodeError:
            continue
    return records, paths


def _empty_paths(value: object, prefix: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _empty_paths(item, f"{prefix}{key}.")
    elif prefix and value in (None, "", [], {}):
        yield prefix[:-1]
        yield prefix.removeprefix("payload.").removeprefix("after.").removeprefix("data.")[:-1]
