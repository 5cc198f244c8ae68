"""Stills with people's fixations: a folder of pictures, and a table of where each was looked at."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.ndimage import gaussian_filter

from gaze_fusion_ros.detection.attention.features import GRID
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.images import read_image
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.feedback import Note

TABLE = "fixations.csv"
SIGMA_CELLS = 1.5
"""The attention phases paper's smoothing, on its grid."""
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_DURATIONS = ("duration", "duration_ms", "duration_s")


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
    duration = [name for name in _DURATIONS if name in table.names][:1]
    labels = [name for name in ("group", "phase") if name in table.names]
    names = ["image", "x", "y", *duration, *labels]
    columns = dict(zip(names, table.columns(*names), strict=True))
    pixels = np.column_stack([columns["x"].numbers(), columns["y"].numbers()])
    weights = columns[duration[0]].numbers() if duration else np.ones(len(pixels))
    groups, phases = (columns.get(name) or [""] * len(pixels) for name in ("group", "phase"))
    rows: dict[str, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (name, group, phase) in enumerate(zip(columns["image"], groups, phases, strict=True)):
        rows[name][_spelt(group), _spelt(phase)].append(row)
    found = list(_on_pictures(path, rows, pixels, weights))
    if not found:
        raise GazeFusionError(f"{path} has no fixation on any picture. Give x and y in pixels.")
    if np.nanmax(pixels) <= 1:
        raise GazeFusionError(f"No x or y in {path} is above 1. Give them in pixels.")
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
        fixations = [f for f in fixations if not wanted or getattr(f, label) == _spelt(wanted)]
        if not fixations:
            remedy = f"Choose one of {', '.join(known)}" if known else f"Leave out --{label}"
            raise GazeFusionError(f"No fixation has the {label} {wanted!r}. {remedy}.")
    by_picture = defaultdict(list)
    for each in fixations:
        by_picture[each.picture].append(each)
    return [Fixations.pooled(by_picture[picture]) for picture in sorted(by_picture)]


def _spelt(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold()


def _on_pictures(
    table: Path, rows: dict[str, dict[tuple[str, str], list[int]]], pixels: Floats, weights: Floats
) -> Iterator[Fixations]:
    pictures = {name: _picture(table, name) for name in rows}  # Refused before any is decoded.
    for name, picture in pictures.items():
        size = Size(*read_image(picture).shape[1::-1])
        for (group, phase), numbers in rows[name].items():
            places, lengths = pixels[numbers] / size, weights[numbers]
            kept = ((places >= 0) & (places <= 1)).all(axis=1) & (lengths > 0) & (lengths < np.inf)
            if kept.any():
                yield Fixations(picture, group, phase, places[kept], lengths[kept])


def _picture(table: Path, name: str) -> Path:
    written = PureWindowsPath(name).as_posix()
    for folder in (table.parent / "images", table.parent):
        for ending in ("", *_PICTURES):
            if (path := folder / f"{written}{ending}").is_file():
                return path
    raise GazeFusionError(
        f"{table} names the image {name!r}, which is neither beside it nor in "
        f"{table.parent / 'images'}. Put it there, or remove its rows."
    )
