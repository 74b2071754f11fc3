"""One round of exploration, from flat records to the settings that show what it found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kref.pipeline.fitting import fit_records
from kref.projection.derived import with_derived
from kref.projection.exploration.search import MEASURES, Exploration, assign, classify, explore
from kref.projection.projector import Projector
from kref.records.columns import Columns, Floats, Indices
from kref.schemas.errors import KrefError
from kref.schemas.record import Record
from kref.schemas.settings import Settings


@dataclass(frozen=True)
class Finding:
    """An exploration, with the records that it was made on."""

    records: list[Record]
    columns: Columns
    features: Floats
    projector: Projector
    """Gives the features; its views are not the one that was found."""
    exploration: Exploration
    clusters: Indices
    """For each record, from 0; -1 if it is in none."""
    settings: Settings
    """The user's, with the measure and the axes that were found."""

    def members(self, number: int) -> list[Record]:
        """The records of the cluster with this number in the report."""
        found = self.exploration.found
        if found is None:
            raise KrefError(
                f"--cluster {number}: there is no clear grouping here, so no cluster to look into."
            )
        if number > found.count:
            raise KrefError(f"--cluster {number}: the clusters are numbered 1 to {found.count}.")
        return [self.records[row] for row in np.flatnonzero(self.clusters == number - 1)]

    def classify(self, records: Sequence[Record]) -> Indices:
        """`clusters`, for records that were not sampled."""
        frame = self.projector.frame
        columns = Columns.of(with_derived(records, frame), frame.kinds)
        others = self.projector.place(columns).features
        return classify(others, self.features, self.exploration)


def find(records: Sequence[Record], settings: Settings, count: int | None = None) -> Finding:
    """Try every measure and both layouts, except where the settings already name one."""
    layouts = [settings.axes] if "axes" in settings.model_fields_set else ["fitted", "even"]
    # Only the axes and the features are wanted of these frames, so kRef gets its cheap placement.
    plain = {"measure": None, "placement": "corners"}
    frames = {
        layout: fit_records(records, settings.model_copy(update={**plain, "axes": layout}))
        for layout in layouts
    }
    frame = frames[layouts[0]]
    kinds = frame.kinds
    records = with_derived(records, frame)
    usable = [record for record in records if not kinds.keys().isdisjoint(record)]
    columns = Columns.of(usable, kinds)
    projector = Projector(frame)
    features = projector.place(columns).features
    exploration = explore(
        features,
        {layout: np.array(frame.axes) for layout, frame in frames.items()},
        [settings.measure] if settings.measure else MEASURES,
        count=count,
        seed=settings.seed,
    )
    if count and not exploration.found:
        raise KrefError(f"--count {count}: there are not that many different records to cluster.")
    view = exploration.view
    return Finding(
        usable,
        columns,
        features,
        projector,
        exploration,
        assign(features, exploration),
        settings.model_copy(update={"measure": view.measure, "axes": view.layout}),
    )
