"""The folder that a replay writes. Its files appear only once they are complete."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from gaze_fusion_ros.support.staging import check_files, staged_files

FRAMES, RESULT_BAG, SUMMARY = "frames.jsonl", "results_bag", "summary.json"
VIDEO, REPORT = "overlay.mp4", "report.html"
ATTENTION, HEAT_MAPS = "attention.json", "attention.png"
CONFLICTS, GLANCES, RECIPE = "conflicts.csv", "glances.csv", "recipe.json"
ROAD_USERS = "road_users.csv"
_OPTIONAL = (VIDEO, REPORT, ATTENTION, HEAT_MAPS, RECIPE)
"""These are cleared away also where not asked for, or they would pass for the new replay's."""
_ALWAYS = (RESULT_BAG, CONFLICTS, GLANCES, ROAD_USERS, FRAMES, SUMMARY)
"""The summary comes last and goes first, so a folder that has one is whole."""


def check_folder(out: Path, bag: Path, extras: Sequence[str], *, force: bool) -> None:
    """Refuse a folder where a replay would destroy something."""
    check_files(out, _replaced(extras), [bag], force=force)


def staged(out: Path, extras: Sequence[str], *, force: bool) -> AbstractContextManager[Path]:
    """Stage a replay's files."""
    return staged_files(out, _replaced(extras), force=force)


def _replaced(extras: Sequence[str]) -> list[str]:
    return list(dict.fromkeys((*extras, *_OPTIONAL, *_ALWAYS)))
