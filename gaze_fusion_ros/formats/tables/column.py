"""One column of a table, as numbers, times, words or answers."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.limits import LATEST_NS

MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
"""In lower case."""
BETWEEN_CELLS = "\0"

_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_TYPOGRAPHY = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": "", "\N{NARROW NO-BREAK SPACE}": ""}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)")
# Programs that drop only zeros, as in 1e+05, write a small e.
_SPREADSHEET_POWER = re.compile(r"\d(?:[.,](\d+))?E\+(\d{1,3})")
_COARSEST_NS = 10**6
# Spreadsheets write true and false in their own language.
_YES = {"1", "yes", "y", "true", "ja", "wahr", "oui", "vrai", "verdadero"}
_NO = {"0", "no", "n", "false", "nein", "falsch", "non", "faux", "falso"}


@dataclass(frozen=True)
class Column:
    """The cells under one title, with the line that each is on."""

    path: Path
    title: str
    blocks: Iterable[bytes]
    """Many cells in each, joined. A long table's are in a temporary file."""
    line_blocks: Iterable[bytes]
    """The numbers of those cells' lines, as 64-bit integers."""
    count: int
    may_group_by_points: bool
    """Not where commas part the cells, since that is no locale with decimal commas."""
    whole: Column | None = None
    """The column that this is a part of, which decides how its numbers are written."""

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(block.decode().split(BETWEEN_CELLS) for block in self.blocks)

    @property
    def lines(self) -> list[int]:
        """The line that each cell is on."""
        return list(self._lines())

    def parts(self) -> Iterator[Column]:
        """Yield the column a block at a time."""
        for block, lines in zip(self.blocks, self.line_blocks, strict=True):
            count = len(memoryview(lines).cast("q"))
            yield replace(self, blocks=[block], line_blocks=[lines], count=count, whole=self)

    def is_filled(self) -> Bools:
        """Tell which cells hold anything."""
        return np.fromiter((cell.lower() not in MISSING for cell in self), bool, len(self))

    def words(self) -> list[str]:
        """Return the cells in one spelling: `P1` and `p1`, or `01` and `1.0`, are the same."""
        return list(map(_spelling, self))

    def flags(self, yes: Sequence[str] = (), no: Sequence[str] = ()) -> list[bool | None]:
        """Return yes or no, in the usual words or in these, and None for an empty cell."""
        meanings: dict[str, bool | None] = dict.fromkeys(MISSING)
        meanings |= dict.fromkeys([*_YES, *yes], True) | dict.fromkeys([*_NO, *no], False)
        words = self.words()
        for row, word in enumerate(words):
            if word not in meanings:
                raise self.fault(
                    row, "is no answer. Write yes or no, or 1 or 0, or leave it empty."
                )
        return [meanings[word] for word in words]

    def numbers(self) -> Floats:
        """Return the cells as numbers, NaN where they are empty."""
        return self._parsed(_number, np.float64, "is no number. Give a plain one, or nothing.")

    def stamps_ns(self, unit_ns: int) -> Ints:
        """Return the cells as times: numbers in this unit, or such as 00:01:02.500."""
        self.check_not_rounded(unit_ns)
        fault = "is no time. Give a plain number in the column's unit, or HH:MM:SS.mmm."
        return self._parsed(partial(_stamp_ns, unit_ns), np.int64, fault)

    def check_not_rounded(self, unit_ns: int) -> None:
        """Refuse times such as 1.31704E+18, unless others of that form have all their digits."""
        whole = self.whole or self
        place, row = whole.finest_power
        if place > math.log10(_COARSEST_NS / unit_ns):
            raise whole.fault(
                row,
                "has been rounded by a spreadsheet. Use the file as it was exported, or copy the "
                "times in again, into a column that is formatted as text.",
            )

    def fault(self, row: int, clause: str) -> GazeFusionError:
        """Return an error about one cell, which the clause goes on to describe."""
        line, cell = next(islice(zip(self._lines(), self, strict=True), row, None))
        return GazeFusionError(
            f"On line {line} of {self.path}, {cell[:60]!r} under {self.title} {clause}"
        )

    def _lines(self) -> Iterator[int]:
        return chain.from_iterable(memoryview(block).cast("q") for block in self.line_blocks)

    def _parsed(self, parse: Callable[[str], float], kind: type, fault: str) -> NDArray[Any]:
        values: NDArray[Any] = np.zeros(len(self), kind)
        changes = _TYPOGRAPHY | {",": "."} | dict.fromkeys((self.whole or self).group_mark, "")
        table = str.maketrans(changes)
        blocks = (block.decode().translate(table).split(BETWEEN_CELLS) for block in self.blocks)
        try:
            for row, text in enumerate(chain.from_iterable(blocks)):
                values[row] = parse(text)
        except (ArithmeticError, ValueError):
            raise self.fault(row, fault) from None
        return values

    @cached_property
    def finest_power(self) -> tuple[int, int]:
        """Of cells such as 1.31704E+18, the least power of ten of a last digit, and its row."""
        if not any(b"E+" in block for block in self.blocks):
            return -9, 0
        found = ((row, _SPREADSHEET_POWER.fullmatch(cell)) for row, cell in enumerate(self))
        last_places = ((int(each[2]) - len(each[1] or ""), row) for row, each in found if each)
        return min(last_places, default=(-9, 0))

    @cached_property
    def group_mark(self) -> str:
        """The separator of thousands, if the column has one. Refuse to guess."""
        marks = [mark for mark in ",." if any(mark.encode() in block for block in self.blocks)]
        is_unsure = len(marks) > 1
        for mark in marks if self.may_group_by_points else set(marks) - {"."}:
            if all(_GROUPED[mark].fullmatch(cell) for cell in self if mark in cell):
                if any(mark in cell and cell.count(",") + cell.count(".") > 1 for cell in self):
                    return mark
                # 987 beside 1,234 may be whole numbers. 987,000 or 1,23 would settle it.
                is_unsure |= any(cell.lstrip("-0").isdigit() for cell in self)
        if is_unsure:
            raise self.fault(
                next(row for row, cell in enumerate(self) if marks[0] in cell),
                "may or may not have a decimal mark. Save the table with one kind of decimal "
                "mark, and without separators of thousands.",
            )
        return ""


def in_parts(columns: Sequence[Column]) -> Iterator[tuple[Column, ...]]:
    """Yield columns of one table side by side, a block at a time."""
    return zip(*(column.parts() for column in columns), strict=True)


def _spelling(cell: str) -> str:
    whole = re.fullmatch(r"(-?)0*([1-9]\d*|0)(?:[.,]0+)?", cell)
    return whole[1] + whole[2] if whole else " ".join(cell.casefold().split())


def _number(text: str) -> float:
    return math.nan if text.lower() in MISSING else float(text)


def _stamp_ns(unit_ns: int, text: str) -> int:
    # Not by way of a float, which holds a Unix time only to 256 ns.
    if clock := ":" in text and _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(Decimal, clock.groups("0"))
        stamp_ns = (hours * 3600 + minutes * 60 + seconds) * 10**9
    else:
        stamp_ns = Decimal(text) * unit_ns
    if not abs(stamp_ns) < LATEST_NS:
        raise OverflowError
    return round(stamp_ns)
