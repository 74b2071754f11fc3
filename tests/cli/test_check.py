import re
import tomllib

import pytest

from tests.support.commands import good_lines, run, saved
from tests.support.registry import FakeRegistry
from tests.support.servers import free_port
from tests.support.topics import create_topic, partition_count, produce


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def orders(brokers, topic):
    name = topic(2)
    produce(brokers, name, [*(line.encode() for line in good_lines(50)), b"{broken"])
    return name


def outcomes(result):
    return {
        subject: word for word, subject in re.findall(r"(?m)^(ok|skip|FAIL) +(\w+)", result.stdout)
    }


def test_a_sound_set_up_passes_and_nothing_changes(
    tmp_path, brokers, orders, shared_redis, redis_url
):
    with FakeRegistry() as registry:
        result = run(
            *("check", "--brokers", brokers, "--topic", orders, "--redis", redis_url),
            *("--registry", registry.url, "--write-config", "kref.toml"),
        )
    assert (result.exit_code, list(outcomes(result).values())) == (0, ["ok"] * 7)
    assert f"read 50 records from {orders}; rejected 1" in result.stdout
    assert tomllib.loads((tmp_path / "kref.toml").read_text())["field"] == ["ms", "kb", "zone"]
    with shared_redis.client() as client:
        assert (client.dbsize(), partition_count(brokers, f"{orders}.points")) == (0, 0)


def test_every_failure_is_reported_and_no_password(brokers):
    nobody = f"127.0.0.1:{free_port()}"
    result = run(
        *("check", "--brokers", brokers, "--topic", "absent", "--frame", "absent.json"),
        *("--redis", f"redis://:hunter2@{nobody}", "--registry", f"http://{nobody}"),
    )
    failed = {subject for subject, word in outcomes(result).items() if word == "FAIL"}
    assert (result.exit_code, failed) == (1, {"settings", "state", "kafka", "registry"})
    assert "hunter2" not in result.output


def test_outputs_of_another_writer_and_a_misspelt_field_fail(brokers, orders):
    produce(brokers, create_topic(brokers, name=f"{orders}.points"), [b"{}"])
    result = run("check", "--brokers", brokers, "--topic", orders, "--ignore", "zoen")
    assert (outcomes(result)["outputs"], outcomes(result)["records"]) == ("FAIL", "FAIL")
    assert "--output-prefix" in result.stdout
    assert "Did you mean 'zone'?" in result.stdout


def test_a_file_shows_its_fields_and_no_state_is_made(tmp_path):
    source = saved(tmp_path / "in.csv", ["id,ms", "1,30", "2,45"])
    result = run("check", source)
    assert (result.exit_code, list(tmp_path.iterdir())) == (0, [source])
    assert re.search(r"ms +numeric.*\n.*\n +id +an id", result.stdout)


def test_an_open_address_needs_a_token_and_state_needs_a_folder(tmp_path):
    result = run(
        "check", "--host", "0.0.0.0", "--state-dir", saved(tmp_path / "file", []) / "state"
    )
    assert (outcomes(result)["settings"], outcomes(result)["state"]) == ("FAIL", "FAIL")
