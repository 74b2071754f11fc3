"""What to tell the user when the brokers fail."""

import re
import time
from collections.abc import Iterable
from typing import Literal

from kref.records.messages import Disconnected, Fenced
from kref.schemas.errors import Unavailable
from kref.schemas.settings.kafka import KafkaSettings

_THROTTLE_NOTICE_SECONDS = 15
"""Brokers measure a rate over some ten seconds, so their delays come and go."""

STARTING = "start transactions"

_DENIED = r"authorization"
_LOGIN = r"authenticat|mechanism"
_OAUTH_REMEDY = (
    "Check that the brokers take OAUTHBEARER and trust --oauth-token-url, and whether they want an "
    "--oauth-scope or an --oauth-extension."
)
_REMEDIES = {
    r"transactional.?id.?authorization": (
        "For --exactly-once, this user needs Write on the transactional ids that start with the "
        "name of the consumer group."
    ),
    _DENIED: (
        "This user needs Read on the input topics and on the consumer group, and Create, Read and "
        "Write on the output topics."
    ),
    r"certificate required|bad certificate|unknown ca": (
        "The brokers want a client certificate that they trust: set --kafka-cert and --kafka-key."
    ),
    r"certificate verify": (
        "Point --kafka-ca at the authority that signed the brokers' certificates, and name the "
        "brokers as their certificates do."
    ),
    _LOGIN: "Check --sasl-username, --sasl-password and --sasl-mechanism.",
    r"transaction.?timeout": "Lower --kafka-option transaction.timeout.ms to what they allow.",
    r"producer.?fenced|producer.?epoch|old epoch|fenced by": (
        "A transaction has outlasted its time, and its records are read again. If this goes on, "
        "raise --kafka-option transaction.timeout.ms."
    ),
    r"resol|dns|refused": (
        "Check --brokers, that Kafka is running, and that this machine can reach the addresses in "
        "its advertised.listeners."
    ),
    r"too.?large": "Raise the topic's max.message.bytes.",
    r"replicas|no acknowledgement|leader": (
        "Check that the brokers are up, and that enough of the topic's replicas are in sync."
    ),
    r"invalid.?record|validate record|policy": (
        "Check the topic's settings on the brokers. If it is compacted, this user needs "
        "DescribeConfigs on it, so that kref gives every message a key."
    ),
    r"inconsistent.?group": "Another program uses this consumer group: choose another --group.",
    r"session.?timeout": "Set --kafka-option session.timeout.ms to a value that they allow.",
}


class Denied(Disconnected):
    """An ACL is missing."""


def unavailable(
    settings: KafkaSettings, doing: str, cause: str | None, *, answered: bool = False
) -> Disconnected:
    """`doing` completes "Cannot ...". `cause` is None for silence, and `answered` if a broker's."""
    awaited = "acknowledgement" if doing.startswith("write") else "answer"
    account = " ".join((cause or f"no {awaited} in {settings.broker_timeout:g} s").split())
    usual = (
        "The brokers' log may say more."
        if answered
        else f"Check --brokers, that Kafka is running, and that it expects {settings.protocol} "
        "there (--security-protocol)."
    )
    if doing == STARTING:
        usual = (
            "--exactly-once needs transactions, and so as many running brokers as their "
            "transaction.state.log.replication.factor, which is 3 by default. The last "
            "transaction ends only once enough of the outputs' replicas are in sync."
        )
    known = _REMEDIES | {_LOGIN: _OAUTH_REMEDY} if settings.oauth else _REMEDIES
    remedies = (remedy for sign, remedy in known.items() if re.search(sign, account, re.I))
    kind = Denied if re.search(_DENIED, account, re.I) else Disconnected
    return kind(
        f"Cannot {doing} on Kafka at {settings.brokers}: {account.rstrip('.')}. "
        + next(remedies, usual)
    )


def fenced(group: str | None) -> Fenced:
    who = f"Group {group}" if group else "The group"
    return Fenced(f"{who} has refused a commit, since it has moved on without this worker.")


def throttle_notice(
    settings: KafkaSettings, role: Literal["producer", "consumer"], until: float
) -> str | None:
    """What to say of a client that the brokers last delayed `until` this time, if anything."""
    if not until or time.monotonic() > until + _THROTTLE_NOTICE_SECONDS:
        return None
    return (
        f"Kafka at {settings.brokers} slows kref's {'writes' if role == 'producer' else 'reads'} "
        f"down to a quota. To go faster, raise {role}_byte_rate, or request_percentage, for this "
        "user or client id."
    )


def held_by_quota(settings: KafkaSettings, until: float) -> Unavailable | None:
    """Why a flush has waited in vain, if the brokers had said that they would take so long."""
    if until and time.monotonic() < until + settings.broker_timeout:
        return Unavailable(throttle_notice(settings, "producer", until))
    return None


def writing_to(topics: Iterable[str]) -> str:
    return f"write to {', '.join(sorted(set(topics)))}"
