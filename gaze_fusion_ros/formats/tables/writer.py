"""Rows about bags as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@")


@contextmanager
def csv_table(path: Path, row_type: type) -> Iterator[Callable[[str, Iterable[Any]], None]]:
    """Yield a function that writes a bag's rows. The dataclass's fields are the columns."""
    names = [field.name for field in fields(row_type)]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["format_version", "bag", *names])

        def write(bag: str, rows: Iterable[Any]) -> None:
            for row in rows:
                values = FORMAT_VERSION, bag, *(getattr(row, name) for name in names)
                writer.writerow(map(_cell, values))

        yield write


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if isinstance(value, float):
        return f"{value:.3f}"
    return int(value) if isinstance(value, bool) else value
