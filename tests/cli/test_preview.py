import pytest

from kref.cli.preview import check_names
from kref.records.messages import PartitionBatch
from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings
from tests.support.decoding import encoded


def previewed(times, **settings):
    part = PartitionBatch(
        None, range(len(times)), encoded(*({"at": time, "ms": 1} for time in times))
    )
    parts, doubts = check_names(
        iter([part]), Settings(time="at", **settings), patience=1, complete=True
    )
    return list(parts) == [part] and not doubts


@pytest.mark.parametrize(
    ("time", "form"),
    [
        ("13/01/2026", "day-first"),
        ("01/13/2026", "month-first"),
        (20260113, "year-first"),
        (46035.5, "spreadsheet"),
        (46035.5, "epoch"),
    ],
)
def test_times_that_read_two_ways_ask_for_a_format(time, form):
    with pytest.raises(SettingsError, match=rf"--time 'at'.*{time}.*--time-format {form}"):
        previewed([None, time])
    assert previewed([None, time], time_format=form)


def test_a_time_field_is_refused_only_if_it_holds_no_time():
    with pytest.raises(SettingsError, match="'soon', is not a time"):
        previewed(["soon", "later"])
    assert previewed(["soon", "2026-01-13"])
