import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kref.cli.exploring.filters import Condition
from kref.cli.exploring.finding import find
from kref.cli.exploring.showing import Showing
from kref.connectors.files import read_parts
from kref.pipeline.survey import survey
from kref.schemas.frame import decode_frame
from kref.schemas.settings import Settings
from tests.support.commands import run, saved
from tests.support.service import Replica

QUICK = ("--axes", "even", "--measure", "std", "--no-plot")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def events(sizes=(60, 40, 25)):
    """Three kinds of request, slow to fast."""
    rng = np.random.default_rng(0)
    centres = {"page": (20, 10), "upload": (90, 80), "query": (160, 15)}
    return [
        json.dumps(
            {
                "http": {"ms": rng.normal(ms, 4), "kb": rng.normal(kb, 3)},
                "retries": rng.normal(ms / 40, 0.2),
                "kind": kind,
            }
        )
        for kind in rng.permutation(np.repeat(list(centres), sizes)).tolist()
        for ms, kb in [centres[kind]]
    ]


@pytest.fixture
def source():
    return saved(Path("events.jsonl"), events())


def report(*arguments):
    result = run("explore", *arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def sizes(text):
    return [int(size) for size in re.findall(r"^ +\d+ +(\d+) .*\|", text, re.MULTILINE)]


def test_it_finds_the_groups_and_its_flags_give_the_same_frame(source):
    text = report(source, "--label", "kind", "-o", "found.json")
    assert "Suggested: 3 clusters." in text
    assert sizes(text) == [60, 40, 25]
    assert "kind: upload ×40\n" in text
    assert len(re.findall(r"^ +\d+( +\d\.\d{3}\*?){4}$", text, re.MULTILINE)) == 9
    with Image.open("events.explore.png") as plot:
        assert len(plot.getcolors(2**24)) > 100
    command = shlex.split(text.splitlines()[-1])
    assert command[:4] == ["kref", "serve", "--frame", "found.json"]
    assert run("fit", source, "-o", "again.json", *command[4:]).exit_code == 0
    assert Path("again.json").read_bytes() == Path("found.json").read_bytes()


def test_one_cloud_is_called_no_grouping_unless_a_count_is_given():
    rows = np.random.default_rng(0).normal(size=(150, 3))
    source = saved(Path("cloud.csv"), ["a,b,c", *(",".join(map(str, row)) for row in rows)])
    text = report(source, "--no-plot")
    assert "No clear grouping." in text
    assert "kref serve" not in text
    assert not list(Path().glob("*.png"))
    assert "no cluster to look into" in run("explore", source, "--cluster", 1, *QUICK).stderr
    cut = report(source, "--count", 4, *QUICK)
    assert "4 clusters, as asked, but no clear grouping." in cut
    inside = report(source, "--count", 4, "--cluster", 2, *QUICK)
    assert f"Inside cluster 2: {sizes(cut)[1]} records." in inside


def test_filters_combine_and_may_name_an_ignored_field(source):
    where = ("--where", "http.ms > 50", "--where", "kind!=page", "--ignore", "kind")
    text = report(source, *where, *QUICK)
    assert "125 records, 65 matching." in text
    assert sizes(text) == [40, 25]


def test_a_filter_applies_before_sampling_and_keeps_count_of_rejects():
    lines = ['{"http": {"ms": -1}}'] * 9000 + ["{broken", *events()]
    text = report(saved(Path("long.jsonl"), lines), "--where", "http.ms>=0", *QUICK)
    assert "9,125 records, 125 matching." in text
    assert "Rejected 1, first record 9001" in text


def test_drilling_explores_one_cluster(source):
    text = report(source, "--label", "kind", "--cluster", 1, *QUICK)
    assert "Inside cluster 1: 60 records.\nClustering 60 records" in text


@pytest.mark.parametrize(
    ("condition", "value", "holds"),
    [
        ("a<=3", 3, True),
        ("a<3", "2.5", True),
        ("a>3", "many", False),
        ("a=200", 200.0, True),
        ("a==1e3", 1000, True),
        ("a=true", True, True),
        ("a = 'New York'", "New York", True),
        ("a=<0", "<0", True),
        ("a=9007199254740993", 9007199254740992, False),
        ("b!=1", 2, False),
    ],
)
def test_conditions(condition, value, holds):
    assert Condition.parse(condition).holds({"a": value}) is holds


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--where", "retries"], 2, "Quote it for the shell"),
        (["--where", "retries>1 and kind=page"], 2, "Repeat --where"),
        (["--where", "http.sm>1"], 2, "--where 'http.sm' matches no field. Did you mean"),
        (["--where", "http>1"], 1, "None of the 125 records"),
        (["--where", "kind=Page"], 1, "'page'"),
        (["--cluster", 9, *QUICK], 1, "numbered 1 to 3"),
        (["--field", "kind", "--count", 5, *QUICK], 1, "not that many"),
        (["--plot", "plot.bmp"], 2, ".png, .svg or .pdf"),
        (["--plot", "absent/plot.png"], 1, "Cannot write"),
        (["-o", "events.jsonl"], 2, "the same file as the input"),
        (["--measure", "[1,2]"], 2, "2 weights for 4 features"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(source, arguments, status, message):
    before = source.read_bytes()
    result = run("explore", source, *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert list(Path().iterdir()) == [source]
    assert source.read_bytes() == before


def test_one_record_is_too_few_and_odd_names_stay_text():
    source = saved(Path("$x^$.jsonl"), [json.dumps({"$\\frac$\x1b[2J": 1})])
    assert "at least 20 records" in report(source, "--plot", "one.svg")
    lines = [json.dumps({"$\\frac$\x1b[2J": n % 2 + n % 7 / 100}) for n in range(60)]
    text = report(saved(source, lines), "--measure", "std", "--plot", "two.svg")
    assert "\x1b" not in text
    assert "\\x1b[2J" in text
    assert "$\\frac$" in Path("two.svg").read_text()


def test_a_long_file_is_thinned_evenly_and_a_cluster_keeps_only_its_own(monkeypatch):
    monkeypatch.setattr("kref.cli.exploring.showing.MOST_RECORDS", 200)
    settings, showing = Settings(axes="fitted", measure="std", label="kind"), Showing()
    parts = read_parts(saved(Path("long.jsonl"), events((300, 200, 100))), settings)
    finding = find(survey(showing.watch(parts), settings).records[:100], settings)
    shown = list(map(json.loads, showing.values([], finding, "n", "c")))
    assert (showing.total, len(shown)) == (600, 200)
    assert 70 < sum(record["n"] > 300 for record in shown) < 130
    inside = map(json.loads, showing.values([(finding, 0)], finding, "n", "c"))
    assert [r["n"] for r in inside] == [r["n"] for r in shown if r["kind"] == "page"]


def test_serve_shows_the_subset_under_the_view_that_was_found(source, tmp_path):
    options = ("--where", "http.ms>50", "--keep", "kind", "--serve", "--no-open", *QUICK)
    with Replica(tmp_path, *options, command=("explore", source)) as replica:
        assert replica.counted(65)["projected"] == 65
        frame = decode_frame(replica.http.get("/v1/frame").content, "the service")
        assert frame.settings["measure"] == '"std"'
        assert frame.features == ["http.kb", "http.ms", "kind", "retries"]
        assert replica.get("/v1/frames")["pinned"]
        assert replica.get("/v1/frame")["settings"]["measure"] == '"std"'
        assert "not to keep distances" in replica.log
        kept = []
        with replica.http.stream("GET", "/v1/live") as live:
            for line in live.iter_lines():
                if line.startswith("data:"):
                    kept += [p["keep"] for p in json.loads(line[5:]).get("points", [])]
                if len(kept) >= 65:
                    break
        assert {(k["kind"], k["cluster"]) for k in kept} == {("upload", "1"), ("query", "2")}
        lines = source.read_text().splitlines()
        assert all(json.loads(lines[k["record"] - 1])["kind"] == k["kind"] for k in kept)
        assert replica.stop() == 0
    assert not (tmp_path / ".kref").exists()
