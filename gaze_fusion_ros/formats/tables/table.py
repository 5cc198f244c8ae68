"""Text tables: reading them as programs and spreadsheets save them, and writing ours as CSV."""

from __future__ import annotations

import copy
import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import TypeAdapter

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.column import BETWEEN_CELLS, MISSING, Column
from gaze_fusion_ros.formats.text import open_text
from gaze_fusion_ros.support.spool import Spool

if TYPE_CHECKING:
    from _csv import Reader
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

_HEADER_WITHIN_LINES = 100
_BLOCK_ROWS = 2048
_LONGEST_LINE = 100_000  # The csv module refuses a cell of 131,072 characters.
# The sign, the Greek letter, and what another encoding leaves of them.
_MICRO = re.compile(r"[\xb5\u03bc]|(?<=[\[( _])[\ufffd?](?=s\b)")
_ZIP_START = "PK\x03\x04"

_Row = TypeVar("_Row")
_FORMULA_STARTS = ("=", "+", "-", "@")


def plain_name(name: str) -> str:
    """Return a name in one spelling: `Gaze X [px]` becomes `gaze_x_px`."""
    spelt = _MICRO.sub("u", name.lower()).replace("°", " deg")
    return re.sub(r"[\W_]+", "_", spelt).strip("_")


class Table:
    """Finds the header, below any title. Columns are asked for by their `plain_name`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_text(path) as file:
            start = file.read(_LONGEST_LINE).replace("\0", "")
        if start.startswith(_ZIP_START):
            raise GazeFusionError(f"{path} is a workbook or an archive. Save the table as CSV.")
        lines = start.rstrip().split("\n")[:_HEADER_WITHIN_LINES]
        self._header_line, self._delimiter, self.titles = _header(lines, ",;\t|")
        if len(self.titles) < 2 and len(lines[-1].split()) > 1:
            self._header_line, self._delimiter, self.titles = _header(lines, " ")
        self.names = [plain_name(title) for title in self.titles]
        self.preamble = "\n".join(lines[: self._header_line - 1])
        """What stands above the header."""
        self.losses: list[str] = []
        """A clause on each kind of row that `columns` has left out."""
        self.keeps: Callable[[list[str]], bool] = any
        """Which rows count. See `where`."""

    @property
    def notes(self) -> list[str]:
        """The losses as sentences."""
        return [f"{loss}, and is left out." for loss in self.losses]

    def first_row(self) -> dict[str, str]:
        """Return the first cell under each name."""
        _, row = next(self._filled_rows(), (0, []))
        return dict(zip(self.names, map(str.strip, row), strict=False))

    def where(self, names: Sequence[str], test: Callable[..., bool]) -> Table:
        """Return the table of the rows whose cells under these names pass the test."""
        places, table = self._places(names), copy.copy(self)
        table.losses = []
        table.keeps = lambda row: test(*[row[n].strip() if n < len(row) else "" for n in places])
        return table

    def columns(self, *names: str) -> list[Column]:
        """Return these columns of each row that has something in the first of them."""
        places = self._places(names)
        spools, lines, count = [Spool() for _ in places], Spool(), 0
        rows = ((line, *[row[n].strip() for n in places]) for line, row in self._rows_with(places))
        while block := list(islice(rows, _BLOCK_ROWS)):
            numbers, *columns = zip(*block, strict=True)
            lines.append(array("q", numbers).tobytes())
            count += len(block)
            for spool, cells in zip(spools, columns, strict=True):
                spool.append(BETWEEN_CELLS.join(cells).encode())
        return [
            Column(self.path, self.titles[place], spool, lines, count, self._delimiter in ";\t")
            for place, spool in zip(places, spools, strict=True)
        ]

    def _places(self, names: Sequence[str]) -> list[int]:
        for name in names:
            if self.names.count(name) != 1:
                raise GazeFusionError(
                    f"{self.path} has {self.names.count(name) or 'no'} columns called {name}, "
                    f"and needs one. Its columns are {', '.join(self.titles)[:1000] or 'none'}."
                )
        return [self.names.index(name) for name in names]

    def _rows_with(self, places: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        title, unkeyed, first_unkeyed = self.titles[places[0]], 0, 0
        for line, row in self._whole_rows():
            key = row[places[0]].strip()
            if key.lower() not in MISSING:
                if key != title:  # Files that were joined repeat the header.
                    yield line, row
            elif sum(row[place].strip().lower() not in MISSING for place in places) > 1:
                unkeyed, first_unkeyed = unkeyed + 1, first_unkeyed or line
        if unkeyed:
            others = f" (like {unkeyed - 1} more)" if unkeyed > 1 else ""
            self.losses.insert(0, f"Line {first_unkeyed} of {self.path}{others} has no {title}")

    def _whole_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row below the header with its line's number, and a cell for each column."""
        width, shortest = len(self.titles), None
        rows = self._filled_rows()
        ahead = next(rows, None)
        while ahead:
            (line, row), ahead = ahead, next(rows, None)
            # A last row that is shorter than any other was cut off, perhaps within a number.
            if not ahead and len(row) < min(shortest or 0, width):
                self.losses.append(f"Line {line} of {self.path} seems to be cut off")
                return
            shortest = min(shortest or width, len(row))
            if len(row) != width:
                self._check_width(line, row)
                row += [""] * (width - len(row))
            yield line, row

    def _check_width(self, line: int, row: Sequence[str]) -> None:
        if self._delimiter == " ":
            remedy = "Spaces cannot show which is which, so save it with commas between cells."
        elif "".join(row[len(self.titles) :]).strip():
            remedy = "If its numbers have decimal commas, save it with semicolons between cells."
        else:
            return
        raise GazeFusionError(
            f"Line {line} of {self.path} has {len(row)} cells for {len(self.titles)} columns. "
            + remedy
        )

    def _filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        with open_text(self.path) as file:
            lines = islice(iter(partial(file.readline, _LONGEST_LINE), ""), self._header_line, None)
            reader = _reader(lines, self._delimiter)
            line = self._header_line + 1
            try:
                for row in reader:
                    last = self._header_line + reader.line_num
                    if last > line and _has_swallowed_rows(row, self._delimiter, len(self.titles)):
                        raise csv.Error
                    if any(row) and self.keeps(row):
                        yield line, row
                    line = last + 1
            except csv.Error:
                raise GazeFusionError(
                    f"Line {line} of {self.path} opens a quotation that runs on over the next "
                    "rows. Close it, or remove the quotation mark."
                ) from None


def _has_swallowed_rows(row: Sequence[str], delimiter: str, width: int) -> bool:
    """Tell a stray quotation mark from a remark of several lines."""
    return any(cell.partition("\n")[2].count(delimiter) >= width - 1 > 0 for cell in row)


def _header(lines: Sequence[str], delimiters: str) -> tuple[int, str, list[str]]:
    """Return the first line, counted from 1, and the delimiter that give the most worded cells."""
    uncommented = ("" if line.lstrip('"').startswith("## ") else line for line in lines)
    readings = (
        (number, delimiter, [cell.strip() for cell in next(_reader([line], delimiter), [])])
        for number, line in enumerate(uncommented, 1)
        for delimiter in delimiters
    )
    return max(readings, key=lambda each: sum(any(map(str.isalpha, cell)) for cell in each[2]))


def _reader(lines: Iterable[str], delimiter: str) -> Reader:
    # Power loss leaves zeros at the end of a file.
    lines = (line.replace("\0", "") for line in lines)
    if delimiter == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def format_version(row_type: type) -> int:
    """Return the version of a table, which its rows' class states once it is no longer 1."""
    return getattr(row_type, "FORMAT_VERSION", 1)


@contextmanager
def csv_rows(path: Path, titles: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that writes a row of cells below these titles."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, titles))
        yield lambda cells: writer.writerow(map(_cell, cells))


@contextmanager
def csv_table(path: Path, row_type: type) -> Iterator[Callable[[str, Iterable[Any]], None]]:
    """Yield a function that writes a bag's rows. The dataclass's fields are the columns."""
    names, version = [field.name for field in fields(row_type)], format_version(row_type)
    with csv_rows(path, ["format_version", "bag", *names]) as write_cells:

        def write(bag: str, rows: Iterable[Any]) -> None:
            for row in rows:
                write_cells([version, bag, *(getattr(row, name) for name in names)])

        yield write


def read_rows(path: Path, row_type: type[_Row]) -> Iterator[_Row]:
    """Yield the rows of a table that `csv_table` has written, in whichever version."""
    adapter = TypeAdapter(row_type)
    with open_text(path) as file:
        rows = csv.DictReader(file, restval="")
        try:
            for row in rows:
                cells = {name: _cell_text(cell) or None for name, cell in row.items() if name}
                yield adapter.validate_python(cells)
        except (ValueError, csv.Error):
            raise GazeFusionError(
                f"Line {rows.line_num} of {path} is not as a replay writes it. "
                "Replay the drive into a new folder."
            ) from None


def _cell_text(cell: str) -> str:
    """Return a cell of ours without the mark that keeps a spreadsheet from running it."""
    return cell[1:] if cell[:1] == "'" and _cell(cell[1:]) == cell else cell


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if isinstance(value, float):
        return f"{value:.3f}"
    return int(value) if isinstance(value, bool) else value
