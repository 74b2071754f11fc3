"""`kref project`, from a file to a file, as a process of its own."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import pyarrow
from pyarrow import parquet

from benchmarks.speed import workloads
from benchmarks.speed.peers import river_bytes_to_bytes
from benchmarks.speed.result import Result, costlier, faster, in_turns

SHORT, LONG = 100_000, 600_000
_FOLDER = tempfile.TemporaryDirectory()


def kref_seconds(*arguments):
    command = [Path(sys.executable).with_name("kref"), *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and b"First reject" not in said, said.decode()
    return usage.ru_utime + usage.ru_stime


@cache
def file_of(make, count, suffix=".jsonl"):
    """This many of the records, or lines, that `make` gives."""
    records, path = make(), Path(tempfile.mkdtemp(dir=_FOLDER.name), f"input{suffix}")
    if suffix == ".parquet":
        table = pyarrow.Table.from_pylist(records)
        parquet.write_table(table.take([at % len(records) for at in range(count)]), path)
    elif suffix == ".csv":
        with path.open("w", newline="") as file:
            rows = workloads.repeated([list(record.values()) for record in records], count)
            csv.writer(file).writerows([list(records[0]), *rows])
    else:
        lines = workloads.as_json(records) if suffix == ".jsonl" else records
        path.write_bytes(b"\n".join([*workloads.repeated(lines, count), b""]))
    return path


def project_seconds(path, *options):
    output = Path(_FOLDER.name, "points" + path.suffix.replace(".log", ".jsonl"))
    return kref_seconds("project", path, "-o", output, *options)


def project_speed(make, suffix=".jsonl", *options, short=SHORT, long=LONG):
    """Records per CPU-second between a short file and a long one, which leaves start-up out."""
    less, more = (project_seconds(file_of(make, n, suffix), *options) for n in (short, long))
    return (long - short) / (more - less)


def frame_of(path):
    kref_seconds("fit", path, "-o", frame := path.with_name("frame.json"))
    return frame


def river_speed(count=20_000):
    messages = workloads.as_json(workloads.flat_records()[:count])
    river_bytes_to_bytes(messages[:1])  # It imports river.
    start = time.process_time()
    river_bytes_to_bytes(messages)
    return count / (time.process_time() - start)


def against_river():
    speeds = in_turns(partial(project_speed, workloads.flat_records), river_speed)
    yield faster("`kref project`, against river", *speeds, 8)


def tables():
    suffixes = ".jsonl", ".parquet", ".csv"
    usual, *speeds = in_turns(
        *(partial(project_speed, workloads.flat_records, s) for s in suffixes)
    )
    for name, speed, target in zip(("Parquet", "CSV"), speeds, (0.6, 1), strict=True):
        yield costlier(f"{name} to {name}, against JSON Lines", speed, usual, target)


def logs():
    lines = partial(workloads.log_lines, 300_000)
    speed = project_speed(lines, ".log", short=50_000, long=300_000)
    what = "`kref project` on log lines"
    yield Result(what, f"{speed:,.0f}", "a second", "≥ 100,000", speed >= 100_000)


def wide():
    path = file_of(partial(workloads.flat_records, 20_000, 196), 20_000)
    run = partial(project_seconds, path)
    fitted, given = in_turns(run, partial(run, "--frame", frame_of(path)))
    what = "20,000 records of 200 fields, against the same with `--frame`"
    yield costlier(what, 20_000 / fitted, 20_000 / given, 1.7)


def anomalies():
    frame = frame_of(file_of(workloads.flat_records, 10_000))

    def speed(make):
        return project_speed(make, ".jsonl", "--frame", frame, short=10_000, long=210_000)

    odd, usual = in_turns(
        *(partial(speed, m) for m in (workloads.odd_records, workloads.flat_records))
    )
    yield costlier("Traffic that is all anomalies, against none", odd, usual, 1.5)


def start_up():
    path = file_of(workloads.flat_records, 100)
    project, help = in_turns(partial(project_seconds, path), partial(kref_seconds, "--help"))
    what = "`kref project` on 100 records"
    yield Result(
        what, f"{project:.2f} s", f"`--help` takes {help:.2f} s", "≤ 0.8 s", project <= 0.8
    )
