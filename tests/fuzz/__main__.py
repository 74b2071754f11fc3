"""Fuzzes one of kref's parsers under libFuzzer, which takes any further options.

python -m tests.fuzz message|file|body|text -max_total_time=600
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["kref.formats", "kref.records", "kref.connectors.files"]):
    from tests.fuzz.targets import TARGETS

warnings.simplefilter("error")
[target] = (target for target in TARGETS if target.__name__ == sys.argv[1])
corpus = Path(tempfile.gettempdir(), f"kref-fuzz-{target.__name__}")
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(TARGETS[target]):
    (corpus / str(number)).write_bytes(seed)
options = ["-timeout=10", "-max_len=2000", f"-artifact_prefix={corpus}-", *sys.argv[2:]]
atheris.Setup([sys.argv[0], *options, str(corpus)], target)
atheris.Fuzz()
