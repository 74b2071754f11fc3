"""What must start quickly imports little."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("kref.cli.main", {"numpy", "pydantic", "rich"}),
        ("kref.runtime.worker.process", {"river", "fastapi", "matplotlib", "scipy.optimize"}),
    ],
)
def test_nothing_heavy_is_loaded_before_it_is_needed(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy & set(loaded)
