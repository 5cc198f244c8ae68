"""A fleet's table, for the terminal."""

from __future__ import annotations

import os
import sys
from collections import Counter
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from gaze_fusion_ros.adapters.fleet.replay import Fleet
from gaze_fusion_ros.adapters.fleet.table import BagRow

_FIGURES = {
    "Minutes": ("minutes", ".1f"),
    "Advisories\nan hour": ("advisories_per_hour", ".1f"),
    "Alerts\nan hour": ("alerts_per_hour", ".1f"),
    "Gaze": ("gaze_coverage", ".0%"),
    "Losses": ("losses", "d"),
}
_WIDTH_IN_A_FILE = 10_000


def print_fleet(fleet: Fleet) -> None:
    """Print a row a bag and the total, and under them each cause once."""
    table = Table(
        Column("Bag", overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in _FIGURES),
        Column("State", no_wrap=True),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    top = Path(os.path.commonpath([bag.parent for bag in fleet.rows]))
    causes = Counter(cause for row in fleet.rows.values() if (cause := row.failure or row.remarks))
    marks = {cause: f"[{number}]" for number, cause in enumerate(causes, 1)}
    for bag, row in fleet.rows.items():
        state = f"{row.state} {marks.get(row.failure or row.remarks or '', '')}".strip()
        name = bag.relative_to(top) if top.name else bag  # Cut off, a bare / would mislead.
        table.add_row(printable(str(name)), *_cells(row), state)
    table.add_section()
    table.add_row("Total", *_cells(fleet.total), f"{fleet.failed} failed")
    width = None if sys.stdout.isatty() else _WIDTH_IN_A_FILE
    # Names are the user's text, and none of it is markup.
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
    for cause, count in causes.items():
        print(marks[cause], *([f"{count} bags:"] if count > 1 else []), printable(cause))


def printable(text: str) -> str:
    """Return text from a bag or its name with nothing left in it that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _cells(row: BagRow) -> list[str]:
    values = ((getattr(row, name), form) for name, form in _FIGURES.values())
    return ["" if value is None else format(value, form) for value, form in values]
