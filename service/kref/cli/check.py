"""`kref check`: would `kref serve` start with these settings, and what would it map?"""

from pathlib import Path

import click

from kref.cli.fit import write_config_option
from kref.cli.help import Command
from kref.cli.options import settings_options
from kref.cli.serve import SERVICE_GROUPS
from kref.schemas.settings import Settings
from kref.schemas.settings.files import FileSettings

EXAMPLES = """\b
Examples:
  kref check --brokers localhost:9092 --topic orders --redis redis://localhost:6379
  kref check events.jsonl --write-config kref.toml
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument(
    "source", metavar="[INPUT]", required=False, type=click.Path(readable=False, allow_dash=True)
)
@write_config_option
@settings_options(*SERVICE_GROUPS, FileSettings)
def check(source: str | None, config_out: Path | None, settings: Settings) -> None:
    """Test the settings and connections, and show the fields that would be used.

    The fields are those of the topic, or of the file INPUT. It creates no topic, group or state,
    and exits with 1 if any check fails.
    """
    from kref.cli.checkup import Checkup
    from kref.cli.decisions import describe_fields, write_config
    from kref.schemas.errors import KrefError
    from kref.stream.files import refuse_overwrites

    context = click.get_current_context()
    inputs = {"the input": source, "--config": context.params["config"], "--frame": settings.frame}
    refuse_overwrites(inputs, {"--write-config": config_out})
    checkup = Checkup(settings, source)
    checkup.run()
    if checkup.choice:
        click.echo("\n".join(["", *describe_fields(checkup.choice)]))
    if config_out:
        if not (checkup.choice and checkup.choice.kinds):
            raise KrefError(
                f"{config_out} was not written, since no fields were chosen. "
                "Name a file or a topic that has records."
            )
        write_config(config_out, checkup.choice, settings)
    if checkup.failed:
        context.exit(1)
