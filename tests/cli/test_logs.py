import json
import logging

import pytest

from kref.cli.logs import Repeats, set_up_logs


@pytest.fixture(autouse=True)
def own_handlers(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])


def test_logs_are_json_away_from_a_terminal(capsys):
    set_up_logs("auto")
    logging.getLogger("kref.test").warning("Waiting: %s", "Redis\nat localhost")
    line = json.loads(capsys.readouterr().err)
    assert (line["level"], line["message"]) == ("warning", "Waiting: Redis\nat localhost")


def test_a_field_name_cannot_drive_the_terminal(capsys):
    set_up_logs("text")
    logging.getLogger("kref.test").info("drift: %s", "\x1b[2Jms")
    assert capsys.readouterr().err.endswith("info    drift: \\x1b[2Jms\n")


def test_repeats_are_held_back_and_then_counted():
    repeats = Repeats()
    lines = [logging.makeLogRecord({"msg": "down", "created": at}) for at in (100, 101, 102, 131)]
    shown = [line.getMessage() for line in lines if repeats.filter(line)]
    assert shown == ["down", "down (repeated 2 times)"]
