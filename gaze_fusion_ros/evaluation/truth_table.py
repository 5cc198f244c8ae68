"""True trajectories from a table with one row a road user and time."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.trackers.table import Table
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.reference import Trajectory

_BOX = ("x1", "y1", "x2", "y2")
_UNLABELLED_REGION = "-1"
_FARTHEST_M = 1e4


def read_truth(path: Path) -> list[Trajectory]:
    """Read `stamp_ns`, `x` and `y`, and where the table has them `id`, `scored` and the box."""
    table = Table(path)
    names = ["stamp_ns", "x", "y", *(n for n in ("id", "scored", *_BOX) if n in table.names)]
    columns = dict(zip(names, table.columns(*names), strict=True))
    stamps_ns = columns["stamp_ns"].stamps_ns(1)
    count = len(stamps_ns)
    ids = np.array(columns["id"].cells if "id" in columns else [""] * count, str)
    scored = columns["scored"].numbers() != 0 if "scored" in columns else np.ones(count, bool)
    values = np.column_stack(
        [
            columns[n].numbers() if n in columns else np.full(count, np.nan)
            for n in ("x", "y", *_BOX)
        ]
    )
    usable = (np.abs(values[:, :2]) < _FARTHEST_M).all(axis=1) & (ids != _UNLABELLED_REGION)
    if not usable.any():
        raise GazeFusionError(
            f"{path} has no row with a usable position. Give x and y in metres in base_link."
        )
    trajectories = []
    for id_ in np.unique(ids[usable]):
        (rows,) = (usable & (ids == id_)).nonzero()
        rows = rows[stamps_ns[rows].argsort()]
        if (np.diff(stamps_ns[rows]) == 0).any():
            raise GazeFusionError(
                f"{path} has one road user twice at the same stamp. Give each its own id. If a "
                "spreadsheet has rounded stamp_ns, format that column as text and save it again."
            )
        trajectories.append(
            Trajectory(stamps_ns[rows], values[rows, :2], values[rows, 2:], scored[rows])
        )
    return trajectories
