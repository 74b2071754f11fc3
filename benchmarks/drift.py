"""Refits on a steady stream and on a drifting one, and what they do for the map.

python -m benchmarks.drift --data DIR
"""

import random
from collections import Counter
from statistics import fmean

import numpy as np
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from benchmarks.datasets import data_parser, load
from benchmarks.playback import play, run_of
from kref.pipeline.fitting import fit_records
from kref.projection.projector import Projector
from kref.records.columns import Columns
from kref.schemas.settings import Settings

WARMUP = 1000
WINDOW = 500


def main():
    data = data_parser(__doc__).parse_args().data
    with threadpool_limits(1):
        adult = load(data, "adult").records
        for seed in range(3):
            random.Random(seed).shuffle(adult)
            report_refits(f"adult, shuffle {seed}", play([run_of(adult)], Settings()))
        elec2 = load(data, "elec2").records
        following = play([run_of(elec2)], Settings(), with_features=True)
        report_refits("elec2 in order", following)
        first = fit_records(elec2[:WARMUP], Settings())
        pinned = play([run_of(elec2)], Settings(), first, with_features=True)
        whole = fit_records(elec2[::10], Settings())
        hindsight = Projector(whole).place(Columns.of(elec2, whole.kinds)).features
        print("elec2, Pearson quality in windows of 500 records: mean, worst")
        for name, played in ("with refits", following), ("first frame pinned", pinned):
            own = qualities(played, [point.features for point in played.points])
            common = qualities(played, hindsight)
            print(
                f"  {name:20} own features {fmean(own):.3f}, {min(own):.3f}; "
                f"features of the whole file {fmean(common):.3f}, {min(common):.3f}; "
                f"flagged {played.flags.mean():.1%}"
            )


def report_refits(name, played):
    reasons = Counter(entry.reason.partition(":")[0] for entry in played.replayed.history)
    print(f"{name}: {dict(reasons)}; flagged {played.flags.mean():.2%}", flush=True)


def qualities(played, features):
    """Refits come at multiples of 1,000 records, so each window is of one frame."""
    places = [point.kref for point in played.points]
    return [
        np.corrcoef(pdist(features[at : at + WINDOW]), pdist(places[at : at + WINDOW]))[0, 1]
        for at in range(WARMUP, len(places) - WINDOW, WINDOW)
    ]


if __name__ == "__main__":
    main()
