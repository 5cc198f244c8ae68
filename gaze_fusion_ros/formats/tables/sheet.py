"""A small table that a person has typed: any cell may be empty, and every row counts."""

from __future__ import annotations

import csv
import re
from array import array
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from gaze_fusion_ros.errors import GazeFusionError, plain_text
from gaze_fusion_ros.formats.tables.column import BETWEEN_CELLS, MISSING, Column
from gaze_fusion_ros.formats.tables.table import Table, plain_name
from gaze_fusion_ros.formats.text import open_text
from gaze_fusion_ros.support.limits import SHEET_ROWS

_EMPTY = MISSING - {"none"}
"""That word is a likely name of a condition, and switches a topic off."""
_HEADER_WITHIN_LINES, _LONGEST_HEADER = 50, 10_000
_MOST_FAULTS = 20
_ALIKE = 0.75  # Two swapped letters in a word of four.
_ENDING = re.compile(r"_(s|ms|sec|secs|seconds|min|deg|time|files?|filename|path|folder|dir)$")


class Sheet(Table):
    """Cells are asked for by column, and come by the number of their line.

    Faults are gathered, so that one run shows them all. End with `check`.
    """

    def __init__(self, path: Path, known: Collection[str], needed: Collection[str]) -> None:
        if not path.is_file():
            raise GazeFusionError(f"There is no table {path}. Check the path.")
        super().__init__(path)
        self._faults: dict[str, None] = {}
        self._find_header(known)
        self._rows = dict(islice(self._typed_rows(), SHEET_ROWS + 1))
        if len(self._rows) > SHEET_ROWS:
            raise GazeFusionError(f"{path} has over {SHEET_ROWS:,} rows. Split it into several.")
        if missing := [name for name in needed if name not in self.names]:
            raise GazeFusionError(
                f"{path} has no column {' or '.join(missing)}. "
                f"Its columns are {', '.join(self.titles)[:1000] or 'none'}."
            )
        for name in filter(None, self.names):
            if self.names.count(name) > 1:
                self.title_fault(name, "is there twice. Remove or rename one.")

    @property
    def lines(self) -> list[int]:
        """The number of each row's line."""
        return list(self._rows)

    def column(self, name: str, wanted: Callable[[str], object] = bool) -> Column:
        """Return the cells that hold something. An absent column has none."""
        if name not in self.names:
            return self._column(name, {})
        place = self.names.index(name)
        cells = {line: row[place] for line, row in self._rows.items() if row[place]}
        return self._column(self.titles[place], {n: c for n, c in cells.items() if wanted(c)})

    def texts(self, name: str) -> dict[int, str]:
        """Return a column as it is written."""
        column = self.column(name)
        return dict(zip(column.lines, column, strict=True))

    def words(self, name: str) -> dict[int, str]:
        """Return a column in one spelling, for comparing. A Mac's ö is Windows' ö."""
        cells = {line: normalize("NFKC", cell) for line, cell in self.texts(name).items()}
        words = (word.rstrip(".") or word for word in self._column(name, cells).words())
        return dict(zip(cells, words, strict=True))

    def seconds(self, name: str, wanted: Callable[[str], object] = bool) -> dict[int, float]:
        """Return a column of seconds, or of times such as 1:30.5."""
        plain = self.column(name, lambda cell: ":" not in cell and wanted(cell))
        clock = self.column(name, lambda cell: ":" in cell and wanted(cell))
        values_s = [*plain.numbers().tolist(), *(clock.stamps_ns(10**9) / 1e9).tolist()]
        return dict(zip([*plain.lines, *clock.lines], values_s, strict=True))

    def refuse_near_miss(self, name: str, known: Collection[str]) -> None:
        """Note an unknown column that is all but a known one, since it would have no effect."""
        stems = {_ENDING.sub("", each): each for each in known}
        stem = _ENDING.sub("", name)
        as_long = [each for each in stems if abs(len(each) - len(stem)) <= 2]
        for meant in get_close_matches(stem, as_long, 1, _ALIKE):
            self.title_fault(
                name, f"is not known. Write {stems[meant]}, or give it a name that is less like it."
            )

    def title_fault(self, name: str, clause: str) -> None:
        """Note a fault of the header."""
        title = self.titles[self.names.index(name)]
        self.fault(self._header_line, f"the column {title!r} {clause}")

    def fault(self, line: int, clause: str) -> None:
        """Note a fault."""
        self._faults[f"On line {line} of {self.path}, {clause}"] = None

    @contextmanager
    def noting(self, line: int | None = None) -> Iterator[None]:
        """Note what a block raises. A column's errors have their line already."""
        try:
            yield
        except (GazeFusionError, OSError) as error:
            place = f"Line {line} of {self.path}: " if line else ""
            self._faults[place + plain_text(error)] = None

    def check(self) -> None:
        """Raise all faults as one error."""
        if faults := list(self._faults):
            more = len(faults) - _MOST_FAULTS
            ending = [f"There are {more} more faults."] if more > 0 else []
            raise GazeFusionError("\n".join([*faults[:_MOST_FAULTS], *ending]))

    def _column(self, title: str, cells: dict[int, str]) -> Column:
        blocks = [BETWEEN_CELLS.join(cells.values()).encode()] if cells else []
        lines = [array("q", cells).tobytes()] if cells else []
        return Column(self.path, title, blocks, lines, len(cells), self._delimiter in ";\t")

    def _find_header(self, known: Collection[str]) -> None:
        """Go by the known titles, since a list of files in a cell has more words than a header."""
        with open_text(self.path) as file:
            start = file.read(_HEADER_WITHIN_LINES * _LONGEST_HEADER).replace("\0", "")
        lines = [line[:_LONGEST_HEADER] for line in start.split("\n")[:_HEADER_WITHIN_LINES]]
        readings = [
            (
                number,
                delimiter,
                next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)),
            )
            for number, line in enumerate(lines, 1)
            for delimiter in ",;\t|"
        ]
        self._header_line, self._delimiter, titles = max(
            readings,
            key=lambda each: sum(plain_name(title) in known for title in each[2]),
            default=(1, ",", []),
        )
        self.titles = [title.strip() for title in titles]
        self.names = [plain_name(title) for title in self.titles]

    def _typed_rows(self) -> Iterator[tuple[int, list[str]]]:
        for line, row in self._filled_rows():
            self._check_width(line, row)
            cells = ["" if cell.strip().lower() in _EMPTY else cell.strip() for cell in row]
            if "\N{REPLACEMENT CHARACTER}" in "".join([*self.titles, *cells]):
                raise GazeFusionError(
                    f"{self.path} has letters in an unknown encoding, by line {line}. "
                    "Save it as CSV UTF-8."
                )
            if any(cells) and cells != self.titles:  # Files that were joined repeat the header.
                yield line, cells + [""] * (len(self.titles) - len(cells))
