"""A table of SAGAT answers: was the driver aware of the road user in this box, at this pause."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.tables.column import Column
from gaze_fusion_ros.adapters.tables.table import Table
from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import GazeFusionError

STAMP_TOLERANCE_NS = 5_000_000
"""A spreadsheet keeps 15 digits, and people type fewer. So much may be lost from a stamp."""

_STAMP_UNITS_NS = {"stamp_ns": 1, "stamp_s": 10**9}
_FARTHEST_PX = 1e6
_BOX = ("x1", "y1", "x2", "y2")


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    """One row of the table."""

    line: int
    stamp_ns: int
    box: Floats
    aware: bool | None
    """None where the cell is empty."""
    driver: str
    pause: str
    drive: str
    """Empty unless the table names the drive."""


def read_answers(path: Path) -> list[Answer]:
    """Return every row, or raise `GazeFusionError` about the first that cannot be read."""
    table = Table(path)
    stamp = next((name for name in _STAMP_UNITS_NS if name in table.names), "stamp_ns")
    names = [stamp, *_BOX, "aware", "driver", "pause", *({"drive"} & set(table.names))]
    columns = dict(zip(names, table.columns(*names), strict=True))
    if table.losses:
        raise GazeFusionError(f"{table.losses[0]}. Complete that line, or remove it.")
    if not columns[stamp]:
        raise GazeFusionError(f"{path} has no answers below its header.")
    for name in (*_BOX, "driver", "pause"):
        if not (filled := columns[name].is_filled()).all():
            raise columns[name].fault(int(filled.argmin()), "is missing. Fill it in on every row.")
    return list(
        map(
            Answer,
            columns[stamp].lines,
            columns[stamp].stamps_ns(_STAMP_UNITS_NS[stamp]).tolist(),
            _boxes([columns[name] for name in _BOX]),
            columns["aware"].flags(yes=["aware"], no=["unaware", "not aware"]),
            # In one spelling, because one driver who counted as two would test itself.
            columns["driver"].words(),
            columns["pause"].words(),
            columns["drive"] if "drive" in columns else [""] * len(columns[stamp]),
        )
    )


def _boxes(columns: list[Column]) -> Floats:
    boxes = np.column_stack([column.numbers() for column in columns])
    starts, ends = boxes[:, :2], boxes[:, 2:]
    is_wrong = ~((starts < ends) & (np.maximum(-starts, ends) < _FARTHEST_PX))
    for row, axis in np.argwhere(is_wrong)[:1].tolist():
        raise columns[2 + axis].fault(
            row, f"is not beyond {_BOX[axis]}. Give a box as two corners, in pixels of the image."
        )
    return boxes
