"""What `--exactly-once` promises a `read_committed` reader, with either client."""

import json
import struct
import threading
import uuid
from contextlib import closing as closed

import pytest
from confluent_kafka import Producer, TopicPartition

from kref.connectors.kafka import check_topics, check_transactions, open_sink, open_source
from kref.connectors.kafka.client import Undecided
from kref.connectors.kafka.source import KafkaSource
from kref.pipeline.fitting import fit_records
from kref.records.messages import Disconnected, Fenced, Partition
from kref.schemas.errors import KrefError, Unavailable
from kref.schemas.settings import Settings
from kref.state.journal import Journal
from tests.support.acls import User
from tests.support.commands import run
from tests.support.polling import Member, numbered, poll_until, read, values_of
from tests.support.servers import wait_for
from tests.support.topics import Reader, admin_of, members, produce
from tests.support.traffic import encoded, records
from tests.support.worker import counted

END_TRANSACTION = struct.pack(">h", 26)


@pytest.fixture
def brokers(kafka):
    return kafka.address


@pytest.fixture
def name(topic):
    return topic()


@pytest.fixture
def connect(closing):
    """`connect(settings)` gives a member, and the sink whose transactions it commits."""

    def connect(settings):
        sink = closing(open_sink(settings, store_id="own", transactional_id=settings.prefix))
        source = open_source(settings, group=settings.prefix, transaction=sink.transaction)
        return Member(closing(source)), sink

    return connect


def visible(brokers, topic):
    """All that a `read_committed` reader gets, once no transaction is open."""
    end = uuid.uuid4().bytes
    producer = Producer({"bootstrap.servers": brokers})
    producer.produce(topic, end, b"end", 0, headers={"kref-store": b"own"})
    producer.flush(60)
    with Reader(brokers, topic) as reader:
        messages = reader.until(lambda messages: end in (m.value() for m in messages))
    return [message.value() for message in messages if message.key() != b"end"]


def ids(brokers, topic):
    return [json.loads(value)["id"] for value in visible(brokers, topic)]


def fail_once(monkeypatch, owner, method, error, when):
    original, failed = getattr(owner, method), threading.Event()

    def failing(*arguments):
        if not failed.is_set() and when(*arguments):
            failed.set()
            raise error
        return original(*arguments)

    monkeypatch.setattr(owner, method, failing)
    return failed


def transacting(source, _):
    return source._transaction.is_open


def test_what_was_sent_before_a_failed_commit_is_seen_and_counted_once(
    brokers, name, configure, worker, monkeypatch
):
    calibrated = fit_records(records(1000), Settings())
    monkeypatch.setattr("tests.support.worker.frame", lambda: calibrated)
    failed = fail_once(monkeypatch, KafkaSource, "commit", Fenced("Too late."), transacting)
    sent = produce(brokers, name, encoded([b"{", {"ms": 1e9, "kb": 4, "zone": "a"}, *records(30)]))

    with closed(worker(configure(name, exactly_once=True))) as running:
        running.placed()

    assert failed.is_set() and counted(running.store) == 31
    assert ids(brokers, f"{name}.points") == sent[1:]
    assert ids(brokers, f"{name}.anomalies").count(sent[1]) == 1
    assert ids(brokers, f"{name}.rejects") == sent[:1]


def test_a_commit_whose_reply_is_lost_is_not_made_again(
    brokers, name, proxy, configure, worker, caplog
):
    doomed = set()

    def passes(data, client, is_reply):
        if not is_reply and data[4:6] == END_TRANSACTION and "commit a trans" not in caplog.text:
            doomed.add(client)
        return not (is_reply and client in doomed)

    proxy.passes = passes
    sent = produce(brokers, name, encoded(records(10)))
    settings = configure(name, exactly_once=True, brokers=proxy.address, broker_timeout=2)

    with closed(worker(settings)) as running:
        wait_for(lambda: "Cannot commit a transaction" in caplog.text)
        sent += produce(brokers, name, encoded(records(10)))
        running.sent(20)

    assert ids(brokers, f"{name}.points") == sent


@pytest.mark.parametrize("polls_first", [False, True])
def test_a_frozen_member_commits_nothing(brokers, name, proxy, configure, connect, polls_first):
    produce(brokers, name, numbered(3))
    options = {"session.timeout.ms": "1500"}
    reader, sink = connect(configure(name, brokers=proxy.address, kafka_option=options))
    read(reader, 3)
    sink.send("points", [b"stale"], None)
    sink.flush()
    proxy.frozen = True
    wait_for(lambda: not members(brokers, name))
    proxy.frozen = False

    if not polls_first:
        with pytest.raises(Fenced):
            reader.commit({Partition(name, 0): 3})
        reader.close()
        reader, sink = connect(configure(name))

    assert values_of(read(reader, 3)) == numbered(3)
    sink.send("points", [b"fresh"], None)
    sink.flush()
    reader.commit({Partition(name, 0): 3})
    assert visible(brokers, f"{name}.points") == [b"fresh"]


def test_a_new_owner_waits_for_the_outcome_of_an_open_transaction(
    brokers, name, configure, connect
):
    produce(brokers, name, numbered(3))
    old, _ = connect(configure(name, kafka_client="confluent-kafka"))
    read(old, 3)
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": f"{name}-old"})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.send_offsets_to_transaction([TopicPartition(name, 0, 2)], old._membership, 60)
    old.close()
    new, _ = connect(configure(name))

    with pytest.raises(Undecided, match="left a transaction open"):
        poll_until(new, lambda _: False)
    producer.commit_transaction(60)
    wait_for(lambda: not _raises(Undecided, lambda: new.poll(0)))

    assert values_of(read(new, 1)) == [b"2"]


def _raises(error, call):
    try:
        call()
    except error:
        return True
    return False


def test_a_transaction_that_times_out_while_the_store_is_down_is_made_again(
    brokers, name, configure, worker, monkeypatch, caplog
):
    append, over = Journal.append, threading.Event()

    def unless_down(self, entry, *more, **named):
        if entry.summary.totals.projected and not over.is_set():
            raise Unavailable("The store is down.")
        return append(self, entry, *more, **named)

    monkeypatch.setattr(Journal, "append", unless_down)
    sent = produce(brokers, name, encoded(records(10)))
    options = {"transaction.timeout.ms": "2500"}

    with closed(worker(configure(name, exactly_once=True, kafka_option=options))) as running:
        running.until(lambda report: report.waiting_for == "The store is down.")
        assert visible(brokers, f"{name}.points") == []
        over.set()
        wait_for(lambda: "raise --kafka-option transaction.timeout.ms" in caplog.text, 30)
        running.until(lambda report: report.projected >= 20)

    assert ids(brokers, f"{name}.points") == sent
    assert counted(running.store) == 10


@pytest.mark.parametrize("delivered", [True, False])
def test_after_the_groups_offsets_expire_it_resumes_from_what_was_delivered(
    brokers, name, configure, worker, monkeypatch, delivered
):
    sent = produce(brokers, name, encoded(records(10)))
    with monkeypatch.context() as patch:
        if not delivered:
            commit = KafkaSource.commit

            def never(source, offsets):
                if transacting(source, offsets):
                    source._transaction.abort()
                    raise Disconnected("The brokers have gone.")
                commit(source, offsets)

            patch.setattr(KafkaSource, "commit", never)
        with closed(worker(configure(name, exactly_once=True))) as first:
            first.sent(10)
    admin = admin_of(brokers)
    admin.delete_consumer_groups([first.group])[first.group].result(60)
    sent += produce(brokers, name, encoded(records(5)))

    with closed(worker(configure(name, exactly_once=True))) as second:
        second.placed()

    assert ids(brokers, f"{name}.points") == sent
    assert counted(second.store) == 15


def test_outputs_keep_their_owner_through_open_and_aborted_transactions(
    brokers, name, configure, connect, closing
):
    produce(brokers, name, numbered(1))
    settings = configure(name)
    reader, sink = connect(settings)
    read(reader, 1)
    sink.send("points", [b"first"], None)
    with pytest.raises(KrefError, match="store 'own'"):
        check_topics(settings, store_id="other")
    reader.commit({Partition(name, 0): 1})

    usurper = configure(name, take_over=True)
    other = closing(open_sink(usurper, store_id="other", transactional_id=f"{name}-other"))
    other.send("points", numbered(300), None)
    other.flush()
    other.transaction.abort()

    check_topics(settings, store_id="own")
    with pytest.raises(KrefError, match="store 'own'"):
        check_topics(settings, store_id="other")


def test_the_right_to_transactions_is_named_until_the_service_can_run(
    kafka, name, client, configure, worker, tmp_path
):
    user = User(kafka)
    produce(kafka.address, name, encoded(records(20)))
    user.allow("create read write", "topic", f"{name}*")
    user.allow("read", "group", f"kref.{name}.*")
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in user.settings.items()]
    flags += ["--topic", name, "--state-dir", tmp_path, "--kafka-client", client, "--exactly-once"]
    settings = configure(name, exactly_once=True, **user.settings)

    assert "needs Write on the transactional ids" in run("check", *flags).stdout
    with pytest.raises(KrefError, match="needs Write on the transactional ids"):
        worker(settings)

    user.allow("write", "transactional_id", f"kref.{name}.*")
    assert "FAIL" not in run("check", *flags).stdout
    assert worker(settings).placed().projected == 20


@pytest.mark.parametrize(
    ("option", "refusal"),
    [
        ({"enable.idempotence": "false"}, "needs enable.idempotence"),
        ({"transaction.timeout.ms": "3600000"}, "to what they allow"),
    ],
)
def test_options_that_cannot_work_are_refused(name, configure, option, refusal):
    with pytest.raises(KrefError, match=refusal):
        check_transactions(configure(name, exactly_once=True, kafka_option=option), name)
