"""Opens the dashboard on an explored file: all of it where that fits, else a uniform sample."""

import heapq
import random
import threading
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

import msgspec

from kref.cli.exploring.finding import Finding
from kref.formats import Decoder
from kref.pipeline.fitting import fit_records
from kref.records.messages import PartitionBatch

if TYPE_CHECKING:
    from kref.runtime.service import Service

MOST_RECORDS = 100_000
MOST_BYTES = 48 * 2**20
_CHUNK = 2000

Trail = Sequence[tuple[Finding, int]]
"""The clusters that were looked inside, outermost first, each numbered from 0."""


class Showing:
    """Holds messages as they pass, since standard input cannot be read twice."""

    def __init__(self) -> None:
        self.total = 0
        self._held: list[tuple[float, int, bytes]] = []

    def watch(self, parts: Iterable[PartitionBatch]) -> Iterator[PartitionBatch]:
        """Each message draws a lot, and the lowest lots go when there are too many."""
        rng, size, cutoff = random.Random(0), 0, 0.0
        for part in parts:
            for at, (number, value) in enumerate(zip(part.offsets, part.values, strict=True)):
                if value and at not in part.faults:
                    self.total += 1
                    if (lot := rng.random()) >= cutoff:
                        heapq.heappush(self._held, (lot, number, value))
                        size += len(value)
            while len(self._held) > MOST_RECORDS or size > MOST_BYTES:
                cutoff, _, dropped = heapq.heappop(self._held)
                size -= len(dropped)
            yield part

    def values(self, trail: Trail, finding: Finding, number: str, cluster: str) -> Iterator[bytes]:
        """Flat records in file order, each with its number and its cluster under these names."""
        held = sorted(self._held, key=itemgetter(1))
        decoder = Decoder(finding.settings)
        for start in range(0, len(held), _CHUNK):
            decoded = decoder.decode([v for *_, v in held[start : start + _CHUNK]], None)
            records = decoded.records(range(len(decoded.rows)))
            for record, row in zip(records, decoded.rows.tolist(), strict=True):
                record[number] = held[start + row][1]
            for outer, wanted in trail:
                inside = outer.classify(records) == wanted
                records = [record for record, yes in zip(records, inside, strict=True) if yes]
            for record, label in zip(records, finding.classify(records).tolist(), strict=True):
                record[cluster] = str(label + 1) if label >= 0 else "none"
                yield msgspec.json.encode(record)

    def serve(self, name: str, trail: Trail, finding: Finding, open_browser: bool) -> None:
        """Blocks until SIGTERM or SIGINT. The frame with the view that was found is pinned."""
        from kref.cli.running import run_briefly

        settings = finding.settings
        frame = fit_records(finding.records, settings)
        taken = {path.split(".")[0] for record in finding.records for path in record}
        number, cluster = (_unused(word, taken) for word in ("record", "cluster"))
        values = list(self.values(trail, finding, number, cluster))
        if len(self._held) < self.total:
            name += f", {len(self._held):,} of {self.total:,} records"
        name += "".join(f", cluster {wanted + 1}" for _, wanted in trail)

        def feed(service: "Service", stop: threading.Event) -> None:
            service.adopt(frame, "fitted to the file")
            service.frames.pin()
            for start in range(0, len(values), _CHUNK):
                if not stop.is_set():
                    service.ingest(values[start : start + _CHUNK])

        label = settings.label or (cluster if finding.exploration.found else None)
        added = (cluster, number) if finding.exploration.found else (number,)
        changes = {
            "stream": name,
            "label": label,
            "keep": (*settings.keep, *added),
            "ignore": (*settings.ignore, cluster, number),
            "envelope": "none",  # These records are out of their envelopes already.
            "feed_rate": 1_000_000,
            "feed_history_mb": 128,
        }
        settings = settings.model_copy(update=changes)
        run_briefly(settings, feed, open_browser=open_browser, number_field=number)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name
