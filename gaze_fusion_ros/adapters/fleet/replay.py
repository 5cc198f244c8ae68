"""Replays many bags: those that are not yet done, side by side, and past any that fail."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os.path import realpath
from pathlib import Path

from gaze_fusion_ros.adapters.fleet.drives import drives_among
from gaze_fusion_ros.adapters.fleet.recipe import Recipe, folder_of
from gaze_fusion_ros.adapters.fleet.schedule import Scheduler, check_blur, check_settings
from gaze_fusion_ros.adapters.fleet.table import FILES, BagRow, figures, write_tables
from gaze_fusion_ros.adapters.fleet.task import OutputsFor, Task, TaskOutcome
from gaze_fusion_ros.adapters.fleet.watchdog import TIME_LIMIT_S
from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.files import METADATA, bags_in
from gaze_fusion_ros.formats.replay_folder import FRAMES, RESULT_BAG
from gaze_fusion_ros.formats.video.reader import is_video
from gaze_fusion_ros.support.feedback import Note, Progress, silent
from gaze_fusion_ros.support.staging import check_files, remove_outputs

_NO_ROAD_VIDEOS = {
    *(FRAMES, "gaze.pldata", "gaze_positions.csv", "gazedata.gz", "livedata.json.gz"),
    *("scene_camera.json", "world_timestamps.csv", "world_timestamps.npy"),
    *("gaze ps1.raw", "scene_timestamps.csv"),
}
"""A folder with one of these is a replay's or an eye tracker's, and its videos are no drives."""


def find_bags(paths: Iterable[Path], out: Path) -> list[Path]:
    """Return each bag and video once, by its real path. Hidden folders and `out` are left out."""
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
    bags = {each for each in found if not is_video(each)}
    if not bags:
        return not found
    return len(bags) == 1 and all(bag == place or bag in _files_in(place) for bag in bags)


@dataclass(frozen=True, slots=True)
class Fleet:
    """What became of each bag."""

    rows: dict[Path, BagRow]
    total: BagRow
    """Over the bags that have results."""

    @property
    def failed(self) -> int:
        """How many bags have no results."""
        return sum(row.state == "failed" for row in self.rows.values())


def _no_outputs(_bag: Path, _settings: Settings) -> list[Output]:
    return []


def replay_fleet(
    paths: Path | str | Iterable[Path | str],
    out: Path | str,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    ray: str | None = None,
    force: bool = False,
    time_limit_s: float = TIME_LIMIT_S,
    outputs: Mapping[str, str] | None = None,
    outputs_for: OutputsFor = _no_outputs,
    report: Note = silent,
    progress: Progress = silent,
) -> Fleet:
    """Replay every bag and video in and below these paths, each into its own folder of `out`.

    A camera's consecutive files are one drive, which goes by the first of them.
    `outputs` names the files that `outputs_for` adds, each with whatever else decides its content.
    `report` is told each note and each cause of failure once, and `progress` counts bags.
    """
    out, settings = Path(out).absolute(), settings or Settings()
    bags = find_bags(map(Path, [paths] if isinstance(paths, Path | str) else paths), out)
    check_files(out, FILES, filter(os.path.exists, bags), force=True)
    check_settings(settings)
    tasks = [
        Task(
            str(files.name),
            files,
            folder_of(files.name, out),
            settings,
            outputs_for,
            Recipe.of(files, settings, outputs or {}),
        )
        for files in drives_among(bags)
    ]
    check_blur(tasks, out)
    remove_outputs(out, FILES)  # After a stop, they would pass for this run's.
    outcomes = Scheduler(jobs, ray, force, time_limit_s, report, progress).run(tasks, out)
    rows = {t.files.name: _row(t, outcome) for t, outcome in zip(tasks, outcomes, strict=True)}
    write_tables(out, rows)
    return Fleet(rows, figures([outcome.summary for outcome in outcomes if outcome.summary]))


def _files_in(folder: Path) -> list[Path]:
    return [_real(path) for path in folder.iterdir() if path.is_file()]


def _below(top: Path, out: Path) -> set[Path]:
    bags: set[Path] = set()
    waiting, seen = [top], {top, _real(out)}
    no_videos_below: list[Path] = []
    while waiting:
        folder = waiting.pop()
        try:
            bags.update(map(_real, here := bags_in(folder)))
            # One stray part must not hide the folders beside it.
            is_whole = here == [folder] and (folder / METADATA).exists()
            inner = [] if is_whole else [p for p in folder.iterdir() if _is_searched(p)]
            names = {path.name for path in folder.iterdir()}
            if here == [folder] or not names.isdisjoint(_NO_ROAD_VIDEOS):
                no_videos_below.append(folder)
            elif not any(map(folder.is_relative_to, no_videos_below)):
                bags.update(
                    _real(folder / n) for n in names if n[0] != "." and is_video(folder / n)
                )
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


def _row(task: Task, outcome: TaskOutcome) -> BagRow:
    if not outcome.summary:
        return BagRow(state="failed", failure=outcome.failure)
    row = figures([outcome.summary])
    return replace(row, folder=task.folder.name, state=outcome.state, remarks=outcome.remarks)
