"""A bounded, uniform sample of a whole input, for the commands that do not stream."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from kref.schemas.record import Record
from kref.schemas.settings import Settings
from kref.stream.batch import Batch
from kref.stream.messages import Run
from kref.stream.pipeline import Pipeline

_MOST = 8192
_FEWEST = 1000
_VALUES = 2_000_000


@dataclass
class Survey:
    """What an input holds."""

    records: list[Record] = field(default_factory=list)
    """In input order."""
    total: int = 0
    """The decodable records, sampled or not."""
    rejected: int = 0
    first_reject: str | None = None


def survey(runs: Iterable[Run], settings: Settings) -> Survey:
    """Each record draws a lot, and the lowest lots stay, however the runs are cut."""
    found, random = Survey(), np.random.default_rng(abs(settings.seed))
    lots, size, cutoff = np.empty(0), _MOST, 1.0
    with closing(Pipeline(settings)) as pipeline:
        for run in runs:
            name = "{}:{}:".format(*run.partition) if run.partition else ""
            processed = pipeline.process(Batch([run], [name]))
            found.rejected += len(processed.rejects)
            if processed.rejects and found.first_reject is None:
                position, reason = min(processed.rejects.items())
                found.first_reject = f"record {processed.batch.ids[position]}: {reason}"
            drawn = random.random(len(processed.decoded.rows))
            rows = np.flatnonzero(drawn <= cutoff)
            found.total += len(drawn)
            found.records += processed.decoded.records(rows)
            lots = np.concatenate([lots, drawn[rows]])
            if found.records and size == _MOST:
                size = min(_MOST, max(_FEWEST, _VALUES // max(len(found.records[0]), 1)))
            if len(lots) > size:
                kept = np.sort(np.argpartition(lots, size)[:size])
                found.records, lots = [found.records[at] for at in kept], lots[kept]
                cutoff = lots.max()
    return found
