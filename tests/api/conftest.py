import pytest

from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.traffic import records


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """A service with no token, on a pinned frame that flags anomalies. Leave it so."""
    with Replica(tmp_path_factory.mktemp("running"), "--warmup-records", 3000) as replica:
        replica.post("/v1/records", records(3000))
        wait_for(lambda: replica.get("/v1/status")["state"] == "running")
        replica.post("/v1/frames/pin")
        replica.counted(3000)
        yield replica
