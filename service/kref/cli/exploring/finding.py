"""One round of exploration, from flat records to the settings that show what it found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kref.projection.columns import Columns, Floats, Indices
from kref.projection.exploration.search import MEASURES, Exploration, assign, explore
from kref.projection.projector import Projector
from kref.schemas.errors import KrefError
from kref.schemas.record import Record
from kref.schemas.settings import Settings
from kref.stream.fitting import fit_records


@dataclass(frozen=True)
class Finding:
    """An exploration, with the records that it was made on."""

    records: list[Record]
    columns: Columns
    features: Floats
    names: list[str]
    """Of the features."""
    left_out: dict[str, str]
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

    def labelled(self) -> tuple[list[Record], Settings]:
        """The records and settings for a viewer. The cluster is the label, unless there is one."""
        if self.settings.label or not self.exploration.found:
            return self.records, self.settings
        label, tops = "cluster", {path.split(".")[0] for row in self.records for path in row}
        while label in tops:
            label += "_"
        records = [
            {**record, label: str(cluster + 1) if cluster >= 0 else "none"}
            for record, cluster in zip(self.records, self.clusters.tolist(), strict=True)
        ]
        return records, self.settings.model_copy(update={"label": label})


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
    usable = [record for record in records if not kinds.keys().isdisjoint(record)]
    columns = Columns.of(usable, kinds)
    features = Projector(frame).place(columns).features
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
        frame.features,
        frame.left_out,
        exploration,
        assign(features, exploration),
        settings.model_copy(update={"measure": view.measure, "axes": view.layout}),
    )
