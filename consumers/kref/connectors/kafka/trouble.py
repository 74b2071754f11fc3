"""What to tell the user when the brokers fail."""

import re

from kref.schemas.errors import Unavailable
from kref.schemas.settings.kafka import KafkaSettings

_REMEDIES = {
    r"authorization": (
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
    r"authenticat|mechanism": "Check --sasl-username, --sasl-password and --sasl-mechanism.",
    r"resol|dns|refused": (
        "Check --brokers, that Kafka is running, and that this machine can reach the addresses in "
        "its advertised.listeners."
    ),
    r"too.?large": "Raise the topic's max.message.bytes.",
    r"replicas|no acknowledgement": (
        "Check that the brokers are up, and that enough of the topic's replicas are in sync."
    ),
    r"invalid.?record|validate record|policy": "Check the topic's settings on the brokers.",
    r"inconsistent.?group": "Another program uses this consumer group: choose another --group.",
    r"session.?timeout": "Set --kafka-option session.timeout.ms to a value that they allow.",
}


def unavailable(
    settings: KafkaSettings, doing: str, cause: str | None, *, answered: bool = False
) -> Unavailable:
    """`doing` completes "Cannot ...". `cause` is None for silence, and `answered` if a broker's."""
    awaited = "acknowledgement" if doing == "write" else "answer"
    account = " ".join((cause or f"no {awaited} in {settings.broker_timeout:g} s").split())
    usual = (
        "The brokers' log may say more."
        if answered
        else f"Check --brokers, that Kafka is running, and that it expects {settings.protocol} "
        "there (--security-protocol)."
    )
    remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, account, re.I))
    return Unavailable(
        f"Cannot {doing} on Kafka at {settings.brokers}: {account.rstrip('.')}. "
        + next(remedies, usual)
    )
