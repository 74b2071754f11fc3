import pytest

from kref.connectors.files.preview import check_names
from kref.records.messages import Run
from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings
from tests.support.decoding import encoded


def previewed(times, **settings):
    run = Run(None, range(len(times)), encoded(*({"at": time, "ms": 1} for time in times)))
    runs, doubts = check_names(
        iter([run]), Settings(time="at", **settings), patience=1, complete=True
    )
    return list(runs) == [run] and not doubts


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
