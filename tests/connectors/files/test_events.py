"""Files of batches, lines of text and OTLP."""

import json

import pytest

from kref.connectors.files import Reader, read_parts
from kref.schemas.settings import Settings
from tests.formats.test_otlp import SIGNALS, protobuf
from tests.support.decoding import decode, records_of
from tests.support.producers import APP, APP_JSON, EVERY, LINES

TEXTS = {
    **{name: line for name, (line, _) in LINES.items() if name != "rfc 5424"},
    "semicolons": "Jan  1 00:00:{n:02} box sshd: login failed; user=u{n}",
    "commas": "2026-01-01 00:00:{n:02} INFO request done, status 200, took {n} ms",
    "log4j": "2026-01-01 00:00:{n:02},{n:03} - worker {n} is ready",
    "as many words in each": "00:00:{n:02} INFO request took {n} ms",
    "no times": "Connection from user{n} closed, will try again",
    "statsd": "api.wait:{n}|ms|#zone:a",
    "brackets": "[main] worker {n} is ready",
    "bars": "00:00:{n:02} INFO job {n} | the queue is empty",
}
TABLES = {
    "prose in a column": "id,note\n" + "{n},the disk is nearly full\n" * 30,
    "no header": "2026-01-01 00:00:00,{n},the disk is nearly full\n" * 30,
    "pairs in a column": "ms,query\n" + "{n},a=1 b=2\n" * 30,
    "one column": "zone\n" + "north west\n" * 30,
    "spaces": "zone ms\n" + "north {n}\n" * 30,
    "questions": "How old are you?;Where do you live?\n" + "{n};Where the river ends\n" * 30,
}
ZEEK = "#separator \\x09\n#fields\tts\tproto\tnote\n#types\ttime\n1.5\ttcp\ta b\n2.5\t-\t(empty)\n"
IIS = '#Version: 1.0\n#Fields: date time agent\n2026-01-01 08:30:00 "a b"\n'


def records_in(path, content):
    path.write_bytes(content)
    parts = list(read_parts(path, Settings()))
    values = [value for part in parts for value in part.values]
    assert [offset for part in parts for offset in part.offsets] == list(range(1, len(values) + 1))
    decoded = decode(values)
    assert not decoded.several and not any(part.faults for part in parts)
    return records_of(decoded)


@pytest.mark.parametrize("name", EVERY)
def test_a_file_gives_the_records_that_a_topic_would(tmp_path, name):
    sent, _ = EVERY[name]
    messages = [sent] if sent.startswith(b"\x1f") else [sent] * 3
    assert records_in(tmp_path / "input", b"\n".join(messages)) == records_of(decode(messages))


@pytest.mark.parametrize("kind", SIGNALS)
def test_otlp_is_read_bare_or_after_its_length(tmp_path, small_blocks, kind):
    sent = protobuf(kind, SIGNALS[kind][0])
    for content in (sent * 2, (len(sent).to_bytes(4) + sent) * 2):
        assert records_in(tmp_path / "input", content) == records_of(decode([sent] * 2))


def test_ids_count_events_and_a_broken_line_spoils_no_other(read):
    lines = [json.dumps([APP, 7, APP]), "[]", '[{"ms":', json.dumps({"events": [APP, APP]})]
    records, rejects, _ = read("\n".join([*lines, APP_JSON]))
    assert records == [APP] * 5
    assert {number: original for number, (original, _) in rejects.items()} == {
        2: b"7",
        4: b'[{"ms":',
    }


@pytest.mark.parametrize("name", TEXTS)
def test_text_is_not_read_as_a_table(read, name):
    lines = [
        TEXTS[name].replace("{n:02}", f"{n:02}").replace("{n:03}", f"{n:03}") for n in range(40)
    ]
    lines = [line.replace("{n}", str(n)) for n, line in enumerate(lines)]
    assert read("\n".join(lines)).records == lines


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_not_read_as_text(tmp_path, name):
    lines = TABLES[name].splitlines()
    (path := tmp_path / "input").write_text("\n".join(x.format(n=n) for n, x in enumerate(lines)))
    with Reader(path, Settings()) as reader:
        assert reader.is_table


def test_a_fields_line_names_the_columns_in_a_file_and_in_a_message(tmp_path, read):
    wanted = [
        {"ts": "1.5", "proto": "tcp", "note": "a b"},
        {"ts": "2.5"},
        {"time": "2026-01-01T08:30:00", "agent": "a b"},
    ]
    content = (ZEEK + "#close\n" + IIS).encode()
    assert records_in(tmp_path / "input", content) == records_of(decode([content])) == wanted
    assert "line 6: expected 3 cells" in read(ZEEK + "3.5\ttcp\n").rejects[3][1]


@pytest.mark.parametrize("title", ["Connections\n", "\nExport\t\t\nMade by ops, 2026\n\n"])
def test_a_title_above_a_fields_line_changes_nothing(read, title):
    assert read(title + ZEEK)[:2] == read(ZEEK)[:2]
    assert read(title + IIS)[:2] == read(IIS)[:2]
