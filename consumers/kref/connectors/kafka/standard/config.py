"""Opens kafka-python's clients from the settings, and finds out why their connections fail."""

import difflib
import importlib.util
import logging
import re
import time
from collections import deque
from collections.abc import Mapping
from typing import Any, cast

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider

from kref.connectors.kafka import options
from kref.connectors.kafka.errors import unavailable
from kref.connectors.kafka.timeouts import TimedCalls
from kref.records.messages import Disconnected
from kref.schemas.errors import SettingsError
from kref.schemas.settings.kafka import KafkaSettings

_DEFAULTS = {
    **KafkaAdminClient.DEFAULT_CONFIG,
    **KafkaProducer.DEFAULT_CONFIG,
    **KafkaConsumer.DEFAULT_CONFIG,
}
_CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
_NEEDS: dict[str | None, tuple[str, str]] = {
    "GSSAPI": ("Kerberos (GSSAPI)", "gssapi"),
    "AWS_MSK_IAM": ("AWS_MSK_IAM", "botocore"),
}
_VAGUE = (
    TimeoutError,
    errors.KafkaTimeoutError,
    errors.NodeNotReadyError,
    errors.Cancelled,
    errors.RequestTimedOutError,
)


class _Witness(logging.Handler):
    """Keeps the library's log quiet, and notes what it only logs: failures, and quotas."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: deque[tuple[float, str]] = deque(maxlen=200)
        self.throttled: dict[object, tuple[float, float]] = {}
        """By kind of response: when the latest delay began and ends."""

    def emit(self, record: logging.LogRecord) -> None:
        if "throttled by broker" in str(record.msg):
            _, response, milliseconds = cast(tuple[object, str, int], record.args)
            now, (_, until) = time.monotonic(), self.throttled.get(response, (0, 0))
            self.throttled[response] = now, max(until, now + milliseconds / 1000)
        elif record.name in ("kafka.net.manager", "kafka.net.connection"):
            for argument in record.args or ():
                if isinstance(argument, Exception) and not isinstance(argument, _VAGUE):
                    self.seen.append((time.monotonic(), str(argument)))

    def cause(self, since: float) -> str | None:
        """A refused login says more than the attempt that the time limit then cut short."""
        recent = [cause for at, cause in reversed(self.seen.copy()) if at >= since]
        telling = [cause for cause in recent if re.search("authenticat|certificate", cause, re.I)]
        finished = [cause for cause in recent if "timed out" not in cause]
        return next(iter(telling or finished or recent), None)


_witness = _Witness()
_log = logging.getLogger("kafka")
_log.addHandler(_witness)
_log.propagate = False
# Below this level, it would log the contents of records.
_log.setLevel(logging.WARNING)


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._tokens, self._extensions = options.working_tokens(settings), settings.oauth_extension

    def token(self) -> str:
        return self._tokens.get().value

    def extensions(self) -> dict[str, str]:
        return self._extensions


class Config:
    def __init__(self, settings: KafkaSettings) -> None:
        options.check_certificates(settings)
        self.settings = settings
        self._made_at = time.monotonic()
        self.timeout = settings.broker_timeout
        self.timeout_ms = int(self.timeout * 1000)
        theirs = options.passed_through(settings)
        self._mechanism = _usable(options.mechanism(settings, theirs))
        self._theirs = {name: _typed(name, text) for name, text in theirs.items()}

    def open(self, kind: Any, own: Mapping[str, object]) -> Any:
        """A connected client of this class."""
        settings = self.settings
        key_password, password = settings.kafka_key_password, settings.sasl_password
        networks = []

        def network(**config: object) -> Any:
            networks.append(KafkaNetClient(**config))
            # The clients accept this setting, but do not hand it on to where it is used.
            networks[-1].cluster.config["allow_auto_create_topics"] = False
            return networks[-1]

        dotted = {
            **options.COMMON,
            "bootstrap.servers": (settings.brokers or "").split(","),
            "bootstrap.timeout.ms": self.timeout_ms,
            "security.protocol": settings.protocol,
            "ssl.cafile": settings.kafka_ca,
            "ssl.certfile": settings.kafka_cert,
            "ssl.keyfile": settings.kafka_key,
            "ssl.password": key_password and key_password.get_secret_value(),
            "sasl.mechanism": self._mechanism,
            "sasl.oauth.token.provider": _TokenProvider(settings) if settings.oauth else None,
            "sasl.plain.username": settings.sasl_username,
            "sasl.plain.password": password and password.get_secret_value(),
            "metrics.enabled": False,
            **own,
            **self._theirs,
            "kafka.client": network,
        }
        config = {name.replace(".", "_"): value for name, value in dotted.items()}
        try:
            return kind(**{name: config[name] for name in config.keys() & kind.DEFAULT_CONFIG})
        except (errors.KafkaError, ValueError, TypeError) as error:
            # A client that fails to start leaves its thread and sockets behind.
            for leftover in networks:
                TimedCalls().finish(leftover.close)
            if isinstance(error, errors.KafkaConfigurationError | ValueError | TypeError):
                raise SettingsError(
                    f"kafka-python refuses its settings ({type(error).__name__}). "
                    f"Check the values of --kafka-option {', '.join(self._theirs)}."
                ) from None
            raise self.failure("open a connection", error) from None

    def throttled_until(self, response: str) -> float:
        began, until = _witness.throttled.get(response, (0, 0))
        return until if began >= self._made_at else 0

    def failure(self, doing: str, error: Exception | None = None) -> Disconnected:
        """The broker's own answer if there was one, or else what went wrong with the connection."""
        if isinstance(error, errors.BrokerResponseError):
            answer = f"{error.message} ({error.description})"
            return unavailable(self.settings, doing, answer, answered=True)
        if error is None or isinstance(error, (*_VAGUE, errors.KafkaConnectionError)):
            since = max(self._made_at, time.monotonic() - self.timeout - 2)
            cause = _witness.cause(since)
            if cause and "disconnected" in cause and "SASL" in self.settings.protocol:
                # A broker hangs up as it refuses a login, often before the library has read why.
                cause += ", as it is when authentication fails"
            return unavailable(self.settings, doing, cause)
        return unavailable(self.settings, doing, str(error))


def _usable(mechanism: str | None) -> str | None:
    """The library would only find out at each connection, and try again for ever."""
    name, module = _NEEDS.get(mechanism, (None, None))
    if module and not importlib.util.find_spec(module):
        raise SettingsError(
            f"{name} needs the Python package {module}, which kref does not install. Install it, "
            "or sign in by SCRAM, OAuth or mutual TLS."
        )
    return mechanism


def _typed(name: str, text: str) -> object:
    """An option's value, as the type that the library expects."""
    key = name.replace(".", "_")
    if key.startswith("sasl_oauth"):
        raise SettingsError(f"kafka-python takes no {name}. Use the --oauth-* settings.")
    if key not in _DEFAULTS:
        near = difflib.get_close_matches(key, _DEFAULTS, 1)
        hint = f"Did you mean {near[0].replace('_', '.')}? " if near else ""
        raise SettingsError(
            f"--kafka-option {name} is not a setting of kafka-python. {hint}"
            "For librdkafka's settings, install kref's `fast` extra."
        )
    default = _DEFAULTS[key]
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        if isinstance(default, int | float) or key.endswith("_bytes"):
            return int(text)
        if key == "api_version":
            return tuple(map(int, text.split(".")))
    except (KeyError, ValueError):
        expected = "true or false" if isinstance(default, bool) else "a number"
        raise SettingsError(f"--kafka-option {name} expects {expected}.") from None
    if default is not None and not isinstance(default, str):
        raise SettingsError(f"--kafka-option cannot set {name}: it takes a Python object.")
    if key == "compression_type" and text not in _CODECS:
        raise SettingsError(f"--kafka-option {name} expects one of {', '.join(_CODECS)}.")
    return None if (key, text) == ("compression_type", "none") else text
