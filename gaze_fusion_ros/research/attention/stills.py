"""Stills with people's fixations: a folder of pictures, and a table of where each was looked at."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.ndimage import gaussian_filter

from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note

TABLE = "fixations.csv"
SIGMA_CELLS = 1.5
"""The attention phases paper's smoothing, on its grid."""
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_UNITS = {"x": ("px",), "y": ("px",), "duration": ("ms", "s")}


@dataclass(frozen=True, slots=True, eq=False)
class Fixations:
    """Those of one group on one picture, in one phase. A table may name no group, and no phase."""

    picture: Path
    group: str
    phase: str
    places: Floats
    """Rows of x and y, in 0 to 1."""
    weights: Floats
    """Their durations, if the table has them."""

    @staticmethod
    def pooled(parts: Sequence[Fixations]) -> Fixations:
        """Return several sets on one picture as one."""
        places, weights = (
            np.vstack([p.places for p in parts]),
            np.hstack([p.weights for p in parts]),
        )
        return Fixations(parts[0].picture, "", "", places, weights)

    def heat(self) -> Floats:
        """Return their map on the generator's grid, with a sum of 1."""
        x, y = self.places.T
        counts = np.histogram2d(y, x, GRID[::-1], [(0, 1), (0, 1)], weights=self.weights)[0]
        return np.asarray(gaussian_filter(counts / counts.sum(), SIGMA_CELLS))


def table_of(path: Path) -> Path | None:
    """Return the table of fixations that a path names or holds, if any."""
    if path.is_dir() and DriveFiles.of(path).is_recording:  # Pupil Labs' exports have one too.
        return None
    table = path / TABLE if path.is_dir() else path
    return table if table.suffix.lower() in (".csv", ".tsv") and table.is_file() else None


def stills_among(paths: Sequence[Path]) -> Path | None:
    """Return the table, if a command that also takes drives has been given stills."""
    tables = [table for path in paths if (table := table_of(path))]
    if tables and len(paths) > 1:
        raise GazeFusionError(f"Give either drives, or one folder of stills with its {TABLE}.")
    return tables[0] if tables else None


def read_fixations(path: Path, report: Note) -> list[Fixations]:
    """Read `image`, `x` and `y` in pixels, and any `group`, `phase` and `duration`."""
    table = Table(path)
    optional = [n for n in ("duration", "group", "phase") if _title(table, n) in table.names]
    names = ["image", "x", "y", *optional]
    columns = dict(zip(names, table.columns(*(_title(table, n) for n in names)), strict=True))
    pixels = np.column_stack([columns["x"].numbers(), columns["y"].numbers()])
    weights = columns["duration"].numbers() if "duration" in columns else np.ones(len(pixels))
    groups, phases = (columns.get(name) or [""] * len(pixels) for name in ("group", "phase"))
    picture_called = _pictures(path, dict.fromkeys(columns["image"]))
    rows: dict[Path, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (name, group, phase) in enumerate(zip(columns["image"], groups, phases, strict=True)):
        rows[picture_called[name]][spelt(group), spelt(phase)].append(row)
    found = list(_on_pictures(rows, pixels, weights))
    if not found:
        raise GazeFusionError(f"{path} has no fixation on any picture. Give x and y in pixels.")
    if np.nanmedian(pixels) <= 1:  # Looks beside the screen go past 1 in any unit.
        raise GazeFusionError(f"Most x and y in {path} are at most 1. Give them in pixels.")
    for loss in table.notes:
        report(loss)
    if lost := len(pixels) - sum(len(each.places) for each in found):
        report(f"{path}: {lost} fixations are incomplete or off their picture, and are left out.")
    return found


def stills_of(
    fixations: Sequence[Fixations], group: str | None = None, phase: str | None = None
) -> list[Fixations]:
    """Return one set a picture, of this group and phase or of all, in the order of the names."""
    for label, wanted in (("group", group), ("phase", phase)):
        known = sorted({getattr(each, label) for each in fixations} - {""})
        fixations = [f for f in fixations if not wanted or getattr(f, label) == spelt(wanted)]
        if not fixations:
            remedy = f"Choose one of {', '.join(known)}" if known else f"Leave out --{label}"
            raise GazeFusionError(f"No fixation has the {label} {wanted!r}. {remedy}.")
    by_picture = defaultdict(list)
    for each in fixations:
        by_picture[each.picture].append(each)
    return [Fixations.pooled(by_picture[picture]) for picture in sorted(by_picture)]


def spelt(label: str) -> str:
    """Return a name in one spelling, whatever its case."""
    return unicodedata.normalize("NFKC", label).casefold()


def _title(table: Table, name: str) -> str:
    """A column's title may have its unit, as in `X [px]`."""
    titles = name, *(f"{name}_{unit}" for unit in _UNITS.get(name, ()))
    return next((title for title in titles if title in table.names), name)


def _on_pictures(
    rows: dict[Path, dict[tuple[str, str], list[int]]], pixels: Floats, weights: Floats
) -> Iterator[Fixations]:
    for picture, sets in rows.items():
        size = Size(*read_image(picture).shape[1::-1])
        for (group, phase), numbers in sets.items():
            places, lengths = pixels[numbers] / size, weights[numbers]
            kept = ((places >= 0) & (places <= 1)).all(axis=1) & (lengths > 0) & (lengths < np.inf)
            if kept.any():
                yield Fixations(picture, group, phase, places[kept], lengths[kept])


def _pictures(table: Path, names: Iterable[str]) -> dict[str, Path]:
    """A table from Windows may have a name in another case, or in its own computer's folder."""
    folders = table.parent / "images", table.parent
    by_name = {spelt(file.name): file for each in folders[::-1] for file in each.glob("*")}
    found: dict[str, Path] = {}
    for name in names:
        written = [PureWindowsPath(name + ending) for ending in ("", *_PICTURES)]
        exact = (folder / each.as_posix() for folder in folders for each in written)
        loose = (by_name.get(spelt(each.name if each.root else str(each))) for each in written)
        if not (picture := next((p for p in chain(exact, loose) if p and p.is_file()), None)):
            raise GazeFusionError(
                f"{table} names the image {name!r}, which is neither beside it nor in "
                f"{folders[0]}. Put it there, or remove its rows."
            )
        found[name] = picture
    return found
