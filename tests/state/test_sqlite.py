"""What can go wrong with the state folder alone."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kref.state.documents import Damaged
from kref.state.sqlite_store import SqliteStore
from kref.state.store import Change


@pytest.mark.parametrize(
    "harm",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"not a database" * 99],
    ids=["emptied", "truncated", "overwritten"],
)
def test_a_damaged_file_is_named_and_left_alone(tmp_path, harm):
    with closing(SqliteStore(tmp_path, "s")) as store:
        store.apply(Change(put={("table", "a"): b"1" * 100_000}))
    file = tmp_path / "state.sqlite"
    file.write_bytes(damaged := harm(file.read_bytes()))
    with pytest.raises(Damaged, match=r"state\.sqlite is damaged.*backup"):
        SqliteStore(tmp_path, "s").table("table")
    assert file.read_bytes() == damaged


def test_those_who_start_together_share_one_private_file(tmp_path):
    def write(name):
        with closing(SqliteStore(tmp_path / "state", "s")) as store:
            store.apply(Change(put={("table", name): b"1"}))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    with closing(SqliteStore(tmp_path / "state", "s")) as store:
        assert sorted(store.table("table")) == list("abcd")
    assert (tmp_path / "state" / "state.sqlite").stat().st_mode & 0o077 == 0
