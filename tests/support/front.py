"""A front for noida-db that adds what a Kafka broker has and it lacks, and faults on demand.

It adds TLS, SASL, topic ids, fetches that wait and the expiry of silent group members. Clients are
told the front's address as the broker's, so all their traffic passes through it.
"""

import contextlib
import socket
import ssl
import struct
import threading
import time
import uuid

from kafka.protocol.admin import DeleteTopicsRequest
from kafka.protocol.consumer import (
    FetchRequest,
    FetchResponse,
    HeartbeatRequest,
    JoinGroupRequest,
    JoinGroupResponse,
    LeaveGroupRequest,
    SyncGroupRequest,
)
from kafka.protocol.metadata import (
    ApiVersionsRequest,
    FindCoordinatorRequest,
    MetadataRequest,
    MetadataResponse,
)
from kafka.protocol.producer import ProduceRequest, ProduceResponse

from tests.support.sasl import SaslSession
from tests.support.servers import LOOPBACK, free_port
from tests.support.wire import Request, read_frame, write_frame


class Front:
    """`tls` is a `Certificates`; `users` maps SASL user names to passwords.

    `session` is the seconds of silence after which a member expires, if not its own choice.
    Set `refusal` to a Kafka error code to refuse every write with it, and `frozen` to answer
    nothing while connections stay open.
    """

    def __init__(
        self, broker_port, *, tls=None, mutual=False, users=None, topic_ids=False, session=None
    ):
        self._session = session
        self.broker_port, self.port = broker_port, free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.advertised = self.port
        self.users = users
        self.refusal = None
        self.refused = 0
        self.frozen = False
        self.join_delay = 0
        self.expired = 0
        self._topic_ids = {} if topic_ids else None
        self._tls = tls and _server_context(tls, mutual)
        self._sessions = {}
        """By (group, member): its timeout in seconds, and when it was last heard."""
        self._connections = set()
        self._closed = threading.Event()
        self.start()
        threading.Thread(target=self._expire_members, daemon=True).start()

    def start(self):
        self._listener = socket.create_server((LOOPBACK, self.port))
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def stop(self):
        """Drop every connection and refuse new ones, as a broker that is down does."""
        for connection in [self._listener, *self._connections]:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self._listener.close()

    def close(self):
        self._closed.set()
        self.stop()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            client = self._tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
        self._connections.add(client)
        sasl = self.users and SaslSession(self.users)
        with contextlib.suppress(OSError), client, self._dial() as broker:
            if self._tls:
                _shake_hands(client)
            while True:
                request = Request(read_frame(client))
                while self.frozen and not self._closed.wait(0.05):
                    pass
                answer = (sasl and sasl.answer(request)) or self._answer(request, broker)
                write_frame(client, answer)
        self._connections.discard(client)

    def _dial(self):
        broker = socket.create_connection((LOOPBACK, self.broker_port))
        broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return broker

    def _answer(self, request, broker):
        if request.is_a(ProduceRequest) and (code := self.refusal):
            self.refused += 1
            return _refuse(request, code)
        if request.is_a(JoinGroupRequest, SyncGroupRequest, HeartbeatRequest):
            return self._answer_member(request, broker)
        if request.is_a(FetchRequest):
            return _long_poll(request, broker)
        answer = _exchange(broker, request.frame)
        if request.is_a(MetadataRequest, FindCoordinatorRequest):
            host = LOOPBACK.encode()
            theirs, ours = (
                host + struct.pack(">i", p) for p in (self.broker_port, self.advertised)
            )
            answer = answer.replace(theirs, ours)
        if self._topic_ids is not None:
            if request.is_a(DeleteTopicsRequest):
                body = request.body(DeleteTopicsRequest)
                for name in body.topic_names or [topic.name for topic in body.topics]:
                    self._topic_ids.pop(name, None)
            if request.is_a(ApiVersionsRequest):
                # From version 13 a fetch names topics by id, and the broker does not know ours.
                up_to_13, up_to_12 = (struct.pack(">hhh", 1, 0, version) for version in (13, 12))
                return answer.replace(up_to_13, up_to_12, 1)
            if request.is_a(MetadataRequest) and request.version >= 10:
                return self._add_topic_ids(request, answer)
        return answer

    def give_topic_ids(self):
        """As brokers do once they are upgraded."""
        self._topic_ids = {}

    def _add_topic_ids(self, request, answer):
        metadata = request.decode(MetadataResponse, answer)
        for topic in metadata.topics:
            if not topic.error_code:
                topic.topic_id = self._topic_ids.setdefault(topic.name, uuid.uuid4())
        return request.encode(metadata)

    def _answer_member(self, request, broker):
        body = request.body(JoinGroupRequest, SyncGroupRequest, HeartbeatRequest)
        member = body.group_id, body.member_id
        # As on Kafka, a member cannot expire while it waits for an answer.
        timeout, _ = self._sessions.pop(member, (None, None))
        try:
            if request.is_a(HeartbeatRequest):
                return _exchange(broker, request.frame)
            answer = self._insist(request)
            time.sleep(self.join_delay)
            if request.is_a(JoinGroupRequest):
                member = body.group_id, request.decode(JoinGroupResponse, answer).member_id
                timeout = self._session or body.session_timeout_ms / 1000
            return answer
        finally:
            if timeout and member[1]:
                self._sessions[member] = timeout, time.monotonic()

    def _insist(self, request):
        """noida-db never answers a join if one rebalance ends and the next begins at once."""
        while not self._closed.is_set():
            with contextlib.suppress(TimeoutError), self._dial() as broker:
                broker.settimeout(2)
                return _exchange(broker, request.frame)
        raise ConnectionResetError

    def _expire_members(self):
        while not self._closed.wait(0.1):
            for (group, member), (timeout, heard) in list(self._sessions.items()):
                if time.monotonic() - heard > timeout:
                    leave = LeaveGroupRequest[0](group_id=group, member_id=member)
                    leave.with_header()
                    with contextlib.suppress(OSError), self._dial() as broker:
                        _exchange(broker, leave.encode(header=True))
                        self._sessions.pop((group, member), None)
                        self.expired += 1


def _exchange(broker, frame):
    write_frame(broker, frame)
    return read_frame(broker)


def _long_poll(request, broker):
    """noida-db answers an empty fetch at once, and clients would ask again without pause."""
    empty = answer = _exchange(broker, request.frame)
    if len(answer) > 4096:
        return answer
    topics = request.decode(FetchResponse, answer).responses
    if any(p.records or p.error_code for topic in topics for p in topic.partitions):
        return answer
    deadline = time.monotonic() + request.body(FetchRequest).max_wait_ms / 1000
    while answer == empty and time.monotonic() < deadline:
        time.sleep(0.01)
        answer = _exchange(broker, request.frame)
    return answer


def _server_context(certificates, mutual):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.server, certificates.server_key)
    if mutual:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(certificates.authority)
    return context


def _shake_hands(client):
    try:
        client.do_handshake()
    except ssl.SSLError:
        # Closing on unread bytes would reset the connection before the client has read the alert.
        time.sleep(0.2)
        raise


def _refuse(request, code):
    of_topic = ProduceResponse.TopicProduceResponse
    refusals = [
        of_topic(
            name=topic.name,
            partition_responses=[
                of_topic.PartitionProduceResponse(index=p.index, error_code=code, base_offset=-1)
                for p in topic.partition_data
            ],
        )
        for topic in request.body(ProduceRequest).topic_data
    ]
    return request.encode(ProduceResponse(responses=refusals))
