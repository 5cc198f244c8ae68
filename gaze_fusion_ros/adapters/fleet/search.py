"""Finds the bags that some paths mean."""

from __future__ import annotations

from collections.abc import Iterable
from os.path import realpath
from pathlib import Path

from gaze_fusion_ros.adapters.bags.files import METADATA, bags_in
from gaze_fusion_ros.adapters.replay_folder import RESULT_BAG
from gaze_fusion_ros.errors import GazeFusionError


def find_bags(paths: Iterable[Path], out: Path) -> list[Path]:
    """Return each bag once, by its real path. Hidden folders and `out` are not searched."""
    bags: set[Path] = set()
    for path in paths:
        place = _real(path.parent if path.name == METADATA else path)
        found = _below(place, out) if place.is_dir() else {place}
        if not found and place != _real(out):
            bags.add(place)  # It fails with its cause, where a misspelt path might pass unnoticed.
        bags |= found
    if not (bags := {bag for bag in bags if RESULT_BAG not in (bag.name, bag.parent.name)}):
        raise GazeFusionError("these paths hold only results. Name the recorded drives.")
    return sorted(bags)


def is_one_bag(paths: list[Path], out: Path) -> bool:
    """Tell whether this is a plain replay: one path, with no bag below it.

    A folder with one file in it counts, as that is what a bag is without its `metadata.yaml`.
    """
    place = _real(paths[0])
    if len(paths) > 1 or not place.is_dir():
        return len(paths) == 1
    found = _below(place, out)
    return len(found) <= 1 and all(bag == place or bag in _files_in(place) for bag in found)


def _files_in(folder: Path) -> list[Path]:
    return [_real(path) for path in folder.iterdir() if path.is_file()]


def _below(top: Path, out: Path) -> set[Path]:
    bags: set[Path] = set()
    waiting, seen = [top], {top, _real(out)}
    while waiting:
        folder = waiting.pop()
        try:
            bags.update(map(_real, here := bags_in(folder)))
            # One stray part must not hide the folders beside it.
            is_whole = here == [folder] and (folder / METADATA).exists()
            inner = [] if is_whole else [p for p in folder.iterdir() if _is_searched(p)]
        except OSError:
            bags.add(folder)  # It may hold bags, so it must show as a failure.
            continue
        # A link that leads upwards would take in all that lies beside the top.
        new = {path for path in map(_real, inner) if not top.is_relative_to(path)} - seen
        waiting += new
        seen |= new
    return bags


def _is_searched(path: Path) -> bool:
    return path.name not in (RESULT_BAG, "lost+found") and path.name[0] != "." and path.is_dir()


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(realpath(path))
