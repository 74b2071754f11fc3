import json
import random

import pytest

from tests.support.commands import run
from tests.support.servers import wait_for
from tests.support.service import Replica

rng = random.Random(0)


def prose():
    return " ".join(rng.choices(["we", "like", "this", "shoe", "but", "not", "its", "box"], k=40))


@pytest.mark.parametrize("command", ["check", "project"])
@pytest.mark.parametrize(
    ("record", "said"),
    [
        (lambda n: {"stream": "out", "id": n}, "rests on constants alone ('stream')"),
        (lambda n: {"stars": n % 5, "text": prose()}, "It leaves out 'text' (free text)"),
        (
            lambda n: {"n": n % 5, "by": {f"u{rng.randrange(10**5)}": 1 for _ in range(9)}},
            "rests on 10% of what the records hold. It leaves out 'by.*' (its keys are data)",
        ),
        (lambda n: {"n": n % 5, "id": n, "url": f"https://example.org/{'x' * 200}{n}"}, None),
        (lambda n: {"log": f"Job {n} {'ran' if n % 3 else 'hung'} and " + "so on " * 30}, None),
    ],
)
def test_a_map_of_little_is_called_so(command, record, said, tmp_path):
    (path := tmp_path / "in.jsonl").write_text("\n".join(json.dumps(record(n)) for n in range(99)))
    output = run(command, path).output
    assert said in output if said else "Distrust" not in output


def test_the_status_says_so_too(tmp_path):
    with Replica(tmp_path, "--warmup-records", 50) as replica:
        replica.post("/v1/records", [{"stream": "out"}] * 50)
        wait_for(lambda: "rests on constants alone" in replica.get("/v1/status")["detail"])
