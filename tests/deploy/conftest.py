import os
import subprocess

import pytest

from tests.support.servers import ROOT, program


@pytest.fixture(scope="session")
def tool():
    """`tool(name, *arguments)` runs a program from the top of the repository."""

    def run(name, *arguments, env=None, input=None, fails=False):
        done = subprocess.run(
            [program(name, "Run scripts/install-tools.sh."), *map(str, arguments)],
            cwd=ROOT,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run
