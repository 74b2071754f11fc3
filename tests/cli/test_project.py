import base64
import csv
import gzip
import json
import math
import os
import pty
import signal
import stat
import subprocess
import sys
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from tests.support.commands import good_lines, json_lines, run, saved
from tests.support.traffic import records

KREF = [sys.executable, "-m", "kref.cli"]


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frame")
    run("fit", saved(folder / "in.jsonl", good_lines(60)), "-o", folder / "frame.json")
    return folder / "frame.json"


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path / "in.jsonl", good_lines(30))


def points_of(*arguments):
    result = run("project", *arguments)
    assert result.exit_code == 0, result.stderr
    return json_lines(result.stdout)


def test_three_records_give_three_finite_points(tmp_path):
    points = points_of(saved(tmp_path / "in", ['{"ms":12}', '{"ms":40}', '{"ms":20,"kb":7}']))
    assert [point["id"] for point in points] == ["1", "2", "3"]
    assert all(math.isfinite(x) for p in points for x in [*p["kref"], *p["hov3"], p["score"]])
    assert len({tuple(point["kref"]) for point in points}) == 3


@pytest.mark.parametrize("bad", ["NaN", "1e999", "null", '"fast"', "9" * 400], ids=lambda v: v[:6])
def test_a_bad_value_is_a_missing_one_and_disturbs_nothing(tmp_path, bad):
    good = good_lines(30)

    def project(odd):
        lines = [*good[:9], f'{{{odd}"kb":4,"zone":"a"}}', *good[9:], "{}"]
        return points_of(saved(tmp_path / "in", lines), "--rejects", tmp_path / "rejects")

    points = project(f'"ms":{bad},')
    (reject,) = json_lines((tmp_path / "rejects").read_text())
    assert (len(points), points[9]["missing"], reject["id"]) == (31, ["ms"], "32")
    assert reject["reason"]
    assert points == project("")


def test_numbers_mix_as_text_integers_and_floats(tmp_path):
    lines = [f'{{"http":{{"ms":{ms}}}}}' for ms in ('"41.5"', 3, 3.5, 41.5)]
    points = points_of(saved(tmp_path / "in", lines), "--scaling", "minmax", "--with-features")
    assert [p["features"] for p in points] == [[1], [0], [pytest.approx(0.5 / 38.5)], [1]]


def test_a_table_gives_the_points_of_its_json(tmp_path, source, frame):
    rows = [";".join(map(str, json.loads(line).values())) for line in good_lines(30)]
    table = saved(
        tmp_path / "in.csv", ["Export", "ms;kb;zone", *(r.replace(".", ",") for r in rows)]
    )
    assert points_of(table, "--frame", frame) == points_of(source, "--frame", frame)


def test_the_order_of_keys_does_not_change_the_map(tmp_path, source):
    lines = [json.dumps(dict(reversed(json.loads(line).items()))) for line in good_lines(30)]
    assert points_of(saved(tmp_path / "reversed", lines)) == points_of(source)


def test_rejects_are_summed_up_and_kept(tmp_path, frame):
    table = saved(tmp_path / "in.csv", ["ms,kb,zone", "30,4,a", "", "31,4", "32,5,b"])
    result = run("project", table, "--frame", frame, "--rejects", tmp_path / "rejects")
    (reject,) = json_lines((tmp_path / "rejects").read_text())
    assert [point["id"] for point in json_lines(result.stdout)] == ["1", "3"]
    assert (reject["id"], base64.b64decode(reject["original"])) == ("2", b"31,4")
    assert "Projected 2 records: 0 anomalies, 1 reject, 1 frame." in result.stderr
    assert "record 2: line 4 has 2 cells" in result.stderr


def test_the_summary_shows_the_quality_beside_pca(source):
    summary = run("project", source).stderr
    assert "Pearson (PCA)" in summary
    assert "\x1b" not in summary


@pytest.mark.parametrize("flag", ["--field", "--ignore", "--nominal", "--keep", "--label"])
def test_a_misspelt_field_stops_the_command(source, flag):
    result = run("project", source, flag, "zoen")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"{flag} 'zoen' matches no field. Did you mean 'zone'?" in result.stderr


def test_a_field_that_is_empty_or_comes_late_is_not_misspelt(tmp_path, frame):
    lines = ['{"ms":30,"note":null}', *good_lines(6000), '{"ms":30,"email":"a@example.org"}']
    flags = ["--ignore", "note", "--ignore", "email", "--frame", frame]
    assert len(points_of(saved(tmp_path / "in", lines), *flags)) == 6002


@pytest.mark.parametrize("flag", ["-o", "--rejects"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_output_that_is_an_input_is_refused(tmp_path, source, frame, flag, link):
    own_frame = saved(tmp_path / "frame.json", [frame.read_text()])
    for target in (source, own_frame):
        before, alias = target.read_bytes(), tmp_path / f"alias-{target.name}"
        if link:
            link(target, alias)
        files = set(tmp_path.iterdir())
        result = run("project", source, "--frame", own_frame, flag, alias if link else target)
        assert (result.exit_code, result.stdout) == (2, "")
        assert "is the same file as" in result.stderr
        assert (target.read_bytes(), set(tmp_path.iterdir())) == (before, files)


def test_two_outputs_may_not_share_a_file(tmp_path, source):
    assert run("project", source, "-o", tmp_path / "x", "--rejects", tmp_path / "x").exit_code == 2


def test_redirection_cannot_overwrite_the_input_either(source):
    with source.open("rb") as stdin, source.open("ab") as stdout:
        done = subprocess.run([*KREF, "project", "-"], stdin=stdin, stdout=stdout)
    assert (done.returncode, source.read_text().splitlines()) == (2, good_lines(30))


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
@pytest.mark.parametrize("content", [b"", b"{broken\n", b'[{"ms":30},{"ms":31},{"ms"'])
def test_a_failed_run_leaves_the_earlier_output(tmp_path, frame, name, content):
    (source := tmp_path / "in.json").write_bytes(content)
    output = saved(tmp_path / name, ["good"])
    assert run("project", source, "-o", output, "--frame", frame).exit_code == 1
    assert (output.read_text(), set(tmp_path.iterdir())) == ("good\n", {source, output})


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path, source, frame):
    (real := saved(tmp_path / "real", ["old"])).chmod(0o600)
    (link := tmp_path / "out.jsonl.gz").symlink_to(real)
    run("project", source, "--frame", frame, "-o", link)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o600)
    assert len(gzip.decompress(real.read_bytes()).splitlines()) == 30


def test_pipes_and_descriptors_are_written_to_not_replaced(tmp_path, source, frame):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run("project", source, "--frame", frame, "-o", pipe)
        assert (pipe.is_fifo(), len(json_lines(reader.read()))) == (True, 30)
    log = saved(tmp_path / "log", ["{}"])
    with log.open("a") as file:
        run("project", source, "--frame", frame, "-o", f"/dev/fd/{file.fileno()}")
    assert len(json_lines(log.read_text())) == 31


def test_tables_hold_the_points_and_text_stays_text(tmp_path, frame):
    notes = ["=1+1", "@SUM(A1)", "-2+3", 'a,\r"b"', "-5", None]
    lines = [json.dumps({"ms": 30 + at, "note": note, "n": at}) for at, note in enumerate(notes)]
    arguments = [saved(tmp_path / "in", lines), "--frame", frame, "--keep", "note", "--keep", "n"]
    points = points_of(*arguments)
    run("project", *arguments, "-o", tmp_path / "out.CSV")
    run("project", *arguments, "-o", tmp_path / "out.parquet")
    with (tmp_path / "out.CSV").open(newline="") as file:
        rows = list(csv.DictReader(file))
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert [row["keep.note"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2+3", *notes[3:5], ""]
    assert (table["keep.note"], table["keep.n"]) == (notes, list(range(6)))
    assert table["kref_2"] == [float(r["kref_2"]) for r in rows] == [p["kref"][1] for p in points]
    assert (list(table), table["missing"][0]) == (list(rows[0]), "kb; zone")


@pytest.mark.parametrize(
    ("first", "later"), [(b'{"ms":30}\n', b'{"ms":31}\n'), (b"ms,kb\n30,4\n", b"31,5\n")]
)
def test_points_come_as_lines_arrive_and_a_closed_pipe_ends_quietly(frame, first, later):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*KREF, "project", "-", "--frame", frame], bufsize=0, **pipes) as process:
        for number, line in enumerate([first, later], 1):
            process.stdin.write(line)
            assert json.loads(process.stdout.readline())["id"] == str(number)
        process.stdout.close()
        process.stdin.write(later)
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGPIPE


def test_a_terminal_shows_progress_and_a_signal_leaves_no_draft(tmp_path, frame):
    ours, theirs = pty.openpty()
    command = [*KREF, "project", "-", "--frame", frame, "-o", tmp_path / "out"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        process.stdin.write(b'{"ms":30}\n' * 7)
        process.stdin.flush()
        shown = b""
        while b"7 records" not in shown:
            shown += os.read(ours, 4096)
        process.terminate()
        with suppress(OSError):
            while os.read(ours, 4096):
                pass
    os.close(ours)
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_incidents_are_written_and_listed_and_need_nothing_after_they_opened(tmp_path):
    items = records(5000)
    for at, record in enumerate(items):
        record["at"] = 1_700_000_040_000 + 1000 * at
        record["ms"] += 500 * (3600 <= at < 3900)

    def backtest(until):
        source = saved(tmp_path / "in.jsonl", [json.dumps(r) for r in items if r["at"] <= until])
        quick = "--placement", "corners", "--axes", "even"
        result = run("project", source, *quick, "--time", "at", "--incidents", tmp_path / "found")
        return json_lines((tmp_path / "found").read_text()), result.stderr

    [incident], summary = backtest(math.inf)
    assert (incident["start"], incident["resolution"]) == (items[3600]["at"], "recovered")
    assert f"2023-11-14 23:14:00 UTC: {incident['title']} (recovered)" in summary
    [early], _ = backtest(incident["opened"])
    assert (early["start"], early["opened"]) == (incident["start"], incident["opened"])
