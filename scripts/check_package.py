"""Installs the committed code as users do, outside the checkout, and runs its main job.

`python -m scripts.check_package [PYTHON ...]` tries each of the interpreters, or this one.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.kafka import Broker
from tests.support.service import Replica
from tests.support.topics import consume, create_topic, produce
from tests.support.traffic import encoded, records

ROOT = Path(__file__).parents[1]


def check(python, folder, brokers):
    subprocess.run([python, "-m", "venv", folder / "env"], check=True)
    pip, kref = (str(folder / "env" / "bin" / name) for name in ("pip", "kref"))
    url = f"git+{ROOT.as_uri()}"
    subprocess.run([pip, "install", "--quiet", url], check=True)
    run_main_job(kref, folder / "from-git", brokers)
    subprocess.run([pip, "wheel", "--quiet", "--no-deps", "-w", folder, url], check=True)
    [wheel] = folder.glob("kref-*.whl")
    subprocess.run([pip, "install", "--quiet", "--no-deps", "--force-reinstall", wheel], check=True)
    run_main_job(kref, folder / "from-wheel", brokers)


def run_main_job(kref, folder, brokers):
    traffic, topic = records(1200), create_topic(brokers, 2)
    produce(brokers, topic, encoded(traffic))
    with Replica(folder, "--brokers", brokers, "--topic", topic, launcher=[kref]) as replica:
        assert len(consume(brokers, f"{topic}.points", len(traffic))) == len(traffic)
        assert replica.counted(len(traffic))["projected"] == len(traffic)
        assert "<script" in replica.http.get("/").raise_for_status().text
    lines = b"\n".join(encoded(traffic))
    done = subprocess.run([kref, "project", "-"], input=lines, capture_output=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["id"] == str(len(traffic))
    print(f"{folder.name}: ok")


if __name__ == "__main__":
    for interpreter in sys.argv[1:] or [sys.executable]:
        with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as kafka:
            check(interpreter, Path(scratch), kafka.address)
