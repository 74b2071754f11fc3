"""Builds the dashboard into every wheel and source distribution, so that no bundle is committed."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = "service/dashboard"
BUILT = "service/kref/api/static"


class DashboardHook(BuildHookInterface[Any]):
    """Runs npm before hatch collects the files."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        build_data["artifacts"].append(f"/{BUILT}")
        # A source distribution carries the page, so installing one needs no Node.
        if (root / "PKG-INFO").exists() and (root / BUILT / "app.js").exists():
            return
        npm = shutil.which("npm")
        if npm is None:
            raise RuntimeError(
                "Building kref from a checkout needs Node.js 20 or later for the dashboard, and "
                "npm is not on PATH. Install Node.js, or install kref from a wheel."
            )
        shutil.rmtree(root / BUILT, ignore_errors=True)
        # Whoever installs a checkout in place goes on to run the linter and the type checker.
        packages = "--include=dev" if version == "editable" else "--omit=dev"
        for arguments in (["ci", "--ignore-scripts", packages], ["run", "build"]):
            subprocess.run([npm, *arguments], cwd=root / SOURCE, check=True)
