"""The JSON Schemas and the settings page are current, and true of real output."""

import json
import subprocess
import tomllib

import jsonschema
import pytest

from scripts.generate import ROOT, generated
from tests.support.service import KREF
from tests.support.traffic import encoded, records


def validator(name):
    schema = json.loads((ROOT / "schemas" / "json" / f"{name}.schema.json").read_text("utf-8"))
    return jsonschema.Draft202012Validator(schema)


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "run `make generate`"


def test_real_output_fits_the_schemas(tmp_path):
    odd = [{"ms": 900, "kb": 4, "zone": "new", "host": "web-3"}, {"ms": 50}, b"[1"]
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(encoded([*records(1000), *odd])))
    for arguments in (
        "fit in.jsonl -o frame.json --write-config kref.toml",
        "project in.jsonl -o points.jsonl --rejects rejects.jsonl --keep host --with-features",
    ):
        subprocess.run([*KREF, *arguments.split()], cwd=tmp_path, check=True)
    points = list(map(json.loads, (tmp_path / "points.jsonl").read_text().splitlines()))
    assert {"why", "missing", "keep", "features"} <= {key for point in points for key in point}
    for point in points[-50:]:
        validator("point").validate(point)
    validator("reject").validate(json.loads((tmp_path / "rejects.jsonl").read_text()))
    validator("frame").validate(json.loads((tmp_path / "frame.json").read_text()))
    validator("settings").validate(tomllib.loads((tmp_path / "kref.toml").read_text()))
    with pytest.raises(jsonschema.ValidationError):
        validator("point").validate(points[0] | {"kref": "far"})
