"""The store in Redis, for replicas on many machines."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import quote

import redis
from redis.exceptions import RedisClusterException

from kref.schemas.errors import Unavailable
from kref.state.redis_client import Connector, drop_idle_connections, wrong_url
from kref.state.store import Change

_FAILURES = (redis.RedisError, RedisClusterException, OSError)

# A log is a list, with the number of its last entry and its size in bytes in the hash KEYS[1].
# KEYS[2] is a receipt: a change that is sent again after a lost reply finds it, and does nothing.
_APPLY = """
if redis.call('EXISTS', KEYS[2]) == 1 then return 1 end
local function count(log, what) return tonumber(redis.call('HGET', KEYS[1], log .. what) or 0) end
local function pop(key, log)
  local entry = redis.call('LPOP', key)
  if entry and #entry > 0 then redis.call('HINCRBY', KEYS[1], log .. ':bytes', -#entry) end
  return entry
end
for i = 1, #ARGV, 4 do
  local verb, key, name, value = ARGV[i], KEYS[tonumber(ARGV[i + 1])], ARGV[i + 2], ARGV[i + 3]
  if verb == 'expect' then
    if redis.call('HGET', key, name) ~= value then return 0 end
  elseif verb == 'absent' then
    if redis.call('HEXISTS', key, name) == 1 then return 0 end
  elseif verb == 'trim' then
    local length = redis.call('LLEN', key)
    local dropped = count(name, ':last') - length
    for _ = 1, math.min(length, tonumber(value) - dropped) do pop(key, name) end
  elseif verb == 'put' then
    redis.call('HSET', key, name, value)
  elseif verb == 'delete' then
    redis.call('HDEL', key, name)
  elseif verb == 'append' then
    if redis.call('RPUSH', key, value) == 1 then redis.call('HDEL', KEYS[1], name .. ':bytes') end
    redis.call('HINCRBY', KEYS[1], name .. ':last', 1)
    redis.call('HINCRBY', KEYS[1], name .. ':bytes', #value)
  elseif verb == 'cap' then
    while count(name, ':bytes') > tonumber(value) and pop(key, name) do end
  end
end
redis.call('SET', KEYS[2], 1, 'EX', 60)
return 1
"""

_ENTRIES = """
local last = tonumber(redis.call('HGET', KEYS[1], ARGV[1] .. ':last') or 0)
local first = math.max(tonumber(ARGV[2]), last - redis.call('LLEN', KEYS[2])) + 1
local found, bytes = {first}, 0
for number = first, math.min(last, first + tonumber(ARGV[3]) - 1) do
  found[#found + 1] = redis.call('LINDEX', KEYS[2], number - last - 1)
  bytes = bytes + #found[#found]
  if bytes >= tonumber(ARGV[4]) then break end
end
return found
"""

_LEASE = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
-- Renewing allocates nothing, so the leader of a full Redis can still make room in it.
if holder or ARGV[2] == '0' then redis.call('PEXPIRE', KEYS[1], ARGV[2])
else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return 1
"""


class RedisStore:
    """Every key of a stream has the same hash tag, so that scripts are valid on a cluster."""

    def __init__(self, url: str, stream: str, *, cluster: bool = False) -> None:
        self._prefix = f"kref:{{{quote(stream, safe='')}}}:"
        self._logs = self._prefix + "logs"
        self._connector = Connector(url, cluster)
        self._failed = False
        try:
            with self._reaching():
                self._client = self._connector.connect()
                self._client.ping()
        except (ValueError, TypeError):
            raise wrong_url() from None
        self._apply = self._client.register_script(_APPLY)
        self._entries = self._client.register_script(_ENTRIES)
        self._lease = self._client.register_script(_LEASE)

    def get(self, table: str, name: str) -> bytes | None:
        with self._reaching():
            document: bytes | None = self._client.hget(self._prefix + table, name)
        return document

    def many(self, table: str, names: Sequence[str]) -> list[bytes | None]:
        with self._reaching():
            return list(self._client.hmget(self._prefix + table, names)) if names else []

    def table(self, table: str) -> dict[str, bytes]:
        with self._reaching():
            documents = self._client.hgetall(self._prefix + table)
        return {name.decode(): document for name, document in documents.items()}

    def entries(self, log: str, after: int, limit: int, most_bytes: int) -> list[tuple[int, bytes]]:
        with self._reaching():
            keys = [self._logs, self._log(log)]
            first, *found = self._entries(keys, [log, after, limit, most_bytes], self._client)
        return list(enumerate(found, first))

    def size(self, log: str) -> int:
        return int(self.get("logs", f"{log}:bytes") or 0)

    def apply(self, change: Change) -> bool:
        keys = {self._logs: 1, f"{self._prefix}receipt:{secrets.token_hex(12)}": 2}
        arguments: list[str | bytes | int] = []
        for verb, key, name, value in self._steps(change):
            arguments += [verb, keys.setdefault(key, len(keys) + 1), name, value]
        with self._reaching():
            return bool(self._apply(list(keys), arguments, self._client))

    def compact(self) -> None:
        """The server rewrites its snapshots and its log in its own time."""

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        with self._reaching():
            key = f"{self._prefix}lease:{name}"
            return bool(self._lease([key], [holder, round(seconds * 1000)], self._client))

    def eviction_policy(self) -> str | None:
        with self._reaching(), suppress(redis.ResponseError):  # Its ACL may forbid INFO.
            policy: str = self._client.info("memory").get("maxmemory_policy", "noeviction")
            return None if policy == "noeviction" else policy
        return None

    def close(self) -> None:
        self._client.close()

    def _log(self, log: str) -> str:
        return f"{self._prefix}log:{log}"

    def _steps(self, change: Change) -> Iterator[tuple[str, str, str, bytes | int]]:
        for (table, name), value in change.expect.items():
            yield "absent" if value is None else "expect", self._prefix + table, name, value or b""
        for log, number in change.trim.items():
            yield "trim", self._log(log), log, number
        for (table, name), value in change.put.items():
            yield "delete" if value is None else "put", self._prefix + table, name, value or b""
        for log, entries in change.append.items():
            yield from (("append", self._log(log), log, entry) for entry in entries)
        for log, size in change.cap.items():
            yield "cap", self._log(log), log, size

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if self._failed:
            self._reconnect()
        try:
            yield
        except _FAILURES as error:
            self._failed = True
            raise Unavailable(f"Redis at {self._connector.address} {_explain(error)}") from None

    def _reconnect(self) -> None:
        """After a failover the URL leads to other servers than those that the client knows."""
        self._failed = False
        # A cluster whose seed is down can still be reached through the old client.
        with suppress(*_FAILURES):
            old, self._client = self._client, self._connector.connect()
            drop_idle_connections(old)


def _explain(error: Exception) -> str:
    match error:
        case redis.AuthenticationError():
            return (
                "wants another user name or password. Give them in --redis, as "
                "redis://USER:PASSWORD@HOST:PORT."
            )
        case redis.OutOfMemoryError():
            return "is out of memory. Raise its maxmemory."
        case redis.exceptions.MovedError():
            return "is a node of a cluster. Add --redis-cluster."
        case redis.ReadOnlyError():
            return "is a read-only replica. Unless a failover is under way, name its master."
        case redis.ResponseError():
            return f"refused a command: {error}"
        case redis.sentinel.MasterNotFoundError():  # Its text can hold the sentinels' password.
            return "has no master of that name just now. Check the name, and that they are running."
    return (
        f"cannot be reached: {str(error).rstrip('.')}. Check that it is running, and the address "
        "and scheme in --redis."
    )
