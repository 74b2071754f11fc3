import json
import re
import signal
import subprocess
import tomllib

import pytest

from kref.schemas.frame import decode_frame
from tests.support.commands import good_lines, json_lines, run, saved
from tests.support.servers import wait_for
from tests.support.service import KREF

ODD = 'say "hi"\x1b[2J\x7f\n'


@pytest.fixture
def source(tmp_path):
    records = [
        json.loads(line)
        | {"id": at, ODD: at % 3, "v": [at * n % 7 for n in range(12)], "kind": "x"}
        for at, line in enumerate(good_lines(40))
    ]
    return saved(tmp_path / "in.jsonl", [*map(json.dumps, records), "oops"])


def frame_in(path):
    return decode_frame(path.read_bytes(), str(path))


def test_each_decision_is_shown_with_its_reason(tmp_path, source):
    report = run("fit", source, "-o", tmp_path / "frame", "--label", "kind").stdout
    for line in (
        "zone +nominal +a category",
        r"v\.0 +numeric +constant so far",
        r"v\.1 to v\.11 +numeric +a number \(10 fields\)",
        "id +an id",
        "kind +the label",
        f"Fitted frame {frame_in(tmp_path / 'frame').id} to 40 records",
        "Rejected 1, first record 41: line 41",
        r"kRef 3D +0\.\d+ \(0\.\d+\)",
    ):
        assert re.search(line, report), line
    assert r"\x1b[2J" in report


def test_written_settings_make_the_same_choices(tmp_path, source):
    config = tmp_path / "kref.toml"
    run("fit", source, "-o", tmp_path / "a", "--nominal", "ms", "--write-config", config)
    run("fit", source, "-o", tmp_path / "b", "--config", config)
    assert ODD in tomllib.loads(config.read_text())["field"]
    assert frame_in(tmp_path / "b").fields == frame_in(tmp_path / "a").fields


def test_a_frame_can_be_refitted_in_place_and_then_used(tmp_path):
    path = tmp_path / "frame.json"
    run("fit", saved(tmp_path / "monday", good_lines(150, seed=1)), "-o", path)
    older, tuesday = frame_in(path), saved(tmp_path / "tuesday", good_lines(150, seed=2))
    report = run("fit", tuesday, "-o", path, "--previous", path).stdout
    assert 0 < float(re.search(rf"Movement from frame {older.id}.*kRef ([\d.]+)", report)[1]) < 0.5
    points = json_lines(run("project", tuesday, "--frame", path).stdout)
    assert {point["frame"] for point in points} == {frame_in(path).id} != {older.id}


def test_the_frame_can_go_to_standard_output(source):
    result = run("fit", source, "-o", "-")
    assert decode_frame(result.stdout_bytes, "output").id in result.stderr


@pytest.mark.parametrize("flag", ["-o", "--write-config"])
def test_the_input_is_never_overwritten(tmp_path, source, flag):
    before = source.read_bytes()
    assert run("fit", source, "-o", tmp_path / "frame", flag, source).exit_code == 2
    assert (source.read_bytes(), list(tmp_path.iterdir())) == (before, [source])


def test_a_file_with_nothing_to_map_says_what_was_left_out(tmp_path):
    result = run("fit", saved(tmp_path / "in", ['{"id":1}', '{"id":2}']), "-o", tmp_path / "frame")
    assert (result.exit_code, (tmp_path / "frame").exists()) == (1, False)
    assert "'id' (an id)" in result.stderr


def test_a_fit_that_is_cut_short_leaves_no_draft(tmp_path):
    command = [*KREF, "fit", "-", "-o", tmp_path / "frame.json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'{"ms":30}\n')
        wait_for(lambda: list(tmp_path.iterdir()))
        process.terminate()
        assert (process.wait(), list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
