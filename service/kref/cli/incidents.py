"""`kref incidents`: a running service's incidents, over its HTTP API."""

from collections.abc import Iterator
from datetime import datetime

import click
import msgspec

from kref.cli.remote import Remote, remote_command
from kref.cli.terminal import counted, describe_trait, say, show
from kref.schemas.incident import Chart, Examples, IncidentDetail, IncidentPage
from kref.schemas.report import Incident

_BARS, _WIDTH = "▁▂▃▄▅▆▇█", 60
_TRAITS, _TELLING = 5, 0.2
_PAGE = 1000

id_argument = click.argument("id", type=click.IntRange(1))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


@click.group(epilog="\b\nExample:\n  kref incidents list --state open")
def incidents() -> None:
    """List, show and accept a running service's incidents."""


@remote_command(incidents, "list", "--state open --severity alert")
@click.option("--state", type=click.Choice(["open", "closed"]))
@click.option("--severity", type=click.Choice(["alert", "notice"]))
@click.option("--since", type=click.DateTime(), metavar="TIME", help="Open then, or later.")
@click.option("--until", type=click.DateTime(), metavar="TIME", help="Begun by then.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, metavar="NUMBER")
@json_option
def list_incidents(remote: Remote, limit: int, as_json: bool, **filters: object) -> None:
    """List the incidents that are kept, newest first.

    A TIME is local, as 2026-01-31 or 2026-01-31T09:00:00.
    """
    query = {
        name: round(value.timestamp() * 1000) if isinstance(value, datetime) else value
        for name, value in filters.items()
        if value
    }
    found, more = list[Incident](), True
    while more and len(found) < limit:
        query["limit"] = min(limit - len(found), _PAGE)
        page = remote.ask(IncidentPage, "GET", "incidents", params=query)
        found, query["before"], more = found + page.incidents, page.next, page.next is not None
    if as_json:
        click.echo(msgspec.json.encode(found))
    elif found:
        rows = (
            f"{i.id:6}  {_time(i.start):21}{i.severity:8}{_state(i):15}{i.title}" for i in found
        )
        show(f"{'ID':>6}  {'BEGAN':21}{'':8}{'STATE':15}TITLE", *rows)
    else:
        say("There are no such incidents." if filters.keys() & query else "There are no incidents.")
    if more:
        say("There are more: raise --limit.")


@remote_command(incidents, "show", "17 --records > records.jsonl")
@id_argument
@click.option("--records", is_flag=True, help="Print only its records as they were sent, as lines.")
@json_option
def show_incident(remote: Remote, id: int, records: bool, as_json: bool) -> None:
    """Describe the incident ID: its chart, and what sets its records apart."""
    if records:
        for example in remote.ask(Examples, "GET", f"incidents/{id}/records").records:
            click.echo(bytes(example.record))
        return
    incident = remote.ask(IncidentDetail, "GET", f"incidents/{id}")
    if as_json:
        click.echo(msgspec.json.encode(incident))
    else:
        show(*_described(incident), f"{remote.url}/#incident={id}")


@remote_command(incidents, "accept", "17")
@id_argument
@click.option("--undo", is_flag=True, help="Take an acceptance back.")
def accept(remote: Remote, id: int, undo: bool) -> None:
    """Say that the incident ID is normal. It closes, and kref learns from it."""
    incident = remote.ask(Incident, "DELETE" if undo else "POST", f"incidents/{id}/accept")
    way_back = "" if undo else f" To take that back: kref incidents accept {id} --undo"
    say(f"Incident {id} is {_state(incident)}.{way_back}")


def _described(incident: IncidentDetail) -> Iterator[str]:
    yield incident.title
    yield f"{incident.severity.capitalize()} {incident.id}, {_state(incident)}"
    yield f"Began {_time(incident.start)}, last seen {_time(incident.end)}"
    if incident.chart and incident.chart.times:
        yield from _drawn(incident.chart)
        if incident.chart.slice != incident.slice:
            conditions = " ".join(f"{name}={v}" for name, v in incident.chart.slice.items())
            yield f"{'':10}of {conditions or 'the whole stream'}"
    if traits := [trait for trait in incident.traits[:_TRAITS] if trait.separation >= _TELLING]:
        yield "What sets its records apart (their median or share, against the normal one):"
        yield from (f"  {describe_trait(trait)}" for trait in traits)
    yield f"{counted(incident.records, 'record')} kept" + ": add --records" * bool(incident.records)


def _drawn(chart: Chart) -> Iterator[str]:
    step = -(-len(chart.times) // _WIDTH)
    known = [value for value in chart.observed + chart.expected if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    for name, values in ("Observed", chart.observed), ("Expected", chart.expected):
        bars = ""
        for at in range(0, len(values), step):
            some = [value - low for value in values[at : at + step] if value is not None]
            bars += _BARS[round(7 * sum(some) / len(some) / (high - low or 1))] if some else " "
        yield f"{name}  {bars}"
    yield f"{'':10}from {_time(chart.times[0])}; {_BARS[0]} is {low:.4g}, {_BARS[-1]} is {high:.4g}"


def _state(incident: Incident) -> str:
    return "open" if incident.ongoing else incident.resolution or "closed"


def _time(milliseconds: int) -> str:
    try:
        return f"{datetime.fromtimestamp(milliseconds / 1000):%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError):  # It is the stream's time, which can be anything.
        return str(milliseconds)
