from kref.pipeline.fitting import fit_records
from kref.runtime.viewing import place
from kref.schemas.settings import Settings
from tests.support.traffic import records


def test_a_point_is_raised_if_it_was_flagged_whatever_the_new_frame_makes_of_it():
    frame = fit_records(records(1500), Settings())
    usual, threshold = {"ms": 50, "kb": 4, "zone": "a"}, frame.baseline.threshold
    scores, flags = [0, threshold - 1, threshold + 1], [False, True, False]
    plain, flagged, unflagged = place(frame, [usual] * 3, scores, flags).kref
    assert flagged[:2] == plain[:2]
    assert plain[2] < unflagged[2] < frame.mix.height <= flagged[2]
