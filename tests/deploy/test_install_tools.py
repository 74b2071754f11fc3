import shutil

import pytest

from tests.support.servers import ROOT

PROGRAMS = ["redis-server", "chromium", "prometheus", "promtool", "docker-compose", "kustomize"]
PROGRAMS += ["java", "mvn", "alertmanager"]


@pytest.fixture
def install(tmp_path, tool):
    """Runs a copy of the script on a machine that has these programs and no package manager."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "bin").mkdir()

    def run(present, fails, java="17.0.15"):
        for name in "dirname", "id", "sed", "sort", "xargs", "echo", "grep":
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
        for name in present:
            (tmp_path / "bin" / name).touch(0o755)
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2")
        script = tmp_path / "scripts/install-tools.sh"
        return tool("sh", script, env={"PATH": str(tmp_path / "bin")}, fails=fails)

    return run


def test_with_everything_there_it_does_nothing(install, tmp_path):
    (tmp_path / ".tools").mkdir()
    for server in "kafka", "apicurio":
        (tmp_path / ".tools" / server).symlink_to(ROOT / ".tools" / server)
    assert install(PROGRAMS, fails=False) == ""
    assert len(list((tmp_path / ".tools").iterdir())) == 2


def test_a_java_too_old_for_kafka_counts_as_missing(install):
    assert "install default-jre-headless\n" in install(PROGRAMS, fails=True, java="11.0.2")


def test_what_it_cannot_install_is_named_with_its_package(install):
    said = install(["chromium", "prometheus", "docker-compose", "java"], fails=True)
    assert "sudo apt-get install maven prometheus prometheus-alertmanager redis-server\n" in said
    assert "For kustomize: install micromamba" in said
