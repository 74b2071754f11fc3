"""Opens the dashboard on records from a file."""

import threading
from collections.abc import Sequence

import msgspec

from kref.cli.running import run_briefly
from kref.schemas.record import Record
from kref.schemas.settings import Settings
from kref.stream.fitting import fit_records
from kref.stream.service import Service


def show_records(
    name: str, records: Sequence[Record], settings: Settings, open_browser: bool
) -> None:
    """Blocks until SIGTERM or SIGINT. The frame is fitted to all the records, and pinned."""
    frame = fit_records(records, settings)

    def feed(service: Service, _: threading.Event) -> None:
        service.adopt(frame, "fitted to the file")
        service.frames.pin()
        service.ingest([msgspec.json.encode(record) for record in records])

    # These records are out of their envelopes already.
    changes = {"stream": name, "envelope": "none", "feed_rate": 1_000_000, "feed_history_mb": 64}
    run_briefly(settings.model_copy(update=changes), feed, open_browser=open_browser)
