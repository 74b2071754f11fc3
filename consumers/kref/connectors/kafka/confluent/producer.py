"""Writing through confluent-kafka. Without receipts, no Python runs for each message."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from kref.connectors.kafka import options
from kref.connectors.kafka.client import Commit, Header, Receipt
from kref.connectors.kafka.confluent.config import Config
from kref.connectors.kafka.confluent.consumer import FENCED
from kref.connectors.kafka.errors import STARTING, fenced, held_by_quota, writing_to
from kref.connectors.kafka.timeouts import TimedCalls, drain
from kref.records.messages import Partition

# The next holder of the transactional id, or the brokers' timeout, ends such a transaction.
warnings.filterwarnings("ignore", "Producer abort_transaction failed during close")


class ConfluentProducer:
    def __init__(
        self,
        config: Config,
        size_limit: int,
        header: Header | None,
        receipts: bool,
        transactional_id: str | None,
    ) -> None:
        self._config = config
        self._receipts = receipts
        self._calls, self._sent = TimedCalls(), 0
        self._topics: set[str] = set()
        self._landed: dict[int, Receipt] = {}
        self._refusal: tuple[str, KafkaError] | None = None
        tuning = {
            "topic.metadata.refresh.interval.ms": options.PRODUCER["metadata.max.age.ms"],
            "partitioner": "murmur2_random",
            "message.max.bytes": size_limit,
            # The caller bounds what is in flight, so that no send fails half way.
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": not receipts,
            "on_delivery": partial(self._report, 0),
        }
        self._producer = config.open(
            Producer, {**options.producer(config.settings, transactional_id), **tuning}
        )
        self._produce: Callable[..., None] = self._producer.produce
        self._headers = [header] if header else []
        if transactional_id:
            self._transact(STARTING, self._producer.init_transactions, config.timeout)

    def send(
        self, topic: str, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        its_keys: Any = keys or repeat(None)
        self._topics.add(topic)
        # What has been delivered is freed now, so that these messages take its place in the cache.
        self._serve(partial(self._producer.poll, 0))
        try:
            if self._receipts:
                for value, key in zip(values, its_keys, strict=False):
                    report = partial(self._report, self._sent)
                    self._produce(topic, value, key, on_delivery=report, headers=self._headers)
                    self._sent += 1
            else:
                # Keywords are slow to parse, so the defaults before `headers` are spelt out: any
                # partition, and no callbacks.
                rest = map(repeat, (-1, None, None, time.time_ns() // 10**6, self._headers))
                deque(map(self._produce, repeat(topic), values, its_keys, *rest), maxlen=0)
        except KafkaException as error:
            if error.args[0].code() == KafkaError._FATAL:
                self.flush()  # It raises the fatal error itself, which names the cause.
            raise self._config.failure(f"write to {topic}", error.args[0]) from None
        except BufferError:
            raise self._config.failure(
                f"write to {topic}", KafkaError(KafkaError._QUEUE_FULL)
            ) from None

    def _report(self, index: int, error: KafkaError | None, message: Message) -> None:
        topic = message.topic() or ""
        if error:
            self._refusal = self._refusal or (f"write to {topic}", error)
        else:
            self._landed[index] = (
                Partition(topic, message.partition() or 0),
                message.offset() or 0,
            )

    def _serve(self, call: Callable[[], int]) -> int:
        """Make a call during which deliveries are reported, and raise if one has failed."""
        try:
            result = call()
        except (KafkaException, SystemError) as error:
            self._refusal = writing_to(self._topics), _cause_of(error)
        if self._refusal:
            raise self._config.failure(*self._refusal)
        return result

    def flush(self) -> list[Receipt]:
        if not self._serve(partial(drain, self._producer.flush, self._config.timeout)):
            quota = held_by_quota(self._config.settings, self.throttled_until())
            raise quota or self._config.failure(writing_to(self._topics))
        landed, self._landed, self._sent = self._landed, {}, 0
        self._config.last_error, self._topics = None, set()
        return [landed[index] for index in sorted(landed)]

    def begin(self) -> None:
        self._transact("begin a transaction", self._producer.begin_transaction)

    def add_offsets(self, commits: Mapping[Partition, Commit], membership: object) -> None:
        offsets = [TopicPartition(*partition, *commit) for partition, commit in commits.items()]
        add, timeout = self._producer.send_offsets_to_transaction, self._config.timeout
        self._transact("commit a transaction", add, offsets, membership, timeout)

    def commit(self) -> None:
        timeout = self._config.timeout
        self._transact("commit a transaction", self._producer.commit_transaction, timeout)

    def abort(self) -> None:
        self._transact(
            "abort a transaction", self._producer.abort_transaction, self._config.timeout
        )
        # What it has dropped is reported as undelivered.
        self._refusal = None

    def _transact(self, doing: str, call: Callable[..., None], *arguments: object) -> None:
        try:
            # librdkafka waits for ever, whatever its timeout, for a group's lost coordinator.
            self._calls.run(partial(call, *arguments), self._config.timeout + 1)
        except TimeoutError:
            raise self._config.failure(doing) from None
        except (KafkaException, SystemError) as error:
            cause = _cause_of(error)
            if cause.code() in FENCED:
                raise fenced(None) from None
            raise self._config.failure(doing, cause) from None

    def throttled_until(self) -> float:
        return self._config.throttled_until

    def close(self) -> None:
        def abandon() -> None:
            self._producer.purge()
            self._producer.close()

        self._calls.finish(abandon)


def _cause_of(error: KafkaException | SystemError) -> KafkaError:
    """A fatal error is raised in mid-call, and the delivery reports may then trip over it."""
    fatal = error.__cause__ if isinstance(error, SystemError) else error
    if not isinstance(fatal, KafkaException):
        raise error
    cause: KafkaError = fatal.args[0]
    return cause
