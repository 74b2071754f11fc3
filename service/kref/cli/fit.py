"""`kref fit`: a file in, a frame out."""

from pathlib import Path

import click

from kref.cli.help import Command
from kref.cli.options import (
    FILE,
    FILE_GROUPS,
    PLACE,
    input_argument,
    settings_options,
    write_config_option,
)
from kref.cli.terminal import counted, describe_quality, say, show
from kref.schemas.frame import encode_frame
from kref.schemas.settings import Settings

EXAMPLES = """\b
Examples:
  kref fit monday.jsonl -o frame.json --write-config kref.toml
  kref fit tuesday.jsonl -o next.json --previous frame.json
"""


@click.command(cls=Command, epilog=EXAMPLES)
@input_argument
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FRAME",
    type=PLACE,
    help="Write the frame here, as JSON.",
)
@click.option(
    "--previous",
    metavar="FRAME",
    type=FILE,
    help="Line the new frame up with this one, so that the map stays put.",
)
@write_config_option
@settings_options(*FILE_GROUPS)
def fit(
    source: str, output: str, previous: Path | None, config_out: Path | None, settings: Settings
) -> None:
    """Fit a frame to a whole file, and show the fields chosen and the quality.

    INPUT is JSON Lines, a JSON array or CSV, plain or gzip, or Parquet; - is standard input.
    """
    from kref.cli.decisions import describe_fields, write_config
    from kref.cli.inputs import nothing_usable, open_input, protect
    from kref.connectors.files import replacing
    from kref.pipeline.fitting import fit_records, moved
    from kref.pipeline.survey import survey
    from kref.projection.derived import with_derived
    from kref.projection.fields import choose_fields
    from kref.projection.projector import Projector
    from kref.projection.quality import measure_quality
    from kref.records.columns import Columns
    from kref.state.frame_file import read_frame

    protect({"the input": source}, {"-o": output, "--write-config": config_out})
    # Only the new frame may take the previous one's place.
    protect({"--previous": previous}, {"--write-config": config_out})
    older = read_frame(previous) if previous else None
    with open_input(source, settings) as opened, replacing(output) as file:
        found = survey(opened.parts, opened.settings)
        if not found.records:
            raise nothing_usable(opened.name, found.rejected, found.first_reject)
        choice = choose_fields(found.records, opened.settings, older)
        frame = fit_records(found.records, opened.settings, older)
        file.write(encode_frame(frame))
        if config_out:
            write_config(config_out, choice, settings)

    sampled = f", a sample of {found.total:,}" if len(found.records) < found.total else ""
    lines = [*describe_fields(choice), ""]
    lines.append(f"Fitted frame {frame.id} to {counted(frame.records, 'record')}{sampled}.")
    if found.rejected:
        lines.append(f"Rejected {found.rejected:,}, first {found.first_reject}.")
    if not frame.calibrated:
        lines.append("These are too few records to flag anomalies; scores will still rank them.")
    columns = Columns.of(with_derived(found.records, frame), frame.kinds)
    lines += describe_quality(measure_quality(Projector(frame), columns))
    if older and (movement := moved(older, frame, found.records)):
        lines.append(
            f"Movement from frame {older.id}, in cloud radii: "
            f"kRef {movement['kref']:.3f}, HOV³ {movement['hov3']:.3f}."
        )
    # The report is this command's result, unless the frame needs standard output for itself.
    write = say if {output, str(config_out)} & {"-", "/dev/stdout"} else show
    write(*lines)
