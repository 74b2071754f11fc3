"""Users of a `SecuredBroker`, and what they may do. Each call returns once the broker obeys it."""

import uuid

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.support.servers import wait_for
from tests.support.topics import PATIENCE, admin_of, create_topic


def add_user(brokers, name, password):
    admin = admin_of(brokers)
    for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
        how = ScramCredentialInfo(mechanism, 4096)
        change = UserScramCredentialUpsertion(name, how, password.encode())
        admin.alter_user_scram_credentials([change])[name].result(PATIENCE)
    # A broker applies changes in order, and this is one that it shows.
    create_topic(brokers)


class User:
    """A new SCRAM user, who may do nothing yet. `settings` are kref's, to connect as this user."""

    def __init__(self, kafka):
        self.name, password = f"u-{uuid.uuid4().hex[:10]}", uuid.uuid4().hex
        add_user(kafka.address, self.name, password)
        self._admin = admin_of(kafka.address)
        self.settings = {
            "brokers": kafka.sasl_plain,
            "security_protocol": "SASL_PLAINTEXT",
            "sasl_mechanism": "SCRAM-SHA-256",
            "sasl_username": self.name,
            "sasl_password": password,
        }

    def allow(self, operations, resource, name):
        """Such as `allow("read write", "topic", "orders.*")`. A last `*` makes a prefix."""
        for operation in operations.split():
            self._change(operation, resource, name, wanted=True)

    def revoke(self, operations, resource, name):
        for operation in operations.split():
            self._change(operation, resource, name, wanted=False)

    def _change(self, operation, resource, name, wanted):
        pattern = "prefixed" if name.endswith("*") else "literal"
        rule = resource, name.rstrip("*"), pattern, f"User:{self.name}", "*", operation, "allow"
        admin, same = self._admin, AclBindingFilter(*rule)
        asked = admin.create_acls([AclBinding(*rule)]) if wanted else admin.delete_acls([same])
        for answer in asked.values():
            answer.result(PATIENCE)
        wait_for(lambda: bool(admin.describe_acls(same).result(PATIENCE)) == wanted)
