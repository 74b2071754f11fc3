import shutil

import pytest

from tests.support.servers import ROOT

PROGRAMS = ["redis-server", "chromium", "prometheus", "promtool", "docker-compose", "kustomize"]


@pytest.fixture
def install(tmp_path, tool):
    """Runs a copy of the script on a machine that has these programs and no package manager."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "bin").mkdir()

    def run(present, fails):
        for name in "dirname", "id", "sed", "sort", "xargs", "echo":
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
        for name in present:
            (tmp_path / "bin" / name).touch(0o755)
        script = tmp_path / "scripts/install-tools.sh"
        return tool("sh", script, env={"PATH": str(tmp_path / "bin")}, fails=fails)

    return run


def test_with_everything_there_it_does_nothing(install, tmp_path):
    assert install(PROGRAMS, fails=False) == ""
    assert not (tmp_path / ".tools").exists()


def test_what_it_cannot_install_is_named_with_its_package(install):
    said = install(["chromium", "prometheus", "docker-compose"], fails=True)
    assert "sudo apt-get install prometheus redis-server\n" in said
    assert "For kustomize: install micromamba" in said
