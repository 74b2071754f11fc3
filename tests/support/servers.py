"""Real servers on loopback that a test can stop, kill and start again."""

import contextlib
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
LOOPBACK = "127.0.0.1"
QUICK_JVM = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
"""For a short life: no optimising compiler, and no checks of classes as they load."""

_GUARD = 'while kill -0 "$0"; do kill -0 "$1" || exit; sleep 0.5; done; kill -9 "$1"'
"""Kills process $1 once process $0 has ended, however it ended."""
_given_ports = set()


def free_port(among=range(15_000, 32_000)):
    """Below the ephemeral range, so that no client takes it while its server is stopped."""
    while True:
        port = random.SystemRandom().choice(among)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((LOOPBACK, port))
            if port not in _given_ports:
                _given_ports.add(port)
                return port


def wait_for(condition, timeout=120.0, what=None):
    """Return the first truthy result of `condition()`, or fail the test."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or condition.__qualname__}")
        time.sleep(0.05)
    return result


def program(name, remedy):
    """The path of a program in .tools/bin, on the PATH or in this virtual environment."""
    folders = [TOOLS / "bin", os.environ.get("PATH", ""), Path(sys.executable).parent]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        raise RuntimeError(f"The tests need {name}, which is not on the PATH. {remedy}")
    return found


def java(*arguments, quick=True):
    options = [
        "-Xmx768m",
        "-XX:+UseSerialGC",
        "-XX:-UsePerfData",
        "-Djava.net.preferIPv4Stack=true",
    ]
    return [program("java", "Run `make test`."), *options, *QUICK_JVM * quick, *map(str, arguments)]


def jars(server, pattern="*.jar"):
    """Those that scripts/install-tools.sh has fetched."""
    if not (found := sorted((TOOLS / server).glob(pattern))):
        raise RuntimeError(f"The tests need {TOOLS / server}. Run `make test`.")
    return found


class Server:
    """A process that listens on a port. As a context manager, it runs for the block.

    It never outlives the process `owner`, even if that is killed.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.owner = os.getpid()
        self.process = self._guard = None

    @property
    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def command(self):
        raise NotImplementedError

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def start(self):
        self.launch()
        return self.wait_until_up()

    def launch(self):
        with (self.folder / "server.log").open("ab") as output:
            # Python ignores SIGXFSZ, and so then does the server: see `limit_files`.
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                restore_signals=False,
            )
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, str(self.owner), str(self.process.pid)],
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL),
            start_new_session=True,
        )

    def wait_until_up(self):
        def is_up():
            assert self.process.poll() is None, f"the server exited:\n{self.log[-3000:]}"
            return self.answers()

        try:
            wait_for(is_up, 300, what=f"{type(self).__name__} on port {self.port}")
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Shut down cleanly, saving whatever the server saves."""
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def limit_files(self, size):
        """Writes past this size fail, as they do on a full disk. None lifts the limit."""
        limits = resource.RLIM_INFINITY if size is None else size, resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, limits)

    def restart(self):
        self.stop()
        self.start()

    def _end(self, how):
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(120)
            self._guard.kill()
            self._guard.wait()
            self.process = None

    def __getstate__(self):
        """A copy in another process has the addresses, but cannot stop the server."""
        return self.__dict__ | {"process": None, "_guard": None}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class RedisServer(Server):
    """redis-server. With `persistent`, what it has acknowledged survives even `kill()`.

    `tls` is a `tests.support.certificates.Certificates`; `options` are more of its arguments.
    """

    def __init__(self, folder, *, password=None, tls=None, persistent=False, options=()):
        super().__init__(folder)
        self.password, self.tls, self.persistent, self.options = password, tls, persistent, options

    @property
    def url(self):
        secret = f":{self.password}@" if self.password else ""
        if self.tls:
            return f"rediss://{secret}{LOOPBACK}:{self.port}/0?ssl_ca_certs={self.tls.authority}"
        return f"redis://{secret}{LOOPBACK}:{self.port}/0"

    def client(self):
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        return redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0))

    def command(self):
        remedy = "Run `make test`, or install Debian's or conda-forge's redis-server."
        command = [program("redis-server", remedy), "--bind", LOOPBACK, "--dir", self.folder]
        command += ["--save", "", "--appendonly", "yes" if self.persistent else "no"]
        if self.password:
            command += ["--requirepass", self.password]
        if self.tls:
            command += ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", self.tls.server, "--tls-key-file", self.tls.server_key]
        else:
            command += ["--port", self.port]
        return [*map(str, command), *map(str, self.options)]

    def answers(self):
        import redis

        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class Apicurio(Server):
    """Apicurio Registry, in memory. `url` is its Confluent API."""

    @property
    def url(self):
        return f"http://{LOOPBACK}:{self.port}/apis/ccompat/v6"

    def command(self):
        (runner,) = jars("apicurio", "*-runner.jar")
        where = [f"-Dquarkus.http.host={LOOPBACK}", f"-Dquarkus.http.port={self.port}"]
        return java(*where, "-Dquarkus.log.level=WARN", "-jar", runner)

    def answers(self):
        import httpx

        try:
            return httpx.get(f"{self.url}/subjects", timeout=60, trust_env=False).is_success
        except httpx.TransportError:
            return False
