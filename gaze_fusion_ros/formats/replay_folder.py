"""The folder that a replay writes. Its files appear only once they are complete."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.staging import check_files, staged_files

FRAMES, RESULT_BAG, SUMMARY = "frames.jsonl", "results_bag", "summary.json"
VIDEO, REPORT = "overlay.mp4", "report.html"
ATTENTION, HEAT_MAPS = "attention.json", "attention.png"
CONFLICTS, GLANCES, RECIPE = "conflicts.csv", "glances.csv", "recipe.json"
ROAD_USERS = "road_users.csv"
EARLIER = "earlier"
"""Where a fleet keeps the results that it has replaced."""
_OPTIONAL = (VIDEO, REPORT, ATTENTION, HEAT_MAPS, RECIPE)
"""These are cleared away also where not asked for, or they would pass for the new replay's."""
_ALWAYS = (RESULT_BAG, CONFLICTS, GLANCES, ROAD_USERS, FRAMES, SUMMARY)
"""The summary comes last and goes first, so a folder that has one is whole."""


def check_folder(out: Path, inputs: Sequence[Path], extras: Sequence[str], *, force: bool) -> None:
    """Refuse a folder where a replay would destroy something."""
    check_files(out, _replaced(extras), inputs, force=force)


def staged(out: Path, extras: Sequence[str], *, force: bool) -> AbstractContextManager[Path]:
    """Stage a replay's files."""
    return staged_files(out, _replaced(extras), force=force)


def replays_in(path: Path) -> list[Path]:
    """Return a replay's folder, or those below a folder, but none that a fleet has set aside."""
    found = (each.parent.relative_to(path) for each in sorted(path.rglob(SUMMARY)))
    folders = [
        path / each
        for each in found
        if not any(part == EARLIER or part.startswith(".") for part in each.parts)
        and (path / each / FRAMES).is_file()
    ]
    if not folders:
        raise GazeFusionError(f"{path} holds no replay. Name a folder that `replay` has written.")
    return folders


def _replaced(extras: Sequence[str]) -> list[str]:
    return list(dict.fromkeys((*extras, *_OPTIONAL, *_ALWAYS)))
