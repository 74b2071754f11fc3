"""`kref explore`: statistics-guided cluster exploration of a file."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kref.cli.help import Command
from kref.cli.options import FILE, FILE_GROUPS, input_argument, settings_options
from kref.cli.terminal import counted, show
from kref.schemas.errors import SettingsError
from kref.schemas.frame import encode_frame
from kref.schemas.record import Record
from kref.schemas.settings import ServerSettings, Settings

if TYPE_CHECKING:
    from kref.cli.exploring.filters import Condition
    from kref.cli.exploring.showing import Showing

EXAMPLES = """\b
Examples:
  kref explore wine.csv --label class
  kref explore events.jsonl --where 'http.ms>30' --cluster 2 -o frame.json
  kref explore events.jsonl --serve
"""

_PICTURES = ("png", "svg", "pdf")
_SLANTED = (
    "This 2D view is chosen to part the clusters, not to keep distances, so the dashboard's",
    '"True to the data" can be well below PCA\'s. The 3D map and the scores do not depend on it.',
)


@click.command(cls=Command, epilog=EXAMPLES)
@input_argument
@click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="Use only records that meet this, such as 'ms>30' or 'zone!=eu'. Repeat it for more.",
)
@click.option(
    "--cluster",
    "descent",
    multiple=True,
    type=click.IntRange(min=1),
    metavar="NUMBER",
    help="Look inside this cluster of the result. Repeat it to go deeper.",
)
@click.option(
    "--count",
    type=click.IntRange(2, 10),
    metavar="K",
    help="Split into this many clusters, apart or not. It applies before --cluster.",
)
@click.option(
    "--plot",
    metavar="FILE",
    type=FILE,
    help="Save the plot here, as .png, .svg or .pdf.  [default: NAME.explore.png]",
)
@click.option("--no-plot", is_flag=True, help="Save no plot.")
@click.option(
    "-o",
    "--output",
    metavar="FRAME",
    type=FILE,
    help="Save a frame with the view that was found.",
)
@click.option("--serve", is_flag=True, help="Then open the dashboard on these records.")
@click.option("--open/--no-open", "open_browser", default=True, help="With --serve, use a browser.")
@settings_options(*FILE_GROUPS, ServerSettings)
def explore(
    source: str,
    where: tuple[str, ...],
    descent: tuple[int, ...],
    count: int | None,
    plot: Path | None,
    no_plot: bool,
    output: Path | None,
    serve: bool,
    open_browser: bool,
    settings: Settings,
) -> None:
    """Look for clusters in a file with HOV³, and suggest how many there are.

    It tries statistics, their powers and their products as measures, on fitted and on even axes.
    Give --measure or --axes to hold either fixed.

    INPUT is JSON Lines, a JSON array or CSV, plain or gzip, or Parquet; - is standard input.
    """
    from kref.cli.exploring.filters import Condition
    from kref.cli.exploring.finding import find
    from kref.cli.exploring.report import describe, flags, is_slanted
    from kref.cli.exploring.showing import Showing
    from kref.cli.inputs import protect
    from kref.connectors.files import replacing
    from kref.pipeline.fitting import fit_records

    name = "stdin" if source == "-" else Path(source).name
    conditions = [Condition.parse(text) for text in where]
    plot = None if no_plot else _plot_path(plot, name)
    protect({"the input": source}, {"--plot": plot, "-o": output})

    with ExitStack() as stack:
        picture = stack.enter_context(replacing(plot)) if plot else None
        saved = stack.enter_context(replacing(output)) if output else None
        showing = Showing() if serve else None
        records, settings, lines = _read(source, conditions, settings, showing)
        trail = []
        for number in descent:
            # The numbers are those of the report that the same command gives without them.
            outer, count = find(records, settings, count), None
            records = outer.members(number)
            trail.append((outer, number - 1))
            lines.append(f"Inside cluster {number}: {counted(len(records), 'record')}.")
        finding = find(records, settings, count)
        lines += [*describe(finding), ""]
        if plot and picture:
            from kref.cli.exploring.plot import save_plot

            title = ", ".join([name, *where, *(f"cluster {number}" for number in descent)])
            save_plot(finding, title, picture, plot.suffix[1:].lower())
            lines.append(f"Saved the plot as {plot}.")
        seeded = ""
        if saved:
            frame = fit_records(records, finding.settings)
            saved.write(encode_frame(frame))
            lines.append(f"Saved frame {frame.id} as {output}.")
            seeded = f" --frame {shlex.quote(str(output))}"

    if saved or finding.exploration.found:
        if is_slanted(finding.exploration):
            lines += _SLANTED
        lines += ["To use this view:", f"  kref serve{seeded} {flags(finding.settings)}"]
        if (where or descent) and not saved:
            lines.append("A service measures its whole stream; -o FRAME saves this subset's view.")
    show(*lines if lines[-1] else lines[:-1])
    if showing:
        showing.serve(name, trail, finding, open_browser)


def _plot_path(given: Path | None, name: str) -> Path:
    path = given or Path(f"{Path(name.removesuffix('.gz')).stem}.explore.png")
    if path.suffix[1:].lower() not in _PICTURES:
        raise SettingsError(f"--plot {path}: expected a name that ends in .png, .svg or .pdf.")
    return path


def _read(
    source: str, conditions: Sequence["Condition"], settings: Settings, showing: "Showing | None"
) -> tuple[list[Record], Settings, list[str]]:
    """A sample of the matching records, the settings for this file, and what to say of them."""
    from kref.cli.exploring.filters import Filter
    from kref.cli.inputs import nothing_usable, open_input
    from kref.pipeline.survey import survey

    with open_input(source, settings) as opened:
        matching = Filter(conditions, opened.settings)
        parts = matching(opened.parts) if conditions else opened.parts
        found = survey(showing.watch(parts) if showing else parts, opened.settings)
    if not found.records and matching.seen:
        raise matching.nothing_matches(opened.name)
    if not found.records:
        raise nothing_usable(opened.name, found.rejected, found.first_reject)
    summary = f"{opened.name}: {counted(matching.seen or found.total, 'record')}"
    if conditions:
        summary += f", {found.total:,} matching"
    if len(found.records) < found.total:
        summary += f", {len(found.records):,} sampled"
    lines = [f"{summary}."]
    if found.rejected:
        lines.append(f"Rejected {found.rejected:,}, first {found.first_reject}.")
    return found.records, opened.settings, lines
