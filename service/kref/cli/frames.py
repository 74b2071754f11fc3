"""`kref frames`: a running service's frames, over its HTTP API."""

from datetime import datetime
from typing import IO

import click
import msgspec

from kref.cli.options import PLACE
from kref.cli.remote import Remote, remote_command
from kref.cli.terminal import say, show
from kref.schemas.frame import NumericField, decode_frame, encode_frame
from kref.schemas.report import FrameHistory


@click.group(epilog="\b\nExample:\n  kref frames list --url https://kref.example.com")
def frames() -> None:
    """List, export, import, refit, pin and roll back a running service's frames.

    A frame is the fixed snapshot that places and scores records. A change reaches all replicas.
    """


@remote_command(frames, "list", "--port 8000")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def list_frames(remote: Remote, as_json: bool) -> None:
    """Show the kept frames, and how far each moved the points."""
    history = remote.ask(FrameHistory, "GET", "frames")
    if as_json:
        click.echo(msgspec.json.encode(history))
        return
    if not history.frames:
        say("There is no frame yet: the service is warming up.")
        return
    show(f"{'':8}{'FRAME':14}{'PUBLISHED':21}{'RECORDS':>7}{'MOVED':>8}  REASON")
    in_use = {entry.id: entry for entry in history.frames}.get(history.current or "")
    for entry in history.frames:
        mark = ("pinned" if history.pinned else "current") if entry is in_use else ""
        time = f"{datetime.fromtimestamp(entry.time / 1000):%Y-%m-%d %H:%M:%S}"
        moved = f"{entry.movement['kref']:.1%}" if entry.movement else "-"
        line = f"{mark:8}{entry.id:14}{time:21}{entry.records:7,}{moved:>8}  {entry.reason}"
        show(line)


@remote_command(frames, "show", "9c1f0a7be2d4")
@click.argument("id", required=False)
def show_frame(remote: Remote, id: str | None) -> None:
    """Describe the current frame, or the frame ID."""
    frame = remote.frame(id)
    lines = [
        f"Frame {frame.id}, fitted to {frame.records:,} records",
        f"kRef: {'a mix of ' * bool(frame.mix)}{frame.distance} distances to "
        f"{len(frame.references)} reference points",
        *(f"Cluster {c.id}: {c.name} ({c.share:.0%})" for c in frame.clusters),
        f"Anomalies: {'flagged' if frame.calibrated else 'not flagged, for too few records'}",
        "Fields:",
    ]
    width = min(48, max(map(len, [*frame.kinds, *frame.left_out])))
    for field in frame.fields:
        if isinstance(field, NumericField):
            about = (
                f"numeric, {field.low:.6g} to {field.high:.6g}" + ", scaled by group" * field.scaled
            )
        else:
            about = f"nominal, {len(field.categories):,} categories"
        lines.append(f"  {field.name:{width}}  {about}")
    if frame.groups.by:
        lines += [
            "Grouped by:",
            *(f"  {f.name:{width}}  {f.role}: {f.reason}" for f in frame.groups.by),
        ]
    if frame.left_out:
        lines += [
            "Left out:",
            *(f"  {name:{width}}  {why}" for name, why in frame.left_out.items()),
        ]
    show(*lines)


@remote_command(frames, "export", "-o frame.json")
@click.argument("id", required=False)
@click.option("-o", "--output", default="-", type=PLACE, help="Write here, not to the screen.")
def export(remote: Remote, id: str | None, output: str) -> None:
    """Write the current frame, or the frame ID, as JSON."""
    from kref.connectors.files import replacing

    frame = remote.frame(id)
    with replacing(output) as file:
        file.write(encode_frame(frame) + b"\n")


@remote_command(frames, "import", "frame.json")
@click.argument("file", type=click.File("rb"))
def import_frame(remote: Remote, file: IO[bytes]) -> None:
    """Switch to the frame in a file.

    FILE comes from `kref fit` or `kref frames export`; - is standard input.
    """
    frame = decode_frame(file.read(), getattr(file, "name", "Standard input"))
    _report(remote.ask(FrameHistory, "POST", "frames", content=encode_frame(frame)))


@remote_command(frames, "refit", "--port 8000")
def refit(remote: Remote) -> None:
    """Fit a frame to recent records now."""
    _report(remote.ask(FrameHistory, "POST", "frames/refit"))


@remote_command(frames, "pin", "9c1f0a7be2d4")
@click.argument("id", required=False)
def pin(remote: Remote, id: str | None) -> None:
    """Stop refits, on the current frame or on the frame ID."""
    _report(remote.ask(FrameHistory, "POST", "frames/pin", params={} if id is None else {"id": id}))


@remote_command(frames, "unpin", "--port 8000")
def unpin(remote: Remote) -> None:
    """Let refits go on."""
    _report(remote.ask(FrameHistory, "POST", "frames/unpin"))


@remote_command(frames, "rollback", "--port 8000")
def rollback(remote: Remote) -> None:
    """Go back to the frame before the current one, and pin it."""
    _report(remote.ask(FrameHistory, "POST", "frames/rollback"))


def _report(history: FrameHistory) -> None:
    if history.current is None:
        outcome = "There is no frame yet."
    elif history.pinned:
        outcome = f"Frame {history.current} is pinned: no refits until `kref frames unpin`."
    else:
        outcome = f"Frame {history.current} is current. Refits are automatic."
    say(outcome)
