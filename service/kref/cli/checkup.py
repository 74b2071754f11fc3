"""The checks behind `kref check`. None of them changes anything."""

import os
from collections.abc import Callable
from contextlib import closing

import click

from kref.cli.inputs import nothing_usable, open_input
from kref.cli.preview import check_names
from kref.cli.terminal import counted, printable
from kref.connectors import kafka
from kref.connectors.notifications.alertmanager import Alertmanager
from kref.connectors.registry import deserialising
from kref.pipeline.survey import Survey, survey
from kref.projection.fields import Choice, choose_fields
from kref.runtime.service import check_source
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings
from kref.state.frame_file import read_frame
from kref.state.frames import Frames
from kref.state.opening import is_outdated, open_store, read_id, stream_name

PEEKED = 2000
_UNUSED_STORE = "NEW"


class Skipped(Exception):
    """There is nothing to check, or an earlier failure is in the way."""


class Risky(Exception):
    """It would run, but could come to harm."""


class Checkup:
    """Prints a line for each check, and goes on after a failure."""

    def __init__(self, settings: Settings, source: str | None) -> None:
        self.failed = False
        self.choice: Choice | None = None
        self._settings, self._source = settings, source
        self._store_id: str | None = None
        self._frame: Frame | None = None
        self._topic_found = False
        self._eviction: str | None = None

    def run(self) -> None:
        """In the order that the service needs them."""
        self._report("settings", self._check_settings)
        self._report("state", self._check_state)
        if self._eviction:
            self._report("redis", self._check_eviction)
        self._report("kafka", self._check_kafka)
        self._report("rights", self._check_rights)
        if self._settings.exactly_once:
            self._report("once", self._check_transactions)
        self._report("outputs", self._check_outputs)
        if self._settings.alertmanager or self._settings.webhook:
            self._report("alerts", self._check_alerts)
        self._report("registry", self._check_registry)
        self._report("records", self._check_records)

    def _report(self, subject: str, check: Callable[[], str]) -> None:
        try:
            outcome, colour, detail = "ok", "green", check()
        except Skipped as why:
            outcome, colour, detail = "skip", None, str(why)
        except Risky as why:
            outcome, colour, detail = "warn", "yellow", str(why)
        except (KrefError, OSError) as error:
            outcome, colour, detail = "FAIL", "red", " ".join(str(error).splitlines())
            self.failed = True
        click.echo(f"{click.style(f'{outcome:<4}', fg=colour)}  {subject:<8}  {printable(detail)}")

    def _check_settings(self) -> str:
        from kref.api.access import guarded_address

        settings = self._settings
        check_source(settings)
        # The port is not tried: the service under test may well be running on it.
        guarded_address(settings)
        if settings.frame:
            self._frame = read_frame(settings.frame)
        return f"the service would listen on {settings.host}:{settings.port}"

    def _check_state(self) -> str:
        settings, stream = self._settings, stream_name(self._settings)
        folder = settings.state_dir
        if settings.redis is None and not (folder / "state.sqlite").exists():
            nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
                raise KrefError(
                    f"Cannot keep state in {folder}: {nearest} is not a folder that can be "
                    "written to. Choose another --state-dir."
                )
            self._store_id = _UNUSED_STORE
            return f"it would be kept in {folder}, which has none yet"
        with closing(open_store(settings)) as store:
            self._store_id = read_id(store) or _UNUSED_STORE
            place = "Redis" if settings.redis else str(folder)
            self._eviction = store.eviction_policy()
            if is_outdated(store):
                return f"{place} has an earlier kref's state for {stream!r}, which serve upgrades"
            current = Frames(store).current()
        self._frame = current or self._frame
        return f"{place} has {f'frame {current.id}' if current else 'no frame yet'} for {stream!r}"

    def _check_eviction(self) -> str:
        raise Risky(
            f"its maxmemory-policy is {self._eviction}, so when it is full it may drop kref's "
            "state; set it to noeviction"
        )

    def _check_kafka(self) -> str:
        settings = self._settings
        if not (settings.brokers and settings.topic):
            raise Skipped("without --brokers and --topic, records arrive by HTTP")
        partitions = kafka.check_topics(settings)
        self._topic_found = True
        topics = ", ".join(f"{t} has {counted(partitions[t], 'partition')}" for t in settings.topic)
        return f"{topics} on {settings.brokers}, through {kafka.client_name(settings)}"

    def _check_rights(self) -> str:
        if not (self._topic_found and self._store_id):
            raise Skipped("this needs both the topic and the state")
        group = kafka.group_name(self._settings, store_id=self._store_id)
        if doubts := kafka.check_rights(self._settings, group):
            raise Risky("; ".join(doubts))
        return f"this user may read the input in group {group}, and write the outputs"

    def _check_transactions(self) -> str:
        if not (self._topic_found and self._store_id):
            raise Skipped("this needs both the topic and the state")
        group = kafka.group_name(self._settings, store_id=self._store_id)
        kafka.check_transactions(self._settings, group)
        return f"this user may write in transactions, with ids that start with {group}"

    def _check_outputs(self) -> str:
        if not (self._topic_found and self._store_id):
            raise Skipped("this needs both the topic and the state")
        existing = kafka.check_topics(self._settings, store_id=self._store_id)
        if risks := kafka.output_risks(self._settings):
            raise Risky("; ".join(risks))
        return ", ".join(
            name if name in existing else f"{name} (to be created)"
            for name in (*self._settings.outputs.values(), self._settings.incidents_topic)
        )

    def _check_alerts(self) -> str:
        settings = self._settings
        for url in settings.alertmanager:
            with closing(Alertmanager(url.get_secret_value())) as alertmanager:
                alertmanager.check()
        if not settings.public_url:
            raise Risky("without --public-url, their links work only on this machine")
        untried = "; a webhook cannot be tried without paging" * bool(settings.webhook)
        return f"they link to {settings.public_url}{untried}"

    def _check_registry(self) -> str:
        if not self._settings.registry:
            raise Skipped("without --registry, messages must be JSON")
        from kref.connectors.registry.client import check_registry

        return f"{self._settings.registry} serves {', '.join(check_registry(self._settings))}"

    def _check_records(self) -> str:
        if self._source:
            with open_input(self._source, self._settings) as opened:
                return self._choose(
                    opened.name, survey(opened.parts, opened.settings), opened.settings
                )
        if not self._topic_found:
            raise Skipped("there is no topic or INPUT file to read")
        name, parts = ", ".join(self._settings.topic), kafka.peek(self._settings, PEEKED)
        with deserialising(self._settings) as deserialise:
            parts = deserialise(parts)
        found = survey(parts, self._settings)
        if not (found.total or found.rejected):
            raise Skipped(f"{name} has no records yet")
        summary = self._choose(name, found, self._settings)
        check_names(iter(parts), self._settings, patience=2 * PEEKED, complete=True)
        return summary

    def _choose(self, name: str, found: Survey, settings: Settings) -> str:
        if not found.records:
            raise nothing_usable(name, found.rejected, found.first_reject)
        self.choice = choose_fields(found.records, settings, self._frame)
        if not self.choice.kinds:
            raise KrefError(f"{name} has no number or category to map. Name some with --field.")
        read = f"read {counted(found.total, 'record')} from {name}"
        if found.rejected:
            return f"{read}; rejected {found.rejected:,}, first {found.first_reject}"
        return read
