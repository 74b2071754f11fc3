"""`kref serve`."""

import click

from kref.cli.help import Command
from kref.cli.options import SERVICE_GROUPS, settings_options
from kref.schemas.settings import Settings

EXAMPLES = """\b
Examples:
  kref serve --brokers localhost:9092 --topic orders
  kref serve --brokers kafka:9092 --topic orders --redis redis://redis:6379 --workers 4
  kref serve --port 8000    # then POST records to /v1/records
"""


@click.command(cls=Command, epilog=EXAMPLES)
@settings_options(*SERVICE_GROUPS)
def serve(settings: Settings) -> None:
    """Run the service: workers, API, metrics and dashboard."""
    from kref.cli.running import run_service

    run_service(settings)
