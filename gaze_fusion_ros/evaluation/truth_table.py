"""True trajectories from a table with one row a road user and time."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.tables.table import Table
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.evaluation.reference import Trajectory
from gaze_fusion_ros.feedback import Note, silent

_BOX = ("x1", "y1", "x2", "y2")
_UNLABELLED_REGION = "-1"
_FARTHEST_M = 1e4


def read_truth(path: Path, report: Note = silent) -> list[Trajectory]:
    """Read `stamp_ns`, `x` and `y`, and where the table has them `id`, `scored` and the box."""
    table = Table(path)
    names = ["stamp_ns", "x", "y", *(n for n in ("id", "scored", *_BOX) if n in table.names)]
    columns = dict(zip(names, table.columns(*names), strict=True))
    stamps_ns = columns["stamp_ns"].stamps_ns(1)
    count = len(stamps_ns)
    for note in table.notes:
        report(note)
    words = columns["id"].words() if "id" in columns else [""] * count
    numbers = {word: number for number, word in enumerate(sorted(set(words)))}
    ids = np.array([numbers[word] for word in words], int)
    flags = columns["scored"].flags() if "scored" in columns else [True] * count
    scored = np.array([flag is not False for flag in flags], bool)
    values = np.column_stack(
        [
            columns[n].numbers() if n in columns else np.full(count, np.nan)
            for n in ("x", "y", *_BOX)
        ]
    )
    is_labelled = ids != numbers.get(_UNLABELLED_REGION, -1)
    usable = (np.abs(values[:, :2]) < _FARTHEST_M).all(axis=1) & is_labelled
    if not usable.any():
        raise GazeFusionError(
            f"{path} has no row with a usable position. Give x and y in metres in base_link."
        )
    trajectories = []
    order = np.lexsort((stamps_ns, ids))
    order = order[usable[order]]
    for rows in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        for row in rows[1:][np.diff(stamps_ns[rows]) == 0][:1].tolist():
            raise columns["stamp_ns"].fault(
                row, "stands twice for one road user. Give each its own number in a column id."
            )
        trajectories.append(
            Trajectory(stamps_ns[rows], values[rows, :2], values[rows, 2:], scored[rows])
        )
    return trajectories
