"""Running the file commands in this process, which is many times quicker than starting one."""

import json

from click.testing import CliRunner

from kref.cli.main import kref
from tests.support.traffic import records


def run(*arguments):
    return CliRunner().invoke(kref, list(map(str, arguments)), catch_exceptions=False)


def json_lines(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


def good_lines(count, seed=0):
    return [json.dumps(record) for record in records(count, seed)]


def saved(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path
