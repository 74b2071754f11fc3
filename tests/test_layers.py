"""A package imports only those above it, and what must start quickly imports little."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["schemas", "projection", "state", "stream", "api", "cli"]


def imports(package):
    [folder] = ROOT.glob(f"*/kref/{package}")
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", LAYERS)
def test_imports_go_one_way(package):
    used = {name.split(".")[1] for name in imports(package) if name.startswith("kref.")}
    assert package in used
    assert used <= set(LAYERS[: LAYERS.index(package) + 1])


def test_the_mathematics_has_no_input_output_or_clock():
    used = {name.split(".")[0] for name in imports("projection")}
    assert not used & {"os", "sys", "io", "pathlib", "time", "socket", "logging", "threading"}


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("kref.cli.main", {"numpy", "pydantic", "rich"}),
        ("kref.stream.worker.process", {"river", "fastapi", "matplotlib", "scipy.optimize"}),
    ],
)
def test_nothing_heavy_is_loaded_before_it_is_needed(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy & set(loaded)
