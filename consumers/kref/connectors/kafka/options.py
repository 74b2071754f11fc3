"""Settings that both clients share, in Kafka's own dotted spelling."""

import ssl
from collections.abc import Mapping

from kref.connectors.oauth import Tokens, tokens_for
from kref.records.messages import Disconnected
from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings.kafka import KafkaSettings

COMMON = {"client.id": "kref", "reconnect.backoff.max.ms": 1000, "allow.auto.create.topics": False}

CONSUMER = {
    "enable.auto.commit": False,
    # A killed replica's partitions wait this long for a new owner.
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 2000,
    # Added partitions are noticed this soon.
    "metadata.max.age.ms": 5000,
    "fetch.max.bytes": 4 << 20,
}

PEEK_WAIT_MS = 10
"""A consumer that hops between offsets must first wait out its last fetch."""

PRODUCER = {"enable.idempotence": True, "metadata.max.age.ms": 30_000, "linger.ms": 5}

_REFUSED = {
    "offsets are committed only once their points are safe": (
        "enable.auto.commit",
        "auto.commit.enable",
        "enable.auto.offset.store",
    ),
    "a point counts as written only once all replicas have it": (
        "acks",
        "request.required.acks",
        "delivery.report.only.error",
    ),
    "kref reads only committed transactions": ("isolation.level",),
    "use --exactly-once": ("transactional.id",),
    "kref's workers share partitions in one way, whichever client they use": (
        "group.instance.id",
        "group.protocol",
        "partition.assignment.strategy",
        "enable.partition.eof",
    ),
    "both clients must pick the same partition for a key": ("partitioner",),
    "a misspelt topic would be created empty": ("allow.auto.create.topics",),
    "the largest message follows the topic's own max.message.bytes": (
        "message.max.bytes",
        "max.request.size",
    ),
    "use --start-from": ("auto.offset.reset",),
    "use --group": ("group.id",),
    "use --brokers": ("bootstrap.servers", "metadata.broker.list"),
    "use --security-protocol": ("security.protocol",),
}


def producer(settings: KafkaSettings, transactional_id: str | None) -> Mapping[str, object]:
    if transactional_id is None:
        return PRODUCER
    return PRODUCER | {
        "transactional.id": transactional_id,
        # A killed worker's transaction holds up its partitions, and their readers, for this long.
        "transaction.timeout.ms": round(max(10, 2 * settings.broker_timeout) * 1000),
        # A transaction's first request is refused until the brokers have finished the one before.
        "retry.backoff.ms": 10,
    }


def passed_through(settings: KafkaSettings) -> dict[str, str]:
    """The user's own client settings. Their values may be secrets, so no message shows them."""
    options = {
        name.strip().lower().replace("_", "."): value.get_secret_value()
        for name, value in settings.kafka_option.items()
    }
    for name in options:
        for reason, refused in _REFUSED.items():
            # librdkafka also takes some names with this prefix.
            if name in refused or name.removeprefix("topic.") in refused:
                raise SettingsError(f"--kafka-option cannot set {name}: {reason}.")
    if settings.exactly_once and options.get("enable.idempotence", "true").lower() != "true":
        raise SettingsError("--exactly-once needs enable.idempotence, which --kafka-option unsets.")
    if "SASL" in settings.protocol and not mechanism(settings, options):
        raise SettingsError(
            f"--security-protocol {settings.protocol} needs --sasl-username and its password, or "
            "--sasl-mechanism OAUTHBEARER and its client."
        )
    own_way = settings.oauth or any(name.startswith("sasl.oauthbearer.") for name in options)
    if mechanism(settings, options) == "OAUTHBEARER" and not own_way:
        raise SettingsError(
            "OAUTHBEARER needs a source of tokens. Use --sasl-mechanism OAUTHBEARER, with "
            "--oauth-token-url, --oauth-client-id and --oauth-client-secret."
        )
    return options


def mechanism(settings: KafkaSettings, options: Mapping[str, object]) -> str | None:
    """The SASL mechanism in force."""
    if named := options.get("sasl.mechanism") or options.get("sasl.mechanisms"):
        return str(named).upper()
    if settings.sasl_username or settings.oauth:
        return settings.sasl_mechanism
    return "GSSAPI" if any(name.startswith("sasl.kerberos.") for name in options) else None


def working_tokens(settings: KafkaSettings) -> Tokens:
    """The clients ask for tokens in the background, where a failure only looks like silence."""
    tokens = tokens_for(settings)
    try:
        tokens.get()
    except Unavailable as error:
        raise Disconnected(str(error)) from None
    return tokens


def check_certificates(settings: KafkaSettings) -> None:
    """Name a file that cannot be used, which neither client does clearly."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if settings.kafka_ca:
            context.load_verify_locations(settings.kafka_ca)
    except OSError as error:
        raise SettingsError(
            f"--kafka-ca expects a PEM file of certificates, but {settings.kafka_ca} "
            f"cannot be read as one: {error.strerror}."
        ) from None
    password = settings.kafka_key_password
    try:
        if settings.kafka_cert:
            # With no password at all, OpenSSL would wait for one at the terminal.
            secret = password.get_secret_value() if password else ""
            context.load_cert_chain(settings.kafka_cert, settings.kafka_key, secret)
    except OSError as error:
        raise SettingsError(
            f"{settings.kafka_cert} and its key cannot be loaded: {error.strerror}. --kafka-cert "
            "and --kafka-key expect a matching pair of PEM files, and an encrypted key needs "
            "--kafka-key-password."
        ) from None
