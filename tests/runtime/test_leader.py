import sqlite3
import time
from contextlib import closing

from kref.runtime.leader.election import Election
from kref.schemas.settings import Settings
from kref.state.frames import Frames
from kref.state.opening import claim_id, open_store
from tests.support.servers import wait_for


def test_a_slow_step_is_reported_and_earns_a_longer_lease(tmp_path):
    settings = Settings(state_dir=tmp_path, stall_seconds=2)
    with (
        closing(open_store(settings)) as store,
        closing(sqlite3.connect(tmp_path / "state.sqlite", isolation_level=None)) as other,
    ):

        def lease_left():
            return (
                other.execute("SELECT expires FROM leases WHERE name = 'keeper'").fetchone()[0]
                - time.time()
            )

        election = Election(store, claim_id(store), Frames(store), settings)
        election.start()
        try:
            assert election.failure is None
            usual = lease_left()
            other.execute("BEGIN IMMEDIATE")
            assert "stuck" in wait_for(lambda: election.failure)
            other.execute("ROLLBACK")
            wait_for(lambda: election.failure is None)
            wait_for(lambda: lease_left() > usual + 3)
        finally:
            election.stop(time.monotonic() + 5)
