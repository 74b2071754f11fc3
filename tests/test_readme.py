"""The README's commands and examples work, and no page links to nothing."""

import json
import re
import shlex
import subprocess
import sys

import msgspec
import pytest

from kref.schemas.point import Point
from tests.support.servers import ROOT, wait_for
from tests.support.service import KREF, Replica
from tests.support.topics import consume, produce
from tests.support.traffic import encoded, records

README = (ROOT / "README.md").read_text("utf-8")
EVENTS = encoded(records(1100))


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def commands(block, replacements=()):
    for old, new in replacements:
        block = block.replace(old, new)
    return [shlex.split(line, comments=True) for line in block.splitlines()]


# A new block of commands fails here until it has a test.
MAKE, TOPIC, FILE, HTTP = blocks("sh")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(EVENTS))
    return tmp_path


def test_the_make_targets(tmp_path):
    demo, test = commands(MAKE)
    # Installing again would rebuild the page under the other tests.
    make = ["make", "--no-print-directory", "-C", ROOT, "--old-file=install"]
    assert "pytest" in subprocess.check_output([*make, "--dry-run", *test[1:]], text=True)
    line = subprocess.check_output([*make, "--dry-run", *demo[1:], "ARGS=--no-open"], text=True)
    program, *words = line.split()
    assert program == ".venv/bin/kref"
    with Replica(tmp_path, command=words) as replica:
        wait_for(lambda: replica.answers("/v1/quality"))
        assert replica.answers("/")


def test_a_topic(tmp_path, brokers, topic):
    orders = topic(2)
    produce(brokers, orders, EVENTS)
    check, serve = commands(TOPIC, [("localhost:9092", brokers), ("orders", orders)])
    subprocess.run([*KREF, *check[1:]], cwd=tmp_path, check=True)
    with Replica(tmp_path, command=serve[1:]):
        assert len(consume(brokers, f"{orders}.points", len(EVENTS))) == len(EVENTS)


def test_a_file(folder):
    for command in commands(FILE):
        subprocess.run([*KREF, *command[1:]], cwd=folder, check=True)
    assert len((folder / "points.jsonl").read_text().splitlines()) == len(EVENTS)
    assert list(folder.glob("*.png"))


def test_http(folder):
    with Replica(folder, command=commands(HTTP)[0][1:]) as replica:
        curl = commands(HTTP, [("8000", str(replica.port))])[1]
        answer = subprocess.check_output([*curl, "--silent", "--noproxy", "*"], cwd=folder)
        assert len(json.loads(answer)["ids"]) == replica.counted(len(EVENTS))["projected"]


def test_the_examples():
    [point], [code] = blocks("json"), blocks("python")
    assert msgspec.to_builtins(msgspec.json.decode(point, type=Point)) == json.loads(point)
    assert "kref_2" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
