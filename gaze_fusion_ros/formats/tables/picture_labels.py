"""A folder of road images with `labels.csv`, a row an image. Only `image` must be filled in.

| Column | Holds |
|---|---|
| `image`, `attention` | The picture, and a grey map of where people look in it, from the folder |
| `group` | The clip or drive, whose pictures are never split between training and testing |
| `hazard`, `hazard_x1` to `hazard_y2` | The most probable hazard's class and box, or none |
| `hazard_side`, `hazard_range_m`, `hazard_motion` | More about it, for questions and captions |
| `affordance` | yes if we could turn or change lane to the left, or no |
| `anomaly`, `anomaly_x1` to `anomaly_y2` | yes, with the box of what is out of place, or no |

An empty cell means that the label is not known. Boxes are in pixels.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeAlias

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.sheet import Sheet
from gaze_fusion_ros.formats.tables.table import csv_rows

LABELS = "labels.csv"
NO_HAZARD = "none"
Box: TypeAlias = tuple[float, ...]
"""x1, y1, x2 and y2."""


@dataclass(frozen=True, slots=True)
class PictureLabels:
    """A row of the table. None stands for an empty cell."""

    image: Path
    group: str
    hazard: str | None = None
    hazard_box: Box | None = None
    hazard_side: str | None = None
    hazard_range_m: float | None = None
    hazard_motion: str | None = None
    affordance: bool | None = None
    anomaly: bool | None = None
    anomaly_box: Box | None = None
    attention: Path | None = None


def _columns_of(field: str) -> list[str]:
    task, _, kind = field.partition("_")
    return [f"{task}_{corner}" for corner in ("x1", "y1", "x2", "y2")] if kind == "box" else [field]


_FIELDS = [field.name for field in fields(PictureLabels)]
_COLUMNS = [column for field in _FIELDS for column in _columns_of(field)]


def read_picture_labels(folder: Path) -> list[PictureLabels]:
    """Return the rows, or raise all the table's faults. A row with no group is its own."""
    if not (folder / LABELS).is_file():
        raise GazeFusionError(
            f"There is no {folder / LABELS}. Give a folder of images with that table, such as "
            "`gaze-fusion simulate --hazard-pictures` writes."
        )
    sheet = Sheet(folder / LABELS, _COLUMNS, needed=["image"])
    if not sheet.lines:
        raise GazeFusionError(f"{sheet.path} has no images. Add a row for each.")
    for name in filter(None, sheet.names):
        if name not in _COLUMNS:
            sheet.refuse_near_miss(name, _COLUMNS)
    cells = {field: _cells(sheet, field) for field in _FIELDS}
    rows, named = [], sheet.texts("image")
    first_lines = {image: line for line, image in reversed(list(cells["image"].items()))}
    for line in sheet.lines:
        row = {field: column[line] for field, column in cells.items() if line in column}
        if "anomaly_box" in row and not row.setdefault("anomaly", True):
            sheet.fault(line, "there is no anomaly, but it has a box. Remove one of the two.")
        if "image" in row:
            if (first := first_lines[row["image"]]) != line:
                sheet.fault(line, f"the image is that of line {first}. Give each image one row.")
            row.setdefault("group", str(row["image"]))
            rows.append(PictureLabels(**row))
        elif line not in named:
            sheet.fault(line, "the image is empty. Fill it in.")
    sheet.check()
    return rows


def write_picture_labels(folder: Path, rows: Iterable[PictureLabels]) -> None:
    """Write the table of images that lie in this folder."""
    with csv_rows(folder / LABELS, _COLUMNS) as write:
        for row in rows:
            cells: list[object] = []
            for field in _FIELDS:
                value = getattr(row, field)
                if field.endswith("_box"):
                    cells += value or [None] * 4
                else:
                    cells.append(
                        str(value.relative_to(folder)) if isinstance(value, Path) else value
                    )
            write(cells)


def _cells(sheet: Sheet, field: str) -> Mapping[int, Any]:
    """Return a field's value on each line that has one."""
    column = sheet.column(field)
    with sheet.noting():
        if field in ("image", "attention"):
            return _files(sheet, field)
        if field.endswith("_box"):
            return _boxes(sheet, field)
        if field.endswith("_m"):
            return _numbers(sheet, field)
        if field in ("affordance", "anomaly"):
            return dict(zip(column.lines, column.flags(no=["none"]), strict=True))
        return sheet.words(field)
    return {}


def _files(sheet: Sheet, name: str) -> dict[int, Path]:
    paths = {}
    for line, text in sheet.texts(name).items():
        path = sheet.path.parent / text.replace("\\", "/")
        with sheet.noting(line):
            if not path.is_file():
                raise GazeFusionError(f"there is no {path}. Give its path from the table's folder.")
            paths[line] = path
    return paths


def _numbers(sheet: Sheet, name: str) -> dict[int, float]:
    column = sheet.column(name)
    return dict(zip(column.lines, column.numbers().tolist(), strict=True))


def _boxes(sheet: Sheet, field: str) -> dict[int, Box]:
    names = _columns_of(field)
    corners, boxes = [_numbers(sheet, name) for name in names], {}
    for line in sorted(set().union(*corners)):
        x1, y1, x2, y2 = box = tuple(each.get(line, math.nan) for each in corners)
        if 0 < x2 - x1 < math.inf and 0 < y2 - y1 < math.inf:
            boxes[line] = box
        else:
            sheet.fault(
                line,
                f"{names[0]} to {names[-1]} are no box. Give its left, top, right and bottom in "
                "pixels, or leave all four empty.",
            )
    return boxes
