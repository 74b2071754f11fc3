"""What the commands that read a file have in common."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from kref.cli.preview import check_names
from kref.cli.terminal import printable, say
from kref.connectors.files import Reader
from kref.connectors.files.outputs import Place, refuse_overwrites
from kref.records.messages import PartitionBatch
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings


class Input(NamedTuple):
    """A file that is being read."""

    name: str
    parts: Iterator[PartitionBatch]
    settings: Settings
    """The command's settings, completed for this kind of file."""
    is_pipe: bool


@contextmanager
def open_input(
    path: str, settings: Settings, frame: Frame | None = None, *, progress: bool = True
) -> Iterator[Input]:
    """Check the fields that settings name, show progress, and then say how the file was read."""
    with Reader(path, settings, frame) as reader:
        if not reader.is_table:
            # The order of an object's keys means nothing, so it must not change the map.
            settings = settings.model_copy(update={"sort_fields": True})
        patience = 1 if reader.is_table else 100_000 if reader.size else settings.warmup_records
        try:
            parts, doubts = check_names(
                reader.parts(), settings, patience=patience, complete=reader.is_table
            )
            for doubt in doubts:
                say(doubt)
            if progress and sys.stderr.isatty():
                with _progress_bar(reader, parts) as watched:
                    yield Input(reader.name, watched, settings, not reader.size)
            else:
                yield Input(reader.name, parts, settings, not reader.size)
        finally:
            if reader.notes:
                say(f"In {reader.name}, {'; '.join(reader.notes)}.")


def protect(inputs: Mapping[str, Place], outputs: Mapping[str, Place]) -> None:
    """Refuse an output that is another output, an input, or the command's settings file."""
    config = click.get_current_context().params["config"]
    refuse_overwrites({**inputs, "--config": config}, outputs)


def nothing_usable(name: str, rejected: int, first_reject: str | None) -> KrefError:
    """The error for an input without a single good record."""
    if not rejected:
        return KrefError(f"{name} holds no records. Expected JSON, a table or lines of text.")
    return KrefError(
        printable(f"{name} has no usable record: {rejected:,} rejected, first {first_reject}.")
    )


@contextmanager
def _progress_bar(
    reader: Reader, parts: Iterator[PartitionBatch]
) -> Iterator[Iterator[PartitionBatch]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[records]:,} records"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(printable(Path(reader.name).name), total=reader.size, records=0)

    def watched() -> Iterator[PartitionBatch]:
        for part in parts:
            yield part
            bar.update(task, completed=reader.position(), records=part.offsets[-1])

    with bar:
        yield watched()
