"""A table of SAGAT answers: was the driver aware of the road user in this box, at this pause."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.trackers.table import Column, Table
from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import GazeFusionError

STAMP_TOLERANCE_NS = 5_000_000
"""A spreadsheet keeps 15 digits, and people type fewer. So much may be lost from a stamp."""
KEEP_AS_TEXT = "Copy the stamps in again, into a column that is formatted as text."

_STAMP_UNITS_NS = {"stamp_ns": 1, "stamp_s": 10**9}
_BOX = ("x1", "y1", "x2", "y2")
# Spreadsheets write true and false in their own language.
_YES = {"1", "yes", "y", "true", "aware", "ja", "wahr", "oui", "vrai", "verdadero"}
_NO = {"0", "no", "n", "false", "unaware", "not aware", "nein", "falsch", "non", "faux", "falso"}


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
    _check_rows(table, columns[stamp])
    for name in (*_BOX, "driver", "pause"):
        if not (filled := columns[name].is_filled()).all():
            raise columns[name].fault(int(filled.argmin()), "is missing. Fill it in on every row.")
    return list(
        map(
            Answer,
            columns[stamp].lines,
            _stamps_ns(columns[stamp], _STAMP_UNITS_NS[stamp]),
            _boxes([columns[name] for name in _BOX]),
            _awareness(columns["aware"]),
            map(_spelling, columns["driver"].cells),
            map(_spelling, columns["pause"].cells),
            columns["drive"].cells if "drive" in columns else [""] * len(columns[stamp].cells),
        )
    )


def _check_rows(table: Table, stamps: Column) -> None:
    """The reader passes over rows without a stamp, and a cut last row. No answer may go so."""
    with_a_box = {line for name in _BOX for line in table.columns(name)[0].lines}
    if lines := with_a_box - set(stamps.lines):
        raise GazeFusionError(
            f"Line {min(lines)} of {table.path} has no {stamps.title}. Fill it in on every row."
        )
    if len(stamps.lines) > len(stamps.cells):
        raise GazeFusionError(
            f"Line {stamps.lines[-1]} of {table.path} is shorter than the others, so the file may "
            "be cut off. Complete that line, or remove it."
        )
    if not stamps.cells:
        raise GazeFusionError(f"{table.path} has no answers below its header.")


def _stamps_ns(column: Column, unit_ns: int) -> list[int]:
    stamps_ns: list[int] = column.stamps_ns(unit_ns).tolist()
    for row, cell in enumerate(column.cells):
        if "e" in cell.lower():
            last_place = int(Decimal(cell.replace(",", ".")).as_tuple().exponent)
            if stamps_ns[row] and 10.0**last_place * unit_ns > 2 * STAMP_TOLERANCE_NS:
                raise column.fault(row, f"has been rounded by a spreadsheet. {KEEP_AS_TEXT}")
    return stamps_ns


def _boxes(columns: list[Column]) -> Floats:
    boxes = np.column_stack([column.numbers() for column in columns])
    is_wrong = ~(np.isfinite(boxes[:, :2] + boxes[:, 2:]) & (boxes[:, 2:] > boxes[:, :2]))
    for row, axis in np.argwhere(is_wrong)[:1].tolist():
        raise columns[2 + axis].fault(
            row, f"is not beyond {_BOX[axis]}. Give a box as two corners, in pixels of the image."
        )
    return boxes


def _awareness(column: Column) -> list[bool | None]:
    words = list(map(_spelling, column.cells))
    for row in np.flatnonzero(column.is_filled()).tolist():
        if words[row] not in _YES | _NO:
            raise column.fault(row, "is no answer. Write yes or no, or 1 or 0, or leave it empty.")
    return [word in _YES if word in _YES | _NO else None for word in words]


def _spelling(cell: str) -> str:
    """Make `P1` and `p1`, or `01` and `1.0`, the same. As two drivers, one would test itself."""
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", cell)
    return whole[1] if whole else " ".join(cell.casefold().split())
