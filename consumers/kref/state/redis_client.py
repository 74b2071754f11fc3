"""A Redis client from a URL: for one server, a cluster, or the master that sentinels name."""

from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import ConstantBackoff
from redis.connection import parse_url
from redis.retry import Retry

from kref.schemas.errors import SettingsError

_TIMEOUT = 2
_SENTINEL = "+sentinel"


class Connector:
    """Makes clients. It raises `SettingsError` for a URL that it cannot read."""

    def __init__(self, url: str, cluster: bool) -> None:
        self._url, self._cluster = url, cluster
        self._sentinels: list[tuple[str, int]] = []
        try:
            parts = urlsplit(url)
            if parts.scheme.endswith(_SENTINEL):
                user, at, hosts = parts.netloc.rpartition("@")
                for host in (urlsplit(f"//{host}") for host in hosts.split(",")):
                    self._sentinels.append((host.hostname or "", host.port or 26379))
                self._master, _, database = parts.path.strip("/").partition("/")
                if not self._master:
                    raise ValueError
                scheme = parts.scheme.removesuffix(_SENTINEL)
                self._url = f"{scheme}://{user}{at}master/{database}?{parts.query}"
                self.address = f"the sentinels {hosts}"
            else:
                # Only what parsed is shown: a mistyped URL may have its password anywhere.
                port = parts.port or 6379
                self.address = f"{parts.hostname}:{port}" if parts.hostname else "socket"
            self._options = parse_url(self._url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise wrong_url() from None

    def connect(self) -> Any:
        """A client that starts from the URL alone, knowing nothing of earlier nodes."""
        limits: dict[str, Any] = {
            "socket_timeout": _TIMEOUT,
            "socket_connect_timeout": _TIMEOUT,
            "retry": Retry(ConstantBackoff(0.05), 1),
        }
        if not self._sentinels:
            kind = redis.RedisCluster if self._cluster else redis.Redis
            return kind.from_url(self._url, **limits)
        options = {**limits, **self._options}
        del options["host"]
        if options.pop("connection_class", None):
            options["ssl"] = True
        own = {k: v for k, v in options.items() if k in limits or k.startswith("ssl")}
        own |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        sentinels: Any = redis.Sentinel
        return sentinels(self._sentinels, sentinel_kwargs=own, **options).master_for(self._master)


def drop_idle_connections(client: Any) -> None:
    """Other threads may still be using the client, and closing it would fail them."""
    is_cluster = isinstance(client, redis.RedisCluster)
    nodes = [node.redis_connection for node in client.get_nodes()] if is_cluster else [client]
    for node in filter(None, nodes):
        node.connection_pool.disconnect(inuse_connections=False)


def wrong_url() -> SettingsError:
    return SettingsError(
        "--redis: expected a URL such as redis://:PASSWORD@HOST:6379/0, rediss:// for TLS, or "
        "redis+sentinel://HOST:26379,HOST:26379/MASTER. Percent-encode any @ : / ? # in the "
        "password."
    )
