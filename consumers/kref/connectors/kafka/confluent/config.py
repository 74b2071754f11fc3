"""Opens one librdkafka handle from the settings, and remembers why its connections fail."""

import logging
import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, ThrottleEvent

from kref.connectors.kafka import options
from kref.connectors.kafka.errors import unavailable
from kref.connectors.oauth import Token, Tokens
from kref.records.messages import Disconnected
from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings.kafka import KafkaSettings

T = TypeVar("T")

# A failure is reported once, by the call that it stops, and not on every reconnection.
_SILENCE = logging.Logger("librdkafka", logging.CRITICAL + 1)


class Config:
    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self.timeout = settings.broker_timeout
        self.last_error: KafkaError | None = None
        """The latest failure of a connection. It is only updated while the handle is polled."""
        self.throttled_until = 0.0

    def open(self, kind: Callable[[dict[str, Any]], T], own: Mapping[str, object]) -> T:
        settings = self.settings
        options.check_certificates(settings)
        theirs = options.passed_through(settings)
        key_password, password = settings.kafka_key_password, settings.sasl_password
        config = {
            **options.COMMON,
            "bootstrap.servers": settings.brokers,
            "security.protocol": settings.protocol,
            "ssl.ca.location": settings.kafka_ca and str(settings.kafka_ca),
            "ssl.certificate.location": settings.kafka_cert and str(settings.kafka_cert),
            "ssl.key.location": (key := settings.kafka_key or settings.kafka_cert) and str(key),
            "ssl.key.password": key_password and key_password.get_secret_value(),
            "sasl.mechanism": options.mechanism(settings, theirs),
            "sasl.username": settings.sasl_username,
            "sasl.password": password and password.get_secret_value(),
            "socket.nagle.disable": True,
            "enable.metrics.push": False,
            **own,
            **theirs,
            "logger": _SILENCE,
            "log_level": 0,
            "error_cb": self._remember,
            "throttle_cb": self._throttled,
        }
        if settings.oauth:
            config["oauth_cb"] = partial(self._token, options.working_tokens(settings))
        try:
            return kind({name: value for name, value in config.items() if value is not None})
        except KafkaException as error:
            account = error.args[0].str()
            if re.search("GSSAPI|kerberos", account):
                raise SettingsError(
                    "This confluent-kafka was built without Kerberos (GSSAPI), as its wheels are. "
                    "Build it against a librdkafka that has it, or sign in by SCRAM, OAuth or "
                    "mutual TLS."
                ) from None
            if "SASL mechanism" in account:
                raise SettingsError(f"confluent-kafka refuses its settings: {account}.") from None
            for value in filter(None, theirs.values()):
                account = re.sub(rf"(?<![\w.]){re.escape(value)}(?![\w.])", "...", account)
            raise SettingsError(
                f"confluent-kafka refuses its settings: {account}. Check --kafka-option against "
                "librdkafka's CONFIGURATION.md."
            ) from None

    def _token(self, tokens: Tokens, _: str) -> tuple[str, float, str, dict[str, str]]:
        try:
            token = tokens.get()
        except Unavailable:
            # An exception would surface in some unrelated call. This way it soon asks again.
            token = Token("unavailable", time.time() + 2)
        return token.value, token.expires, "kref", self.settings.oauth_extension

    def _remember(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error

    def _throttled(self, event: ThrottleEvent) -> None:
        if event.throttle_time:
            self.throttled_until = max(self.throttled_until, time.monotonic() + event.throttle_time)

    def failure(self, doing: str, error: KafkaError | None = None) -> Disconnected:
        """The broker's own answer if there was one, or else what went wrong with the connection."""
        answered = error is not None and error.code() > 0
        cause = error if answered else self.last_error or error
        account = (
            re.sub(r"^\S+/\S+: | \(after \d+ms in state.*", "", cause.str()) if cause else None
        )
        return unavailable(self.settings, doing, account, answered=answered)
