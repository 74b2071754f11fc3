"""Real servers on loopback that a test can stop, kill and start again."""

import contextlib
import importlib.resources
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOOPBACK = "127.0.0.1"


def free_port():
    """Below the ephemeral range, so that no client takes it while its server is stopped."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port


def wait_for(condition, timeout=60.0, what=None):
    """Return the first truthy result of `condition()`, or fail the test."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or condition.__qualname__}")
        time.sleep(0.05)
    return result


def program(name, remedy):
    """The path of a program on the PATH, in .tools/bin or in this virtual environment."""
    folders = [os.environ.get("PATH", ""), ROOT / ".tools" / "bin", Path(sys.executable).parent]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        raise RuntimeError(f"The tests need {name}, which is not on the PATH. {remedy}")
    return found


class Server:
    """A process that listens on one port. As a context manager, it runs for the block."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.process = None

    def command(self):
        raise NotImplementedError

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

        def is_up():
            assert self.process.poll() is None, f"the server exited:\n{log.read_text()[-2000:]}"
            return self.answers()

        try:
            wait_for(is_up, what=f"{type(self).__name__} on port {self.port}")
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Shut down cleanly, saving whatever the server saves."""
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def _end(self, how):
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(60)
            self.process = None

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


class NoidaBroker(Server):
    """noida-db's Kafka broker. Its topics and offsets survive `stop()`."""

    @property
    def address(self):
        return f"{LOOPBACK}:{self.port}"

    def command(self):
        # The binary itself: its Python launcher would not pass signals on.
        noida = str(importlib.resources.files("noida_db") / "noida-db")
        where = ["--host", LOOPBACK, "--kafka-port", str(self.port), "--data-dir", str(self.folder)]
        return [noida, "start", "--only", "kafka", *where]
