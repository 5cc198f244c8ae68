"""A text table, as trackers export it and as spreadsheets save it again."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.arrays import Bools, Floats, Ints
from gaze_fusion_ros.errors import GazeFusionError

if TYPE_CHECKING:
    from _csv import Reader

_HEADER_WITHIN_LINES = 50
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)")
_PLAIN_NUMBERS = "Save the table with plain numbers, without separators of thousands."


def plain_name(name: str) -> str:
    """Return a column's name in one spelling: `Gaze X [px]` becomes `gaze_x_px`."""
    return re.sub(r"[\W_]+", "_", name.lower().replace("µ", "u").replace("°", " deg")).strip("_")


class Table:
    """Finds the header, below any title. Columns are asked for by their `plain_name`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            # The csv module refuses what a binary file may hold: zeros, and very long cells.
            start = file.read(csv.field_size_limit()).replace("\0", "")
        lines = start.rstrip().split("\n")[:_HEADER_WITHIN_LINES]
        self._header_line, self._delimiter, self.titles = _header(lines, ",;\t|")
        if len(self.titles) < 2 and len(lines[-1].split()) > 1:
            self._header_line, self._delimiter, self.titles = _header(lines, " ")
        self.names = [plain_name(title) for title in self.titles]

    def columns(self, *names: str) -> list[Column]:
        """Return these columns of each row that has something in the first of them."""
        for name in names:
            if self.names.count(name) != 1:
                raise GazeFusionError(
                    f"{self.path} has {self.names.count(name) or 'no'} columns called {name}, "
                    f"and needs one. Its columns are {', '.join(self.titles)}."
                )
        places = [self.names.index(name) for name in names]
        width, rows, lines, lengths = len(self.names), [], [], []
        with self._open() as file:
            reader = _rows(islice(file, self._header_line + 1, None), self._delimiter)
            for row in reader:
                line = self._header_line + 1 + reader.line_num
                if any(cell.strip() for cell in row[width:]):
                    raise GazeFusionError(
                        f"Line {line} of {self.path} has {len(row)} cells for {width} columns. If "
                        "its numbers have decimal commas, save it with semicolons between cells."
                    )
                cells = [row[place].strip() if place < len(row) else "" for place in places]
                if cells[0].lower() not in _MISSING and cells[0] != self.titles[places[0]]:
                    rows.append(cells)
                    lines.append(line)
                    lengths.append(len(row))
        # A last row that is shorter than any other was cut off, perhaps within a number.
        if len(rows) > 1 and lengths[-1] < min(lengths[:-1]):
            rows.pop()
        return [
            Column(self.path, self.titles[place], [row[index] for row in rows], lines)
            for index, place in enumerate(places)
        ]

    def _open(self) -> TextIO:
        with self.path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        return self.path.open(encoding=encoding, errors="replace")


@dataclass(frozen=True, slots=True)
class Column:
    """The cells under one title, with the line that each is on."""

    path: Path
    title: str
    cells: Sequence[str]
    lines: Sequence[int]

    def is_filled(self) -> Bools:
        """Tell which cells hold anything."""
        return np.array([cell.lower() not in _MISSING for cell in self.cells], bool)

    def numbers(self) -> Floats:
        """Return the cells as numbers, NaN where they are empty."""
        return self._parsed(_number, np.float64, f"is no number. {_PLAIN_NUMBERS}")

    def stamps_ns(self, unit_ns: int) -> Ints:
        """Return the cells as times: numbers in this unit, or such as 00:01:02.500."""
        fault = "is no time. Give a plain number in the column's unit, or HH:MM:SS.mmm."
        return self._parsed(partial(_stamp_ns, unit_ns=unit_ns), np.int64, fault)

    def _parsed(self, parse: Callable[[str], float], kind: type, fault: str) -> NDArray[Any]:
        values: NDArray[Any] = np.zeros(len(self.cells), kind)
        try:
            for row, text in enumerate(self._with_decimal_points()):
                values[row] = parse(text)
        except (ArithmeticError, ValueError):
            raise self.fault(row, fault) from None
        return values

    def _with_decimal_points(self) -> list[str]:
        commas = [row for row, cell in enumerate(self.cells) if "," in cell]
        if commas:
            has_points = any("." in cell for cell in self.cells)
            # 987 beside 1,234 may be whole numbers. 987,000 or 1,23 would settle it.
            may_be_whole = all(_GROUPED.fullmatch(self.cells[row]) for row in commas) and any(
                cell.lstrip("-0").isdigit() for cell in self.cells
            )
            if has_points or may_be_whole:
                raise self.fault(
                    commas[0], f"may or may not have a decimal comma. {_PLAIN_NUMBERS}"
                )
        return [cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") for cell in self.cells]

    def fault(self, row: int, clause: str) -> GazeFusionError:
        """Return an error about one cell, which the clause goes on to describe."""
        return GazeFusionError(
            f"On line {self.lines[row]} of {self.path}, {self.cells[row]!r} under {self.title} "
            + clause
        )


def _number(text: str) -> float:
    return math.nan if text.lower() in _MISSING else float(text)


def _stamp_ns(text: str, unit_ns: int) -> int:
    # Not by way of a float, which holds a Unix time only to 256 ns.
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(Decimal, clock.groups("0"))
        return round((hours * 3600 + minutes * 60 + seconds) * 10**9)
    return round(Decimal(text) * unit_ns)


def _header(lines: Sequence[str], delimiters: str) -> tuple[int, str, list[str]]:
    """Return the first line and the delimiter that give the most cells with a word in them."""
    readings = (
        (number, delimiter, [cell.strip() for cell in next(_rows([line], delimiter), [])])
        for number, line in enumerate(lines)
        for delimiter in delimiters
    )
    return max(readings, key=lambda each: sum(any(map(str.isalpha, cell)) for cell in each[2]))


def _rows(lines: Iterable[str], delimiter: str) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
