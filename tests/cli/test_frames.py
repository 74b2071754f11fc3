import json

import pytest
from click.testing import CliRunner

from kref.cli.main import kref
from kref.pipeline.fitting import fit_records
from kref.schemas.frame import decode_frame, encode_frame
from kref.schemas.settings import Settings
from tests.support.servers import free_port, wait_for
from tests.support.service import Replica
from tests.support.traffic import records

TOKEN = "a-token-for-these-tests"


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    options = "--warmup-records", 200, "--token", TOKEN
    with Replica(tmp_path_factory.mktemp("frames"), *options) as replica:
        replica.http.headers["authorization"] = f"Bearer {TOKEN}"
        replica.post("/v1/records", records(200))
        replica.counted(200)
        wait_for(lambda: replica.answers("/v1/quality"))
        yield replica


@pytest.fixture
def run(replica):
    def run(*arguments, status=0, input=None, **env):
        env = {"KREF_TOKEN": TOKEN, "KREF_PORT": str(replica.port), "KREF_URL": None, **env}
        result = CliRunner().invoke(kref, ["frames", *map(str, arguments)], input, env, False)
        assert result.exit_code == status, result.output
        return result

    replica.post("/v1/frames/unpin")
    return run


def history(run):
    return json.loads(run("list", "--json").stdout)


def test_a_frame_is_exported_replaced_and_rolled_back_to(run, tmp_path):
    run("export", "-o", tmp_path / "frame.json")
    exported = decode_frame((tmp_path / "frame.json").read_bytes(), "the export")
    assert exported.id == history(run)["current"]

    other = fit_records(records(300, seed=1), Settings())
    assert other.id in run("import", "-", input=encode_frame(other)).stderr
    assert decode_frame(run("export").stdout_bytes, "the export") == other
    assert decode_frame(run("export", exported.id).stdout_bytes, "the export") == exported

    assert f"{exported.id} is pinned" in run("rollback").stderr
    *_, newest, pinned = run("list").stdout.splitlines()
    assert pinned.split()[:2] == ["pinned", exported.id] and pinned.endswith("rolled back")
    assert newest.split()[0] == other.id and newest.endswith("%  imported")


def test_a_pin_holds_off_refits_until_it_is_taken_out(run):
    first = history(run)["frames"][0]["id"]
    run("pin", first)
    assert (history(run)["current"], history(run)["pinned"]) == (first, True)
    assert "pinned" in run("refit", status=1).stderr
    run("unpin")
    run("refit")
    after = history(run)
    assert (after["frames"][-1]["reason"], after["pinned"]) == ("requested", False)


def test_show_lists_the_fields_with_their_names_as_text(run):
    sample = [{"ms": r["ms"], "\x1b[2Jzone": r["zone"]} for r in records(100)]
    frame = fit_records(sample, Settings())
    run("import", "-", input=encode_frame(frame))
    shown = run("show").stdout
    assert frame.id in shown and "\\x1b[2Jzone  nominal, 3 categories" in shown


def test_the_service_is_found_by_url_port_or_settings_file(run, replica, tmp_path):
    (tmp_path / "kref.toml").write_text(f'port = {replica.port}\ntoken = "{TOKEN}"')
    expected = history(run)["current"]
    for where in [
        ("--url", f"{replica.url}/", "--token", TOKEN),
        ("--url", f"localhost:{replica.port}", "--token", TOKEN),
        ("--port", replica.port, "--token", TOKEN),
        ("--config", tmp_path / "kref.toml"),
    ]:
        assert expected in run("list", *where, KREF_PORT=None, KREF_TOKEN=None).stdout


def test_each_failure_gets_one_clear_message(run, replica, tmp_path):
    kept = tmp_path / "kept.json"
    kept.write_text("{}")
    assert "Those kept are" in run("export", "abc", "-o", kept, status=1).stderr
    assert kept.read_text() == "{}"
    assert "kept.json is not a frame" in run("import", kept, status=1).stderr
    assert "needs its token" in run("list", status=1, KREF_TOKEN=None).stderr
    assert "refused the token" in run("list", status=1, KREF_TOKEN="wrong").stderr
    assert "Start `kref serve`" in run("list", "--port", free_port(), status=1).stderr
    with_password = replica.url.replace("//", "//me:hunter2@")
    assert "hunter2" not in run("list", "--url", with_password, status=2).stderr
