"""Follows the Dockerfile without a container engine: `python -m tests.deploy.image`.

It installs from scratch, which takes too long for the test suite. The base images, the user and
the read-only file system are not covered.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.servers import LOOPBACK, ROOT, free_port
from tests.support.service import Replica
from tests.support.traffic import records

TOKEN = "a-token-for-the-image"


def stages(root):
    """The instructions of the last two stages, with the image's folders moved under `root`."""
    text = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"/src\b|/opt/kref|/var/lib/kref", lambda path: f"{root}{path[0]}", text)
    *_, build, final = re.split(r"(?m)^FROM .*", text)
    return [re.findall(r"(?m)^([A-Z]+) (.*)", stage) for stage in (build, final)]


def copy_context(source):
    """The tracked files that .dockerignore lets through."""
    allowed = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    listed = subprocess.check_output(["git", "ls-files", *allowed], cwd=ROOT, text=True)
    for name in listed.splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)


def build_in(root, instructions):
    copy_context(root / "src")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for word, command in instructions:
        if word == "RUN":
            subprocess.run(command, shell=True, cwd=root, env=environment, check=True)
    shutil.rmtree(root / "src")


def run_in(final):
    port = free_port()
    variables = final["ENV"].replace(":$PATH", "").split()
    variables += [f"KREF_HOST={LOOPBACK}", f"KREF_PORT={port}", f"KREF_TOKEN={TOKEN}"]
    inside = ["env", "-i", *variables, f"http_proxy=http://{LOOPBACK}:{free_port()}"]
    health_check = [*inside, *json.loads(final["HEALTHCHECK"].partition("CMD")[2])]
    assert subprocess.run(health_check, capture_output=True).returncode == 1
    subprocess.run([*inside, "python", "-c", "import confluent_kafka"], check=True)

    launcher = [*inside, *json.loads(final["ENTRYPOINT"])]
    replica = Replica(final["WORKDIR"], command=json.loads(final["CMD"]), launcher=launcher)
    replica.port, replica.http.base_url = port, f"http://{LOOPBACK}:{port}"
    replica.http.headers["authorization"] = f"Bearer {TOKEN}"
    with replica:
        subprocess.run(health_check, check=True)
        replica.post("/v1/records", records(1200))
        assert replica.counted(1200)["projected"] == 1200
        assert "<script" in replica.http.get("/").raise_for_status().text
        assert replica.stop() == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        build, final = stages(scratch)
        build_in(Path(scratch), build)
        run_in(dict(final))
    print("image: ok")
