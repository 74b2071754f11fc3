"""Apache Kafka on loopback: one broker, a cluster, or a broker with every kind of security."""

import base64
import os
import subprocess
import uuid

from confluent_kafka import KafkaException

from tests.support.acls import add_user
from tests.support.certificates import Certificates
from tests.support.oauth import AUDIENCE, Issuer
from tests.support.proxy import Proxy
from tests.support.servers import LOOPBACK, Server, free_port, jars, java
from tests.support.topics import admin_of

USER, PASSWORD = "ann", "c0rrect=horse,battery"
PLAIN_LOGIN = (
    f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
)
AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
PORTS = range(10_000, 15_000)
"""Apart from other servers' ports, since these are chosen long before they are bound."""

SMALL_AND_QUICK = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 300,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 1 << 20,
    # Tests date their records as they like.
    "log.retention.ms": -1,
    "log.message.timestamp.after.max.ms": 2**63 - 1,
    # A broker that was killed may register again only once its session has ended.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 5000,
    "initial.broker.registration.timeout.ms": 300_000,
}


class Broker(Server):
    """One node, alone unless it is in a `Cluster`. Its `data` folder survives a stop or a kill.

    `config` has more broker settings, read at each start. `proxied` is how many more listeners
    advertise the address of a `proxy`. Unless `quick`, the JVM is tuned for a long run.
    """

    def __init__(self, folder, *, config=None, proxied=0, quick=True, node=1):
        super().__init__(folder)
        self.config, self.quick, self.node = dict(config or {}), quick, node
        self.data = self.folder / "data"
        self.cluster_id = base64.b64encode(uuid.uuid4().bytes, b"AB").decode().rstrip("=")
        self.java_options = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self.listeners = {}
        """By name: its protocol, its port and the port that it advertises."""
        self.address = self.listen("PLAINTEXT", "PLAINTEXT")
        self.port = self.listeners["PLAINTEXT"][1]
        self.voters = {node: free_port(PORTS)}
        for number in range(proxied):
            self.listen(f"PROXIED{number}", "PLAINTEXT", advertised=free_port(PORTS))

    def listen(self, name, protocol, config=None, advertised=None):
        """Add a listener with settings of its own, and return its address."""
        port = free_port(PORTS)
        self.listeners[name] = protocol, port, advertised or port
        self.config |= {f"listener.name.{name.lower()}.{k}": v for k, v in (config or {}).items()}
        return f"{LOOPBACK}:{port}"

    def proxy(self, number=0, kind=Proxy):
        _, port, advertised = self.listeners[f"PROXIED{number}"]
        return kind(port, advertised)

    def _settings(self):
        bound = {name: port for name, (_, port, _) in self.listeners.items()}
        if votes := self.node in self.voters:
            bound["CONTROLLER"] = self.voters[self.node]
        advertised = {name: port for name, (_, _, port) in self.listeners.items()}
        protocols = [f"{name}:{protocol}" for name, (protocol, _, _) in self.listeners.items()]
        return {
            "node.id": self.node,
            "process.roles": "broker,controller" if votes else "broker",
            "controller.quorum.voters": _listed("{}@{}:{}", self.voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": _listed("{}://{}:{}", bound),
            "advertised.listeners": _listed("{}://{}:{}", advertised),
            "listener.security.protocol.map": ",".join([*protocols, "CONTROLLER:PLAINTEXT"]),
            "log.dirs": self.data,
            **_replicated(1),
            **SMALL_AND_QUICK,
            **self.config,
        }

    def command(self):
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{k}={v}\n" for k, v in self._settings().items()))
        options = [*self.java_options, "-cp", os.pathsep.join(map(str, jars("kafka")))]
        if not self.data.exists():
            tool = ["kafka.tools.StorageTool", "format", "-t", self.cluster_id, "-c", settings]
            done = subprocess.run(java(*options, *tool), capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        return java(*options, "kafka.Kafka", settings, quick=self.quick)

    def answers(self):
        try:
            return (
                super().answers()
                and self.node in admin_of(self.address).list_topics(timeout=5).brokers
            )
        except KafkaException:
            return False


class Cluster:
    """`size` brokers, in `brokers`, at `address`. Each is a `Broker` to stop, kill and start.

    Any one of three or more may be lost. Of two, the first is the only controller.
    """

    def __init__(self, folder, size=1, *, config=None, **options):
        config = _replicated(min(size, 3)) | (config or {})
        self.brokers = [
            Broker(folder / f"broker-{node}", config=config, node=node, **options)
            for node in range(1, size + 1)
        ]
        controllers = self.brokers[: 3 if size >= 3 else 1]
        voters = {broker.node: broker.voters[broker.node] for broker in controllers}
        for broker in self.brokers:
            broker.voters, broker.cluster_id = voters, self.brokers[0].cluster_id
        self.address = ",".join(broker.address for broker in self.brokers)

    def start(self):
        """Those that are not running, together, since none is up until most controllers are."""
        stopped = [broker for broker in self.brokers if broker.process is None]
        for broker in stopped:
            broker.launch()
        for broker in stopped:
            broker.wait_until_up()

    def kill(self):
        for broker in self.brokers:
            broker.kill()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


class SecuredBroker(Broker):
    """A broker with ACLs, and with these addresses beside its plain one:

    tls, mutual_tls      with `certificates`
    sasl_tls, sasl_plain PLAIN, SCRAM and OAUTHBEARER, over TLS and in the clear. A connection
                         ends with its token, unless the client has authenticated again.
    misnamed             TLS, with `other_certificates`, which name another host
    misadvertised        plain, but it sends clients on to a port where nothing listens

    Plain connections, the client certificate and `USER` may do anything. For a user who may not,
    see `tests.support.acls`.
    """

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.certificates = Certificates(self.folder / "certificates")
        self.other_certificates = Certificates(self.folder / "other", host="127.0.0.2")
        self.issuer = Issuer(self.folder)
        jwks, security = self.issuer.jwks.as_uri(), "org.apache.kafka.common.security"
        self.java_options.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}")
        self.config |= {
            "authorizer.class.name": AUTHORIZER,
            "super.users": f"User:ANONYMOUS;User:CN=client;User:{USER}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.certificates.keystore(),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.authority,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": jwks,
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            "sasl.oauthbearer.expected.issuer": "tests",
            "sasl.oauthbearer.clock.skew.seconds": 0,
        }
        scram = f"{security}.scram.ScramLoginModule required;"
        sasl = {
            "plain.sasl.jaas.config": PLAIN_LOGIN,
            "scram-sha-256.sasl.jaas.config": scram,
            "scram-sha-512.sasl.jaas.config": scram,
            "oauthbearer.sasl.jaas.config": (
                f"{security}.oauthbearer.OAuthBearerLoginModule required;"
            ),
            "oauthbearer.sasl.server.callback.handler.class": (
                f"{security}.oauthbearer.OAuthBearerValidatorCallbackHandler"
            ),
            "oauthbearer.connections.max.reauth.ms": 3_600_000,
        }
        elsewhere = {"ssl.keystore.location": self.other_certificates.keystore()}
        self.tls = self.listen("TLS", "SSL")
        self.mutual_tls = self.listen("MUTUAL", "SSL", {"ssl.client.auth": "required"})
        self.sasl_tls = self.listen("SASL_SSL", "SASL_SSL", sasl)
        self.sasl_plain = self.listen("SASL_PLAINTEXT", "SASL_PLAINTEXT", sasl)
        self.misnamed = self.listen("MISNAMED", "SSL", elsewhere)
        self.misadvertised = self.listen("MISADVERTISED", "PLAINTEXT", advertised=free_port(PORTS))

    def start(self):
        super().start()
        add_user(self.address, USER, PASSWORD)
        return self


def _listed(form, ports):
    return ",".join(form.format(name, LOOPBACK, port) for name, port in ports.items())


def _replicated(copies):
    return {
        "offsets.topic.replication.factor": copies,
        "transaction.state.log.replication.factor": copies,
    }
