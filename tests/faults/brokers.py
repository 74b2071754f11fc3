"""Three brokers as an operator runs them, with a network of their own to the replicas."""

import contextlib
import time

from confluent_kafka import ElectionType, KafkaException
from confluent_kafka.admin import AclBinding, AclBindingFilter

from tests.faults.lossy import LossyProxy
from tests.support.kafka import AUTHORIZER, PASSWORD, PLAIN_LOGIN, PORTS, USER, Cluster
from tests.support.servers import free_port, wait_for
from tests.support.topics import PATIENCE, admin_of, set_quota

DURABLE = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "replica.lag.time.max.ms": 10_000,
    "authorizer.class.name": AUTHORIZER,
    "allow.everyone.if.no.acl.found": "true",
    # A quota then bites, and lets go, within seconds.
    "quota.window.num": 2,
    "super.users": "User:ANONYMOUS",
}
LOGIN = ["--security-protocol", "SASL_PLAINTEXT", "--sasl-mechanism", "PLAIN"]
LOGIN += ["--sasl-username", USER, "--sasl-password", PASSWORD]


class Brokers(Cluster):
    """`address` always reaches them. `proxied` takes `LOGIN`, and goes through the `proxies`."""

    def __init__(self, folder):
        super().__init__(folder, 3, config=DURABLE)
        sasl = {"sasl.enabled.mechanisms": "PLAIN", "plain.sasl.jaas.config": PLAIN_LOGIN}
        for broker in self.brokers:
            # To tell afterwards why the group stood still.
            logs = ["showDateTime=true", "dateTimeFormat=HH:mm:ss.SSS"]
            logs.append("log.org.apache.kafka.coordinator.group=info")
            broker.java_options += [f"-Dorg.slf4j.simpleLogger.{each}" for each in logs]
            broker.listen("PROXIED0", "SASL_PLAINTEXT", sasl, advertised=free_port(PORTS))
        self.proxies = [broker.proxy(kind=LossyProxy) for broker in self.brokers]
        self.proxied = ",".join(proxy.address for proxy in self.proxies)

    def __exit__(self, *_):
        for proxy in self.proxies:
            proxy.close()
        self.kill()

    def leaders(self, topic):
        return [self.brokers[partition.leader - 1] for partition in self._partitions(topic)]

    def coordinator(self, group):
        admin = admin_of(self.address)
        described = admin.describe_consumer_groups([group])[group].result(PATIENCE)
        return self.brokers[described.coordinator.id - 1]

    def heal(self):
        """Start those that are down, let them catch up, and give them back their partitions."""
        self.start()
        wait_for(self._is_whole, what="every partition to be back with its first leader")

    def _is_whole(self):
        time.sleep(1)
        with contextlib.suppress(KafkaException):
            partitions = self._partitions()
            if all(len(partition.isrs) == 3 for partition in partitions):
                admin = admin_of(self.address)
                admin.elect_leaders(ElectionType.PREFERRED, None).result(PATIENCE)
                return all(partition.leader == partition.replicas[0] for partition in partitions)
        return False

    def _partitions(self, topic=None):
        topics = admin_of(self.address).list_topics(timeout=PATIENCE).topics
        return [
            p for t in topics.values() if topic in (None, t.topic) for p in t.partitions.values()
        ]

    @contextlib.contextmanager
    def quota(self, kind, rate):
        set_quota(self.address, "kref", kind, rate)
        yield
        set_quota(self.address, "kref", kind, None)

    @contextlib.contextmanager
    def denying_writes(self, prefix):
        admin, scope = admin_of(self.address), ("topic", prefix, "prefixed", f"User:{USER}", "*")
        rules = [(*scope, "all", "allow"), (*scope, "write", "deny")]
        for rule in rules:
            _done(admin.create_acls([AclBinding(*rule)]))
        yield
        _done(admin.delete_acls([AclBindingFilter(*rules[1])]))


def _done(answers):
    for answer in answers.values():
        answer.result(PATIENCE)
