"""The page's arithmetic, in Node.js."""

import json
import subprocess

import numpy as np
import pytest

from kref.pipeline.fitting import fit_records
from kref.projection.axes import measure_vector, star_axes, steer
from kref.projection.projector import Projector
from kref.projection.quality import measure_quality
from kref.records.columns import Columns
from kref.schemas.frame import encode_frame
from kref.schemas.settings import Settings
from tests.support.servers import ROOT, program
from tests.support.traffic import records

POWERS = (0.5, 2, 3)
MEASURES = {"std": "std", "variance": "var", "mean": "mean", "median": "median"}
"""The service's name for each of the page's."""
BUNDLE = """
require("esbuild").buildSync({ entryPoints: ["test/mirror.js"], bundle: true, platform: "node" })
"""


def run(name, *arguments, script=None):
    command = [program(name, "Install Node.js 20 or later."), *arguments]
    folder = ROOT / "service" / "dashboard"
    result = subprocess.run(command, cwd=folder, input=script, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_pages_own_unit_tests_pass():
    assert "a full table overwrites its oldest points" in run("npm", "test")


def test_features_measures_and_quality_are_the_services(tmp_path):
    frame = fit_records(records(100), Settings(distance="manhattan"))
    # All below the frame's bounds in one field, whose mean and median are then negative.
    shown = [record | {"kb": record["kb"] - 9} for record in records(100, seed=1)]
    columns, projector = Columns.of(shown, frame.kinds), Projector(frame)
    case = {
        "frame": json.loads(encode_frame(frame)),
        "fields": [*columns.numeric, *columns.nominal],
        "values": columns.values(),
        "powers": POWERS,
    }
    (tmp_path / "case.json").write_text(json.dumps(case))
    script = run("node", "-e", BUNDLE)
    page = json.loads(run("node", "-", tmp_path / "case.json", script=script))

    features = projector.place(columns).features
    assert np.transpose(page["features"]) == pytest.approx(features)
    assert page["quality"] == pytest.approx(measure_quality(projector, columns)["hov3"].pearson)
    assert page["qualityOfNoAxes"] is None
    even = star_axes(features.shape[1])
    assert np.array(page["axes"].pop("none")[0]) == pytest.approx(even)
    for measure, by_power in page["axes"].items():
        for power, axes in zip(POWERS, by_power, strict=True):
            weights = measure_vector(f"{MEASURES[measure]}^{power}", features)
            assert np.array(axes) == pytest.approx(steer(even, weights / abs(weights).max()))
