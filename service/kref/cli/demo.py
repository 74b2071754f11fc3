"""`kref demo`."""

import itertools
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kref.cli.help import Command
from kref.cli.options import FILE, settings_options
from kref.cli.simulate import LEAD_IN, paced, web_schedule
from kref.schemas.errors import Unavailable
from kref.schemas.settings import (
    AlertSettings,
    AnomalySettings,
    MapSettings,
    ServerSettings,
    Settings,
)

if TYPE_CHECKING:
    from kref.runtime.service import Service

log = logging.getLogger(__name__)

EXAMPLES = """\b
Examples:
  kref demo
  kref demo --data web --rate 1000
  kref demo --data web --alertmanager http://localhost:9093 --state-dir demo
"""

_DATA: dict[str, dict[str, Any]] = {
    "segments": {"stream": "demo: patches of outdoor photos (UCI)", "label": "category"},
    "shuttle": {"stream": "demo: space shuttle sensors (UCI)", "label": "labelled"},
    "web": {"stream": "demo: simulated web-service traffic", "nominal": ("http.status",)},
}


@click.command(cls=Command, epilog=EXAMPLES)
@click.option(
    "--data",
    type=click.Choice(list(_DATA), case_sensitive=False),
    default="shuttle",
    show_default=True,
    help="`shuttle` and `segments` are real data; `web` is simulated traffic with incidents.",
)
@click.option(
    "--rate",
    type=click.FloatRange(0, 50_000, min_open=True),
    default=300.0,
    show_default=True,
    metavar="NUMBER",
    help="Records a second.",
)
@click.option("--open/--no-open", "open_browser", default=True, help="Open the page in a browser.")
@click.option("--state-dir", "folder", type=FILE, help="Keep its state here, for the next run.")
@settings_options(ServerSettings, AlertSettings, AnomalySettings, MapSettings)
def demo(
    settings: Settings, data: str, rate: float, open_browser: bool, folder: Path | None
) -> None:
    """Replay sample data through the whole service, with no Kafka or Redis."""
    from kref.cli.running import run_briefly

    def feed(service: "Service", stop: threading.Event) -> None:
        for batch in paced(_records(data, rate), rate, stop, head_start=LEAD_IN):
            try:
                service.ingest(batch)
            except Unavailable as error:
                log.warning("Skipping sample records: %s", error)

    changes = {**_DATA[data], "feed_rate": max(settings.feed_rate, min(round(rate), 10_000))}
    run_briefly(settings.model_copy(update=changes), feed, open_browser=open_browser, folder=folder)


def _records(data: str, rate: float) -> Iterator[dict[str, Any] | None]:
    if data == "web":
        return web_schedule(rate)
    from river import datasets

    if data == "segments":
        patches = datasets.ImageSegments()  # type: ignore[no-untyped-call]
        rows = ({**x, "category": y} for x, y in patches)
    else:
        rows = ({**x, "labelled": "outlier" if y else "normal"} for x, y in datasets.Shuttle())
    return itertools.cycle(rows)
