"""A real `kref` process, and a client for it."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil

from tests.support.servers import LOOPBACK, free_port, wait_for
from tests.support.traffic import encoded

KREF = (sys.executable, "-m", "kref.cli")


class Replica:
    """`with Replica(folder, "--redis", url) as replica:` runs `kref serve` until it is ready.

    It has its own process group, with `folder` as its working folder and so its state folder.
    `command` replaces ("serve",), and `launcher` replaces `kref`.
    """

    def __init__(self, folder, *options, command=("serve",), env=None, launcher=KREF):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.options = list(options)
        self.process = None
        self._start = [*launcher, *command]
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("KREF_")} | (env or {})

    @property
    def log(self):
        return (self.folder / "kref.log").read_text()

    def start(self, ready=True):
        with (self.folder / "kref.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*map(str, [*self._start, *self.options, "--port", self.port])],
                cwd=self.folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            if ready:
                wait_for(lambda: self.answers("/readyz"), what="kref to be ready")
        except BaseException:
            self.kill()
            print(self.log)
            raise
        return self

    def answers(self, path, status=200):
        assert self.process.poll() is None, f"kref exited:\n{self.log[-3000:]}"
        try:
            return self.http.get(path).status_code == status
        except httpx.TransportError:
            return False

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, records=()):
        body = b"\n".join(encoded(records))
        return self.http.post(path, content=body).raise_for_status().json()

    def counted(self, count):
        """Wait until the totals cover this many messages, and return them."""

        def stats():
            found = self.get("/v1/stats")
            return found["projected"] + found["rejected"] + found["tombstones"] >= count and found

        return wait_for(stats, what=f"{count} messages to be counted")

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def signal(self, number):
        """To the main process and its workers."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self):
        """SIGTERM to the main process. Returns its exit status."""
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, failed, *_):
        if failed:
            print(self.log[-6000:])
        if self.process.poll() is None:
            # Leaving cleanly frees its partitions and leases for whatever the test starts next.
            self.signal(signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.stop()
        self.kill()
        self.http.close()
