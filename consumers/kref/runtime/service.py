"""One replica: its workers, its leader thread, and all that the API may ask of it."""

import threading
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import accumulate
from typing import NamedTuple, Self

from kref.connectors import kafka
from kref.connectors.inbox import PARTITION
from kref.formats.bodies import split_body
from kref.formats.events import STRAY, is_line
from kref.formats.files import single_events
from kref.formats.text import Entries
from kref.monitor.redaction import check_readable
from kref.monitor.reservoir import Reservoir
from kref.pipeline.fitting import moved
from kref.pipeline.pipeline import Pipeline, Processed
from kref.pipeline.storable import storable
from kref.projection.derived import with_derived
from kref.projection.feature_space import feature_space
from kref.projection.fit import with_axes, with_fitted_axes
from kref.projection.projector import Projector
from kref.projection.traits import Values, traits_of
from kref.records.batch import Batch
from kref.records.columns import Columns
from kref.records.messages import PartitionBatch
from kref.records.strays import are_records
from kref.runtime.history import History
from kref.runtime.leader.election import Election
from kref.runtime.status import status_of
from kref.runtime.worker.supervisor import Supervisor
from kref.schemas.errors import Conflict, KrefError, SettingsError, TooLarge, Unavailable
from kref.schemas.frame import Axis, Frame
from kref.schemas.incident import Trait
from kref.schemas.record import Record
from kref.schemas.report import Overview, Status, Tick, WorkerReport
from kref.schemas.settings import Settings
from kref.state.documents import Damaged
from kref.state.feed import Feed
from kref.state.frame_file import read_frame
from kref.state.frames import Frames
from kref.state.inbox import Inbox
from kref.state.journal import read_offsets
from kref.state.leader import (
    read_overview,
    read_past,
    read_sample,
    read_status,
)
from kref.state.opening import claim_id, open_store
from kref.state.requests import REFITS

MAX_RECORDS = 100_000
"""In one request."""

_SLICE, _SLICE_BYTES = 2000, 2**19
_WORKERS_STOP_SECONDS = 6
_LEADER_STOP_SECONDS = 1


class Accepted(NamedTuple):
    """Records that have joined the stream."""

    ids: list[str]
    rejects: dict[int, str]
    """By position among the ids: why a record will get no point."""


class Projected(NamedTuple):
    """Records that were projected and then forgotten."""

    points: list[bytes]
    rejects: dict[str, str]
    """By id."""


class Service:
    """It runs while it is entered. Its methods block, and are thread-safe."""

    def __init__(self, settings: Settings, *, number_field: str | None = None) -> None:
        """With a `number_field`, the records are a file's, and it holds the number of each."""
        check_source(settings)
        self.settings, self._number_field = settings, number_field
        self._pipeline, self._pipeline_turn = (
            Pipeline(settings, consecutive=False),
            threading.Lock(),
        )
        self._early: Counter[str] = Counter()

    def __enter__(self) -> Self:
        settings = self.settings
        seed = read_frame(settings.frame) if settings.frame else None
        with ExitStack() as opened:
            self._store = opened.enter_context(closing(open_store(settings)))
            self.frames, self.feed = Frames(self._store), Feed(self._store)
            self.incidents = History(self._store, settings)
            self._inbox, self._publisher = Inbox(self._store), None
            store_id = claim_id(self._store)
            if settings.brokers:
                kafka.prepare_topics(settings, store_id=store_id, stored=read_offsets(self._store))
                self._publisher = opened.enter_context(closing(kafka.Publisher(settings)))
            self._check_fixed_frame(seed)
            if seed:
                self.frames.publish(seed, "seeded", only_if=lambda history: not history.current)
            file = self._number_field is not None
            self._election = Election(self._store, store_id, self.frames, settings, file)
            self._election.start()
            self._workers: list[Supervisor] = []
            opened.callback(self._stop)
            for number in range(1, settings.workers + 1):
                self._workers.append(Supervisor(number, settings, store_id))
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def status(self) -> Status:
        return status_of(self.settings, self._election, self._workers, self._number_field)

    def unhealthy(self) -> str | None:
        """Why a restart would help. An outage elsewhere is no such reason."""
        failures = [worker.failure() for worker in self._workers] + [self._election.failure]
        return " ".join(filter(None, failures)) or None

    def unready(self) -> str | None:
        """What the replica is waiting for. In warm-up it is ready: records are what it needs."""
        status = self.status()
        return status.detail if status.state in ("starting", "waiting") else self.unhealthy()

    def reports(self) -> list[WorkerReport]:
        return [worker.report for worker in self._workers]

    def overview(self) -> Overview:
        return read_overview(self._store)

    def timeline(self, since: int | None) -> list[Tick]:
        ticks = self.overview().timeline
        if since is not None and not (ticks and ticks[0].time <= since):
            ticks = [*read_past(self._store), *ticks]
        return [tick for tick in ticks if tick.time >= (since or 0)]

    def compare(self, inside: Values, outside: Values) -> list[Trait]:
        return traits_of(inside, outside)

    def ingest(self, values: Sequence[bytes]) -> Accepted:
        """Add records to the stream. They are durable when this returns."""
        if not values:
            return Accepted([], {})
        frame = self._election.frame
        sizes, rejects, positions = list[int](), dict[int, str](), 0
        strays, clear = {} if frame else self._strays(values), self._publisher is None
        for processed in self._process(values, strays, frame, self._pipeline.screen):
            several = processed.decoded.several
            clear = clear and processed.decoded.needs_no_redaction()
            messages = len(set(processed.batch.parts[0].offsets))
            sizes += (len(several.get(at, ())) for at in range(messages))
            rejects.update((positions + at, why) for at, why in sorted(processed.rejects.items()))
            positions += len(processed.batch)
        # Nothing may fail once the records are written, or the client would send them again.
        suffixes = {name: offsets.suffix for name, offsets in read_offsets(self._store).items()}
        if self._publisher:
            places = list(self._publisher.publish(values))
        else:
            stored = (values, {}) if clear else storable(values, strays, self.settings, frame)
            places = [(PARTITION, offset) for offset in self._inbox.add(*stored)]
        ids = []
        for (partition, offset), size in zip(places, sizes, strict=True):
            name = f"{partition.id_prefix(suffixes.get(str(partition), ''))}{offset}"
            ids += [f"{name}:{number}" for number in range(size)] if size else [name]
        return Accepted(ids, rejects)

    def project(self, values: Sequence[bytes], with_features: bool = False) -> Projected:
        """Project records under the current frame, changing nothing. Ids count events."""
        frame, events, projected = self._frame(), Entries([], {}), Projected([], {})
        for some in single_events([Entries(list(values), {})], self.settings, frame):
            events.faults.update((len(events.values) + at, why) for at, why in some.faults.items())
            events.values.extend(some.values)
            _check_count(len(events.values))
        step = partial(self._pipeline.process, with_features=with_features)
        for processed in self._process(*events, frame, step):
            projected.points.extend(processed.points)
            ids = processed.batch.ids
            projected.rejects.update(
                (ids[at], why) for at, why in sorted(processed.rejects.items())
            )
        return projected

    def feature_space(self) -> dict[str, list[float]]:
        frame = self._frame()
        return feature_space(Projector(frame), self._sample_under(frame))

    def adopt(self, frame: Frame, reason: str) -> None:
        """Switch every replica to this frame. If the last one was pinned, so is this."""
        check_readable(frame, self.settings, "Fit one without it.")
        self.frames.publish(frame, reason, moved(self._election.frame, frame, self._sample()))

    def apply_axes(self, drawn_on: Frame, axes: Sequence[Axis]) -> None:
        """Give the current frame those of a user's HOV³ axes that differ from `drawn_on`'s.

        So neither a refit nor another user's change, made while they were drawn, is undone.
        """
        axes = with_axes(drawn_on, axes).axes

        def merged(frame: Frame) -> Frame:
            if drawn_on.features != frame.features:
                raise Conflict(
                    f"These axes are for frame {drawn_on.id}, but the current frame {frame.id} "
                    "has other fields. Draw them again on the current frame."
                )
            result = list(frame.axes)
            for at, (old, new, now) in enumerate(zip(drawn_on.axes, axes, frame.axes, strict=True)):
                if new == old:
                    continue
                if frame.axes_applied and now not in (old, new, frame.layout[at]):
                    raise Conflict(f"Someone else has just changed the axis {frame.features[at]}.")
                result[at] = new
            return with_axes(frame, result)

        self._edit_frame(merged, "axes applied")

    def restore_axes(self) -> None:
        """Give the current frame the axes that a fit gives it, in place of a user's."""
        self._edit_frame(lambda f: with_fitted_axes(f, self._sample_under(f)), "axes as fitted")

    def refit(self) -> None:
        """Have the leader fit a frame to the sample now, and switch every replica to it."""
        if (history := self.frames.history()).pinned:
            raise KrefError(f"Frame {history.current} is pinned. Unpin it before a refit.")
        if not read_status(self._store).sampled:
            raise Unavailable("There are no records to fit a frame to yet. Send some first.")
        REFITS.ask(self._store)

    def _edit_frame(self, edit: Callable[[Frame], Frame], reason: str) -> None:
        """Publish the edited frame, unless it is the same. If another came first, edit that."""
        while (new := edit(old := self._frame())).id != old.id:
            movement = moved(old, new, self._sample())
            if self.frames.publish(new, reason, movement, only_if=lambda h: h.current == old.id):
                return

    def _check_fixed_frame(self, seed: Frame | None) -> None:
        """Any other frame that uses an ignored field is refitted."""
        history = self.frames.history()
        if seed and not history.current:
            check_readable(seed, self.settings, "Give --frame one that was fitted without it.")
        with suppress(Damaged):
            if history.pinned and (frame := self.frames.current()):
                remedy = "It is pinned: start without that --ignore, unpin it, and start again."
                check_readable(frame, self.settings, remedy)

    def _frame(self) -> Frame:
        if frame := self.frames.current():
            return frame
        raise Unavailable(f"There is no frame yet. {self.status().detail}")

    def _sample(self) -> list[Record]:
        return Reservoir(read_sample(self._store)).records()

    def _sample_under(self, frame: Frame) -> Columns:
        return Columns.of(with_derived(self._sample(), frame), frame.kinds)

    def _strays(self, values: Sequence[bytes]) -> dict[int, str]:
        """In warm-up: the lines of text that the first frame will reject, by the stream so far."""
        lines = [at for at, value in enumerate(values) if is_line(value)]
        self._early.update(lines=len(lines), all=len(values))
        if are_records(self._early["lines"], self._early["all"]):
            return {}
        return dict.fromkeys(lines, STRAY)

    def _process(
        self,
        values: Sequence[bytes],
        faults: dict[int, str],
        frame: Frame | None,
        step: Callable[[Batch], Processed],
    ) -> Iterator[Processed]:
        """In slices, which bounds memory and lets small requests past a large one."""
        whole = PartitionBatch(None, range(1, len(values) + 1), values, faults=faults)
        ends, start, count = list(accumulate(map(len, values), initial=0)), 0, 0
        while start < len(values):
            end = min(start + _SLICE, bisect_right(ends, ends[start] + _SLICE_BYTES))
            with self._pipeline_turn:
                if frame:
                    self._pipeline.use(frame)
                processed = step(Batch([whole.between(start, end)], [""]))
            start, count = end, count + len(processed.batch)
            _check_count(count)
            yield processed

    def _stop(self) -> None:
        deadline = time.monotonic() + _WORKERS_STOP_SECONDS
        for worker in self._workers:
            worker.stop()
        for worker in self._workers:
            worker.join(deadline)
        self._election.stop(time.monotonic() + _LEADER_STOP_SECONDS)


def messages_in(body: bytes) -> list[bytes]:
    """A request's body as messages, or `ValueError` if none can be taken from it."""
    messages = split_body(body, MAX_RECORDS + 1)
    _check_count(len(messages))
    return messages


def _check_count(records: int) -> None:
    """Refuse a request of too many records."""
    if records > MAX_RECORDS:
        raise TooLarge(
            f"The body holds more than {MAX_RECORDS:,} records. Send them in several requests."
        )


def check_source(settings: Settings) -> None:
    """Half of a Kafka source is a mistake, not a wish for a service that takes HTTP only."""
    if settings.brokers and not settings.topic:
        raise SettingsError("--brokers needs a topic to read. Add --topic NAME.")
    if settings.topic and not settings.brokers:
        raise SettingsError("--topic needs brokers to read it from. Add --brokers HOST:PORT.")
    if settings.exactly_once and not settings.brokers:
        raise SettingsError(
            "--exactly-once is for Kafka's transactions. Add --brokers and --topic."
        )
