"""Chromium with nothing attached but a pipe for the DevTools protocol.

Playwright would add to the memory being measured: Chromium keeps every response for it while it is
attached, and each attachment leaves its scripts in the page.
"""

import contextlib
import itertools
import json
import os
import subprocess
import tempfile

from tests.support.browser import FLAGS
from tests.support.servers import program

# Chromium reads commands from descriptor 3 and answers on 4.
_REDIRECT = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


class DevTools:
    """One tab."""

    def __init__(self, process):
        self._process, self._numbers = process, itertools.count(1)
        tab = self.browser("Target.createTarget", url="about:blank")
        self._session = self.browser("Target.attachToTarget", **tab, flatten=True)

    def browser(self, method, **params):
        return self._ask({"method": method, "params": params})

    def page(self, method, **params):
        return self._ask({"method": method, "params": params, **self._session})

    def evaluate(self, expression):
        answer = self.page("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"].get("value")

    def _ask(self, command):
        number = next(self._numbers)
        self._process.stdin.write(json.dumps({"id": number, **command}).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            bytewise = iter(lambda: self._process.stdout.read(1) or b"\0", b"\0")
            if (answer := json.loads(b"".join(bytewise))).get("id") == number:
                assert "error" not in answer, answer
                return answer["result"]


@contextlib.contextmanager
def bare_chromium():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program("chromium", "Run `make test`, which installs it."), *FLAGS]
        command += ["--headless", "--no-first-run", "--disable-sync", "--window-size=1200,800"]
        command += ["--remote-debugging-pipe", f"--user-data-dir={profile}"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["sh", "-c", _REDIRECT, "sh", *command], **pipes) as process:
            try:
                yield DevTools(process)
            finally:
                process.terminate()
