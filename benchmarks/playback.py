"""Plays records through the product's own replay, and keeps what comes out."""

from dataclasses import dataclass

import msgspec
import numpy as np

from kref.connectors.files.reader import read_parts
from kref.records.messages import PartitionBatch
from kref.runtime.replay import Replayed, replay
from kref.schemas.point import Point
from kref.schemas.settings import Settings


@dataclass(frozen=True)
class Played:
    points: list[Point]
    replayed: Replayed

    @property
    def scores(self):
        return np.array([point.score for point in self.points])

    @property
    def flags(self):
        return np.array([point.anomaly for point in self.points])


class _Points:
    largest = 2**30

    def __init__(self):
        self.points = []
        self._decode = msgspec.json.Decoder(Point).decode

    def send(self, outlet, values, keys):
        if outlet == "rejects":
            raise ValueError(f"a record was rejected, so points and labels differ: {values[0]}")
        if outlet == "points":
            self.points += map(self._decode, values)

    def flush(self):
        pass


def play(parts, settings, frame=None, with_features=False):
    sink = _Points()
    replayed = replay(parts, sink, settings, frame=frame, with_features=with_features)
    return Played(sink.points, replayed)


def play_file(path, **options):
    """As `kref project PATH` does."""
    settings = Settings(**options)
    return play(read_parts(path, settings), settings)


def play_records(records, frame=None):
    return play([run_of(records)], Settings(), frame)


def run_of(records, first=1):
    return PartitionBatch(
        None, range(first, first + len(records)), list(map(msgspec.json.encode, records))
    )
