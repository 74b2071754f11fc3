"""Writing through kafka-python."""

import contextlib
import itertools
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import filterfalse, repeat
from operator import attrgetter
from typing import Any

from kafka import KafkaProducer, errors
from kafka.partitioner import murmur2

from kref.connectors.kafka import options
from kref.connectors.kafka.client import Commit, Header, Receipt
from kref.connectors.kafka.errors import STARTING, fenced, held_by_quota, writing_to
from kref.connectors.kafka.standard.admin import as_offsets
from kref.connectors.kafka.standard.config import Config
from kref.connectors.kafka.timeouts import TimedCalls, drain
from kref.records.messages import Disconnected, Partition

_BATCH_BYTES = 256 << 10
_LONGEST_CACHED_KEY = 256
_cached_murmur2 = lru_cache(maxsize=1 << 16)(murmur2)


class StandardProducer:
    def __init__(
        self,
        config: Config,
        size_limit: int,
        header: Header | None,
        receipts: bool,
        transactional_id: str | None,
    ) -> None:
        self._config = config
        self._headers = [header] if header else []
        self._receipts = receipts
        self._futures: list[tuple[str, list[Any]]] = []
        self._turns = itertools.count(random.randrange(1 << 16))
        tuning = {
            "max.request.size": size_limit,
            "batch.size": min(_BATCH_BYTES, size_limit),
            "max.block.ms": config.timeout_ms,
        }
        self._producer = config.open(
            KafkaProducer, {**options.producer(config.settings, transactional_id), **tuning}
        )
        if transactional_id:
            try:
                self._transact(STARTING, self._producer.init_transactions)
            except Disconnected:
                self.close()
                raise

    def send(
        self, topic: str, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        try:
            numbers = self._partition_numbers(keys, len(self._producer.partitions_for(topic)))
            arguments = (values, keys or repeat(None), repeat(self._headers), numbers)
            self._futures.append((topic, list(map(self._producer.send, repeat(topic), *arguments))))
        except (errors.KafkaError, ValueError) as error:
            # ValueError is how it says that the topic or partition has just gone.
            raise self._config.failure(f"write to {topic}", error) from None

    def _partition_numbers(self, keys: Sequence[bytes | None] | None, count: int) -> Iterable[int]:
        """The library's partitioner sorts all partitions anew for every message."""
        unkeyed = next(self._turns) % count
        if keys is None:
            return repeat(unkeyed)
        return [unkeyed if key is None else _hash(key) % count for key in keys]

    def flush(self) -> list[Receipt]:
        waiting = [future for _, futures in self._futures for future in futures]

        def wait(seconds: float) -> int:
            with contextlib.suppress(errors.KafkaTimeoutError):
                self._producer.flush(seconds)
            waiting[:] = filterfalse(attrgetter("is_done"), waiting)
            return len(waiting)

        drained = not waiting or drain(wait, self._config.timeout)
        # The library's flush() returns normally after a failed delivery.
        for topic, futures in self._futures:
            for refusal in filter(None, map(attrgetter("exception"), futures)):
                raise self._config.failure(f"write to {topic}", refusal)
        if not drained:
            quota = held_by_quota(self._config.settings, self.throttled_until())
            late = (
                topic for topic, futures in self._futures if not all(f.is_done for f in futures)
            )
            raise quota or self._config.failure(writing_to(late))
        sent, self._futures = self._futures, []
        if not self._receipts:
            return []
        return [
            (Partition(topic, future.value.partition), future.value.offset)
            for topic, futures in sent
            for future in futures
        ]

    def begin(self) -> None:
        manager = self._producer._transaction_manager
        # The library would take five locks for each message, to find that it knows its partition.
        add = partial(type(manager).maybe_add_partition_to_transaction, manager)
        manager.maybe_add_partition_to_transaction = cache(add)
        self._transact("begin a transaction", self._producer.begin_transaction)

    def add_offsets(self, commits: Mapping[Partition, Commit], membership: object) -> None:
        add = partial(self._producer.send_offsets_to_transaction, as_offsets(commits), membership)
        self._transact("commit a transaction", add)

    def commit(self) -> None:
        self._transact("commit a transaction", self._producer.commit_transaction)

    def abort(self) -> None:
        self._transact("abort a transaction", self._producer.abort_transaction)
        self._futures = []

    def _transact(self, doing: str, call: Callable[[], object]) -> None:
        try:
            TimedCalls().run(call, self._config.timeout)
        except errors.CommitFailedError:
            raise fenced(None) from None
        except (errors.KafkaError, TimeoutError) as error:
            raise self._config.failure(doing, error) from None

    def throttled_until(self) -> float:
        return self._config.throttled_until("ProduceResponse")

    def close(self) -> None:
        # Its close() flushes first, and stays open if that times out.
        self._producer._sender.force_close()
        self._futures = []
        TimedCalls().finish(lambda: self._producer.close(timeout=1))


def _hash(key: bytes) -> int:
    hashed: int = (_cached_murmur2 if len(key) <= _LONGEST_CACHED_KEY else murmur2)(key)
    return hashed & 0x7FFFFFFF
