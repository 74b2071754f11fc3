"""The entry point. Commands load on demand, so that `kref --help` is instant."""

import importlib
import os
import signal
import sys
import threading
from typing import Any

import click

from kref.schemas.errors import KrefError, SettingsError

COMMANDS = {
    "demo": "Replay sample data through the whole service, with no Kafka or Redis.",
    "serve": "Run the service: workers, API, metrics and dashboard.",
    "check": "Test the settings and connections, and show the fields that would be used.",
    "project": "Replay a file as a stream, and write a point for each record.",
    "fit": "Fit a frame to a whole file.",
    "explore": "Look for clusters in a file with HOV³.",
    "frames": "List, export, import, refit, pin and roll back a service's frames.",
    "incidents": "List, show and accept a service's incidents.",
}

EXAMPLES = """\b
Examples:
  kref demo
  kref serve --brokers localhost:9092 --topic orders
  kref project events.jsonl -o points.csv

\b
Shell completion (or zsh_source, fish_source):
  eval "$(_KREF_COMPLETE=bash_source kref)"
"""


class Commands(click.Group):
    """Finds commands by name, and turns errors that users can fix into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"kref.cli.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has had enough. What is still buffered must not fail again at the exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except (KrefError, OSError) as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, SettingsError) else 1  # type: ignore[misc]
            raise failure from None


@click.group(
    cls=Commands,
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kref")
def kref() -> None:
    """A live map of an event stream that stays put, with anomalies that explain themselves."""


def main() -> None:
    # The matrices are small: BLAS threads would only spin, and kref scales by processes.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Leaving by an exception removes unfinished files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        kref(prog_name="kref")
    except SystemExit as leaving:
        # A stop does not wait for a refit, and Python's own exit aborts the process if it catches
        # such a thread inside SciPy. All that needs closing is closed by now.
        if threading.active_count() > 1 and isinstance(leaving.code, int):
            print(end="", flush=True)
            os._exit(leaving.code)
        raise
