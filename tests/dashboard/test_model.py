import subprocess

from tests.support.servers import ROOT, program


def test_the_pages_own_unit_tests_pass():
    npm = program("npm", "Install Node.js 20 or later.")
    result = subprocess.run(
        [npm, "test"], cwd=ROOT / "service" / "dashboard", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "a full table overwrites its oldest points" in result.stdout
