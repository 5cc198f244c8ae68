"""Carries out those tasks that are not yet done, side by side, and past any that fail."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from gaze_fusion_ros.adapters.fleet.recipe import (
    DETECTOR_MODEL,
    Folders,
    drive_stats,
    names_a_file,
)
from gaze_fusion_ros.adapters.fleet.task import Task, TaskOutcome, TaskOutcomes
from gaze_fusion_ros.adapters.fleet.watchdog import TIME_LIMIT_S, Watch
from gaze_fusion_ros.adapters.fleet.workers import in_processes, on_ray
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.detection.lookup import load_any_model
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.replay_folder import EARLIER, HEAT_MAPS, REPORT, SUMMARY, VIDEO
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.support.feedback import Note, Progress, silent
from gaze_fusion_ros.support.staging import scratch_folder


@dataclass(frozen=True, slots=True)
class Scheduler:
    """Where and how tasks run. These are the options of `replay` and `study`."""

    jobs: int | None = None
    ray: str | None = None
    force: bool = False
    time_limit_s: float = TIME_LIMIT_S
    report: Note = silent
    """It is told each note and each cause of failure once."""
    progress: Progress = silent
    """It counts drives."""

    def run(self, tasks: Sequence[Task], out: Path) -> list[TaskOutcome]:
        """Return each task's outcome, in their order. Their folders lie in `out`."""
        outcomes: dict[Path, TaskOutcome] = {}
        folders, waiting, told = Folders(), [], set()
        for task in tasks:
            if not self.force and (summary := folders.done(task.folder, task.recipe)):
                outcomes[task.folder] = TaskOutcome(summary, is_new=False)
                self.progress(len(outcomes), len(tasks))
            else:
                waiting.append(task)
        self.report(f"Drives: {len(tasks)}, of which {len(waiting)} to replay")
        if not self.force and (kept := sum(folders.protect(t.folder, t.recipe) for t in waiting)):
            self.report(f"The earlier results of {kept} are kept in {out / EARLIER}")
        if waiting:
            with scratch_folder(out) as scratch, closing(self._start(waiting, scratch)) as coming:
                for task, outcome in coming:
                    outcomes[task.folder] = outcome
                    for note in (*outcome.notes, outcome.failure):
                        if note and note not in told:
                            told.add(note)
                            is_failure = note is outcome.failure
                            self.report(f"{task.title} failed: {note}" if is_failure else note)
                    self.progress(len(outcomes), len(tasks))
        return [outcomes[task.folder] for task in tasks]

    def _start(self, tasks: Sequence[Task], scratch: Path) -> TaskOutcomes:
        # The longest go first, so that none of them is left to run alone at the end.
        watched = [
            (task, Watch(scratch / str(number), self.time_limit_s))
            for number, task in enumerate(sorted(tasks, key=_size, reverse=True))
        ]
        return (
            on_ray(self.ray, watched, self.jobs) if self.ray else in_processes(watched, self.jobs)
        )


def check_settings(settings: Settings) -> None:
    """Raise once what would fail every drive. It also builds the compiled code for all workers."""
    if settings.detector.model:
        load_any_model(settings.detector.model)
    Rig(settings, rectified=False)
    Run(settings, attention="predicted")
    for key, name in dotted(settings).items():  # Some files are read only for some bags.
        if names_a_file(key, name) and key != DETECTOR_MODEL and not path_of(name).exists():
            raise GazeFusionError(f"{key} names {name}, which does not exist. Check the path.")


def check_blur(tasks: Sequence[Task], out: Path) -> None:
    """Refuse a folder that would look fit to share, and still hold an earlier run's pictures."""
    blurred = [task.folder.name for task in tasks if task.settings.outputs.blur]
    names = ["*"] if len(blurred) == len(tasks) else blurred
    folders = (
        f for name in names for each in (name, f"{EARLIER}/{name}/*") for f in out.glob(each)
    )
    if found := sorted(filter(_has_unblurred_pictures, folders)):
        raise GazeFusionError(
            f"{out} holds unblurred pictures of an earlier run, such as those in {found[0]}, and "
            "they would stay beside the blurred ones. Give another --out."
        )


def _has_unblurred_pictures(folder: Path) -> bool:
    if any((folder / name).exists() for name in (REPORT, VIDEO, HEAT_MAPS)):
        with suppress(OSError, ValueError):
            summary = Summary.model_validate_json((folder / SUMMARY).read_bytes())
            return not summary.settings.get("outputs", {}).get("blur")
    return False


def _size(task: Task) -> int:
    return sum(status.st_size for _, status in drive_stats(task.files))
