"""How Kafka is reached."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, SecretStr, field_validator, model_validator

from kref.schemas.settings.group import Group

OUTLETS = ("points", "anomalies", "rejects")
LONGEST_TOPIC = 249

SecurityProtocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]


class KafkaSettings(Group):
    """Brokers, topics and security."""

    brokers: str | None = None
    """Kafka brokers, as HOST:PORT with commas between. Without them, records arrive by HTTP."""
    topic: tuple[str, ...] = ()
    """The topics to read."""
    output_prefix: str | None = None
    """Write to PREFIX.points, .anomalies, .rejects and .incidents. By default, the first topic."""
    take_over: bool = False
    """Write to the output topics even if another state wrote to them last."""
    group: str | None = Field(None, min_length=1)
    """The consumer group; by default kref.PREFIX. Without Redis, the state's id is added to it."""
    start_from: str = "earliest"
    """Where a new group starts: earliest, latest, or a time such as 2026-01-31T09:00Z."""
    exactly_once: bool = False
    """Write in Kafka transactions, so that a `read_committed` reader sees each point once."""
    kafka_client: Literal["auto", "kafka-python", "confluent-kafka"] = "auto"
    """The client library. `auto` takes confluent-kafka if it is installed."""
    broker_timeout: float = Field(5, ge=0.5, le=120)
    """Seconds without an answer from the brokers before kref connects afresh."""
    security_protocol: SecurityProtocol | None = None
    """By default SASL_SSL with a user name or OAuth, SSL with a certificate, else PLAINTEXT."""
    kafka_ca: Path | None = None
    """A PEM file of the authorities that sign the brokers' certificates, if not the system's."""
    kafka_cert: Path | None = None
    """A PEM certificate to show the brokers, for mutual TLS."""
    kafka_key: Path | None = None
    """That certificate's PEM key, if it is in a file of its own."""
    kafka_key_password: SecretStr | None = None
    """That key's password."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    """How the SASL user name and password are checked, or OAUTHBEARER for OAuth tokens."""
    sasl_username: str | None = None
    """The SASL user name, or API key."""
    sasl_password: SecretStr | None = None
    """The SASL password, or API secret."""
    oauth_token_url: str | None = Field(None, pattern=r"^https?://[^@\s]+$")
    """An identity provider's token endpoint, for OAuth with client credentials."""
    oauth_client_id: str | None = None
    """The client that kref signs in as there."""
    oauth_client_secret: SecretStr | None = None
    """That client's secret."""
    oauth_scope: str | None = None
    """The scope to ask for, if the provider needs one."""
    oauth_extension: dict[str, str] = Field(default_factory=dict)
    """A SASL extension to send with each token, such as Confluent Cloud's logicalCluster=lkc-1."""
    kafka_option: dict[str, SecretStr] = Field(default_factory=dict)
    """Any other setting of the Kafka client, such as compression.type=zstd."""

    @property
    def prefix(self) -> str | None:
        return self.output_prefix or next(iter(self.topic), None)

    @property
    def group_stem(self) -> str:
        """The consumer group's name, or what it starts with where state is not shared."""
        return self.group or f"kref.{self.prefix}"

    @property
    def outputs(self) -> dict[str, str]:
        """The output topics, by outlet."""
        return {outlet: f"{self.prefix}.{outlet}" for outlet in OUTLETS}

    @property
    def incidents_topic(self) -> str:
        """It is none of `outputs`: the leader writes it, and workers go on without it."""
        return f"{self.prefix}.incidents"

    @property
    def oauth(self) -> bool:
        """Whether the brokers get OAuth tokens."""
        return self.sasl_mechanism == "OAUTHBEARER"

    @property
    def protocol(self) -> SecurityProtocol:
        """The security protocol in force. A password travels in the clear only on request."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username or self.oauth:
            return "SASL_SSL"
        return "SSL" if self.kafka_ca or self.kafka_cert else "PLAINTEXT"

    @property
    def start(self) -> Literal["earliest", "latest"] | int:
        """`start_from`, with a time in epoch milliseconds."""
        return _parse_start(self.start_from)

    @field_validator("brokers")
    @classmethod
    def _tidy_brokers(cls, brokers: str | None) -> str | None:
        if not brokers:
            return None
        addresses = []
        for address in brokers.replace(",", " ").split() or [""]:
            scheme, _, address = address.rpartition("://")
            match = re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d{1,5}))?", address)
            if scheme.upper() in get_args(SecurityProtocol):
                raise ValueError(f"drop {scheme}://, and set --security-protocol {scheme.upper()}")
            if scheme or not match or int(match[2] or 0) > 65535:
                raise ValueError("expected HOST:PORT, with commas between, such as localhost:9092")
            addresses.append(f"{match[1]}:{match[2] or 9092}")
        return ",".join(addresses)

    @field_validator("topic")
    @classmethod
    def _tidy_topics(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        # No topic's name holds a comma, so a comma can only separate two names.
        names = (name.strip() for listed in topics for name in listed.split(","))
        return tuple(dict.fromkeys(map(_topic_name, names)))

    @field_validator("output_prefix")
    @classmethod
    def _check_prefix(cls, prefix: str | None) -> str | None:
        return prefix and _topic_name(prefix)

    @field_validator("start_from")
    @classmethod
    def _check_start(cls, start: str) -> str:
        _parse_start(start)
        return start

    @model_validator(mode="after")
    def _check_outputs(self) -> Self:
        for output in self.outputs.values():
            if output in self.topic:
                raise ValueError(
                    f"{output} is both an input and an output, so kref would read what it writes. "
                    "Choose another --output-prefix"
                )
            if len(output) > LONGEST_TOPIC:
                raise ValueError(
                    f"{output} is longer than the {LONGEST_TOPIC} characters that a topic's name "
                    "may have. Choose a shorter --output-prefix"
                )
        return self

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if bool(self.sasl_username) != bool(self.sasl_password):
            raise ValueError("--sasl-username and --sasl-password go together; only one is set")
        client = self.oauth_token_url, self.oauth_client_id, self.oauth_client_secret
        if (any(client) or self.sasl_mechanism == "OAUTHBEARER") and not all(client):
            raise ValueError(
                "OAuth needs all of --oauth-token-url, --oauth-client-id and --oauth-client-secret"
            )
        if self.oauth and self.sasl_username:
            raise ValueError("--sasl-mechanism OAUTHBEARER would not use --sasl-username")
        if self.kafka_key and not self.kafka_cert:
            raise ValueError("--kafka-key needs its certificate, in --kafka-cert")
        if (self.sasl_username or self.oauth) and "SASL" not in self.protocol:
            raise ValueError(
                f"--security-protocol {self.protocol} would not use the SASL settings. "
                "Choose SASL_SSL or SASL_PLAINTEXT"
            )
        if (self.kafka_ca or self.kafka_cert) and "SSL" not in self.protocol:
            raise ValueError(
                f"--security-protocol {self.protocol} would not use the certificates. "
                "Choose SSL or SASL_SSL"
            )
        return self


def _topic_name(name: str) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9._-]{{1,{LONGEST_TOPIC}}}", name) or name in (".", ".."):
        raise ValueError(f"expected a topic's name, of letters, digits, . _ and -, not {name!r}")
    return name


def _parse_start(text: str) -> Literal["earliest", "latest"] | int:
    if text.lower() == "earliest":
        return "earliest"
    if text.lower() == "latest":
        return "latest"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"expected earliest, latest or a time such as 2026-01-31T09:00Z, not {text!r}"
        ) from None
    return max(0, round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000))
