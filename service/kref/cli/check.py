"""`kref check`: would `kref serve` start with these settings, and what would it map?"""

import sys
from pathlib import Path

import click

from kref.cli.help import Command
from kref.cli.options import PLACE, SERVICE_GROUPS, settings_options, write_config_option
from kref.cli.terminal import show
from kref.schemas.errors import KrefError
from kref.schemas.settings import FileSettings, Settings

EXAMPLES = """\b
Examples:
  kref check --brokers localhost:9092 --topic orders --redis redis://localhost:6379
  kref check events.jsonl --write-config kref.toml
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("source", metavar="[INPUT]", required=False, type=PLACE)
@write_config_option
@settings_options(*SERVICE_GROUPS, FileSettings)
def check(source: str | None, config_out: Path | None, settings: Settings) -> None:
    """Test the settings and connections, and show the fields that would be used.

    The fields are those of the topic, or of the file INPUT. It creates no topic, group or state,
    and exits with 1 if any check fails.
    """
    from kref.cli.checkup import Checkup
    from kref.cli.decisions import describe_fields, write_config
    from kref.cli.inputs import protect

    protect({"the input": source, "--frame": settings.frame}, {"--write-config": config_out})
    checkup = Checkup(settings, source)
    checkup.run()
    if checkup.choice:
        show("", *describe_fields(checkup.choice))
    if config_out:
        if not (checkup.choice and checkup.choice.kinds):
            raise KrefError(
                f"{config_out} was not written, since no fields were chosen. "
                "Name a file or a topic that has records."
            )
        write_config(config_out, checkup.choice, settings)
    if checkup.failed:
        sys.exit(1)
