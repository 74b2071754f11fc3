import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from kref.cli.loading import load_settings
from kref.cli.main import COMMANDS, kref
from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings
from tests.support.servers import free_port
from tests.support.service import KREF

NO_FLAGS = dict.fromkeys(Settings.model_fields)


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "kref.toml").write_text(text)
        return tmp_path / "kref.toml"

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(config):
    file = config('port = 1\nseed = 1\nWarmup-Records = 1\nkeep = "host"')
    environment = {"KREF_PORT": "2", "KREF_SEED": "2", "KREF_IGNORE": "a b, c"}
    settings = load_settings(file, environment, NO_FLAGS | {"port": "3", "axis_scale": ("ms=2",)})
    assert (settings.port, settings.seed, settings.warmup_records) == (3, 2, 1)
    assert (settings.keep, settings.ignore) == (("host",), ("a b", "c"))
    assert settings.axis_scale == {"ms": 2}


@pytest.mark.parametrize(
    ("text", "environment", "message"),
    [
        ("prot = 1", {}, "no setting `prot`. Did you mean `port`"),
        ('[kafka]\ntopic = "a"', {}, r"without the line \[kafka\]"),
        ("", {"KREF_IGNORED": "user"}, "Rename it to KREF_IGNORE,"),
        ("port = ", {}, "is not TOML"),
        ("workers = 0", {}, r"`workers` in .*kref.toml: .*greater than or equal to 1.* 0"),
        ("", {"KREF_PORT": "tcp://x"}, "KREF_PORT: .*integer.*'tcp://x'"),
        ("", {"KREF_AXIS_SCALE": "ms"}, "expected KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named_with_where_it_came_from(config, text, environment, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(config(text), environment, NO_FLAGS)


def test_a_comma_in_a_variable_may_be_part_of_a_value():
    options = {
        "ssl.cipher.suites": "AES128,AES256",
        "sasl.oauthbearer.extensions": "logicalCluster=lkc-1,identityPoolId=pool-2",
        "retries": "3",
        "ssl.key.password": "a,b.c=d",
    }
    text = ", ".join(f"{name}={value}" for name, value in options.items()).replace("a,b", r"a\,b")
    environment = {"KREF_KAFKA_OPTION": text, "KREF_AXIS_SCALE": "ms=2,kb=3"}

    settings = load_settings(None, environment, NO_FLAGS)

    assert {k: v.get_secret_value() for k, v in settings.kafka_option.items()} == options
    assert settings.axis_scale == {"ms": 2, "kb": 3}


def test_variables_that_are_not_meant_as_settings_are_left_alone():
    names = [
        "URL",
        "CONFIG",
        "TEST_BROKERS",
        "SERVICE_HOST",
        "PORT_8000_TCP",
        "REDIS_PORT",
        "KAFKA_PORT",
    ]
    assert load_settings(None, {f"KREF_{name}": "x" for name in names}, NO_FLAGS) == Settings()


def test_a_table_takes_dotted_keys_numbers_and_truth_values(config):
    file = config("axis_scale = {http.ms = 2}\n[kafka_option]\nlinger.ms = 5\n'check.crcs' = false")
    flags = {"axis_scale": ("http.ms=2",), "kafka_option": ("linger.ms=5", "check.crcs=false")}
    assert load_settings(file, {}, NO_FLAGS) == load_settings(None, {}, flags)


def test_a_bad_secret_is_not_shown(config):
    with pytest.raises(SettingsError, match="token") as error:
        load_settings(config("token = 271828"), {}, NO_FLAGS)
    assert "271828" not in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        (["--topic", "orders"], 2, "Add --brokers"),
        (["--brokers", "localhost"], 2, "Add --topic"),
        (["--frame", "absent.json"], 1, "absent.json"),
        (["--redis", f"redis://127.0.0.1:{free_port()}"], 1, "Check that it is running"),
    ],
    ids=["no brokers", "no topic", "no frame", "no redis"],
)
def test_a_service_that_cannot_start_says_so_in_one_line(tmp_path, arguments, status, remedy):
    command = [*KREF, "serve", "--port", "0", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, remedy in line) == (status, True), line


def every_command():
    for name in COMMANDS:
        command = kref.get_command(click.Context(kref), name)
        yield [name]
        yield from ([name, child] for child in getattr(command, "commands", ()))


@pytest.mark.parametrize("words", list(every_command()), ids=" ".join)
def test_every_command_has_help_with_an_example(words):
    shown = CliRunner().invoke(kref, [*words, "--help"]).output
    assert f"kref {' '.join(words)}" in shown.partition("Example")[2]


def test_the_shell_completes_commands_and_flags():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        environment = {"_KREF_COMPLETE": "bash_complete", **words}
        return CliRunner().invoke(kref, env=environment, prog_name="kref").output.split()

    assert completions("kref se") == ["plain,serve"]
    assert completions("kref serve --work") == ["plain,--workers"]
    assert completions("kref serve --kafka-ca ca") == ["file,ca"]


def test_a_refit_that_is_left_running_does_not_crash_the_exit():
    code = """
import threading, numpy, scipy.spatial.distance
from kref.cli.main import main

def refit():
    while True:
        scipy.spatial.distance.pdist(numpy.ones((300, 50)))

threading.Thread(target=refit, daemon=True).start()
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout[:4]) == (0, "", "kref")
