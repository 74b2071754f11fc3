"""`kref project`: a file in, a point for each record out."""

import sys
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from kref.cli.help import Command
from kref.cli.options import FILE, FILE_GROUPS, PLACE, input_argument, settings_options
from kref.cli.terminal import counted, describe_quality, printable, say
from kref.schemas.settings import IncidentSettings, RefitSettings, Settings

if TYPE_CHECKING:
    from kref.runtime.replay import Replayed

EXAMPLES = """\b
Examples:
  kref project events.jsonl -o points.csv --keep host
  kref project events.jsonl -o points.jsonl --incidents incidents.jsonl
  tail -f events.jsonl | kref project - --frame frame.json
"""

_ALERTS_SHOWN = 10


@click.command(cls=Command, epilog=EXAMPLES)
@input_argument
@click.option(
    "-o",
    "--output",
    default="-",
    type=PLACE,
    help="Write the points here: CSV for .csv or .tsv, Parquet for .parquet, else JSON Lines.",
)
@click.option(
    "--frame",
    "frame_file",
    type=FILE,
    help="Hold this frame fixed, with no warm-up and no refits.",
)
@click.option(
    "--rejects",
    type=PLACE,
    help="Write each record that cannot be projected here, with the reason, as JSON Lines.",
)
@click.option(
    "--incidents",
    type=PLACE,
    help="Write each incident here in its final state, as JSON Lines.",
)
@click.option("--with-features", is_flag=True, help="Add the normalised vector to each point.")
@settings_options(*FILE_GROUPS, IncidentSettings, RefitSettings)
def project(
    source: str,
    output: str,
    frame_file: Path | None,
    rejects: str | None,
    incidents: str | None,
    with_features: bool,
    settings: Settings,
) -> None:
    """Replay a file as a stream, and write a point for each record, in order.

    INPUT is JSON, CSV or lines of text, plain or gzip, or Parquet or OTLP; - is standard input.
    """
    from kref.cli.inputs import nothing_usable, open_input, protect
    from kref.connectors.files import FileSink, open_points, replacing
    from kref.runtime.replay import replay
    from kref.state.frame_file import read_frame

    protect(
        {"the input": source, "--frame": frame_file},
        {"-o": output, "--rejects": rejects, "--incidents": incidents},
    )
    frame = read_frame(frame_file) if frame_file else None
    on_screen = output == "-" and sys.stdout.isatty()
    with (
        open_input(source, settings, frame, progress=not on_screen) as opened,
        open_points(output) as points,
    ):
        with (
            replacing(rejects) if rejects else nullcontext() as rejected,
            replacing(incidents) if incidents else nullcontext() as listed,
        ):
            sink = FileSink(points, rejected)
            replayed = replay(
                opened.parts,
                sink,
                opened.settings,
                frame=frame,
                with_features=with_features,
                live=opened.is_pipe,
            )
            if listed:
                listed.write(msgspec.json.Encoder().encode_lines(replayed.incidents))
        stats, first = replayed.overview.stats, sink.first_reject
        first_reject = f"record {first.id}: {first.reason}" if first else None
        if not stats.projected:
            raise nothing_usable(opened.name, stats.rejected, first_reject)
    say(*_summary(replayed, first_reject, rejects), *_alerts(replayed, incidents))


def _summary(replayed: "Replayed", first_reject: str | None, rejects: str | None) -> list[str]:
    stats, quality, frame = replayed.overview.stats, replayed.overview.quality, replayed.frame
    lines = [
        f"Projected {counted(stats.projected, 'record')}: "
        f"{counted(stats.anomalies, 'anomaly', 'anomalies')}, {counted(stats.rejected, 'reject')}, "
        f"{counted(len(replayed.history), 'frame')}."
    ]
    if first_reject:
        rest = f"All are in {rejects}." if rejects else "Keep them with --rejects FILE."
        lines.append(f"First reject: {first_reject.rstrip('.')}. {rest}")
    if stats.tombstones:
        lines.append(f"Skipped {counted(stats.tombstones, 'tombstone')}.")
    if frame:
        uses = f"Frame {frame.id} uses {counted(len(frame.fields), 'field')}"
        if frame.left_out:
            uses += f", leaving out {len(frame.left_out):,}; `kref fit` says why"
        lines.append(f"{uses}.")
        if not frame.calibrated:
            lines.append(
                "It was fitted to too few records to flag anomalies; scores still rank them."
            )
    lines += describe_quality(quality.views if quality else {})
    return [*lines, printable(frame.doubt)] if frame and frame.doubt else lines


def _alerts(replayed: "Replayed", file: str | None) -> list[str]:
    alerts = [incident for incident in replayed.incidents if incident.severity == "alert"]
    notices, late = len(replayed.incidents) - len(alerts), replayed.overview.late
    lines = []
    if late:
        lines.append(f"{counted(late, 'record')} came too late for alerts. Sort the file by time.")
    if replayed.incidents:
        where = f"All are in {file}." if file else "Keep them with --incidents FILE."
        lines.append(f"{counted(len(alerts), 'alert')} and {counted(notices, 'notice')}. {where}")
    for alert in alerts[:_ALERTS_SHOWN]:
        when = f"Record {alert.start + 1:,}"
        if replayed.overview.watermark is not None:
            when = f"{datetime.fromtimestamp(alert.start / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
        lines.append(f"  {when}: {alert.title} ({alert.resolution or 'still open'})")
    if len(alerts) > _ALERTS_SHOWN:
        lines.append(f"  and {len(alerts) - _ALERTS_SHOWN:,} more")
    return lines
