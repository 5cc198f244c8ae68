"""The replay of one bag in a worker, be that a process here or on a cluster."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from gaze_fusion_ros.adapters.fleet.recipe import NamedFiles, Recipe, sizes_in, software
from gaze_fusion_ros.adapters.fleet.watchdog import Heartbeat, Watch
from gaze_fusion_ros.adapters.replay import Output, replay
from gaze_fusion_ros.awareness.phase_maps import PhaseMaps
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import GazeFusionError, first_line, plain_text
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.replay_folder import RECIPE
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.formats.video.reader import is_video
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame

State = Literal["replayed", "up to date", "failed"]
OutputsFor = Callable[[Path, Settings], Sequence[Output]]
"""Gives a bag's further outputs. It is sent to the workers, so it cannot be a lambda."""

# A worker keeps these from one bag to the next.
_load_detector = lru_cache(maxsize=2)(Detector)
_files = NamedFiles()
_notes: list[str] = []


@dataclass(frozen=True, slots=True)
class Task:
    """What a worker needs to know."""

    title: str
    """What a message calls the drive."""
    files: DriveFiles
    folder: Path
    settings: Settings
    outputs_for: OutputsFor
    recipe: Recipe
    working_folder: Path = field(default_factory=Path.cwd)
    """Relative paths in the settings start here."""


@dataclass(frozen=True, slots=True)
class TaskOutcome:
    """A summary, or else the cause of the failure."""

    summary: Summary | None = None
    failure: str = ""
    notes: tuple[str, ...] = ()
    is_new: bool = True

    @property
    def state(self) -> State:
        """What became of the drive."""
        return "failed" if not self.summary else "replayed" if self.is_new else "up to date"

    @property
    def remarks(self) -> str:
        """The losses, advice and assumptions."""
        done = self.summary
        return " ".join([*done.losses, *done.advice, *done.assumptions]) if done else ""


TaskOutcomes = Generator[tuple[Task, TaskOutcome], None, None]


def carry_out(task: Task, watch: Watch) -> TaskOutcome:
    """Replay the bag, in place of whatever its folder holds."""
    _notes.clear()
    try:
        with (heartbeat := Heartbeat()).written_to(watch):
            return TaskOutcome(_replay(task, heartbeat), notes=tuple(_notes))
    except (GazeFusionError, OSError) as error:
        failure = plain_text(error)
    except Exception as error:  # noqa: BLE001  A fault of ours on one bag must not end the rest.
        failure = f"{type(error).__name__}: {first_line(error)}. Replay it alone for the traceback."
    # Without the paths, a cause that many bags share reads the same for each.
    failure = failure.replace(str(task.folder), "its folder")
    if len(task.files.paths()) == 1:  # Of several, the reader must know which.
        path = re.escape(str(task.files.name))
        kind = "the video" if is_video(task.files.name) else "the bag"
        failure = re.sub(rf"({kind} )?{path}(?![\w/-])", kind, failure)
    return TaskOutcome(failure=failure, notes=tuple(_notes))


def _replay(task: Task, heartbeat: Heartbeat) -> Summary:
    if software() != task.recipe.software:
        raise GazeFusionError(
            f"the worker has gaze_fusion_ros {software()}, and not {task.recipe.software}. "
            "Install the same on every machine."
        )
    os.chdir(task.working_folder)
    recipe = Output(
        RECIPE, lambda path: nullcontext(_RecipeFile(path, task.recipe)), shows_images=False
    )

    def load_detector(*arguments: Any, **options: Any) -> Detector:
        detector = _load_detector(*arguments, **options)
        heartbeat.frames = 0  # Aligning the clocks has counted some.
        heartbeat.may_build_engine = detector.runtime.device == "gpu"
        return detector

    return replay(
        task.files,
        task.folder,
        task.settings,
        force=True,
        outputs=[*task.outputs_for(task.files.name, task.settings), recipe],
        report=_notes.append,
        progress=heartbeat.progress,
        load_detector=load_detector,
    )


@dataclass(frozen=True, slots=True)
class _RecipeFile:
    """As the last of the outputs, it sees the others finished, and appears with them."""

    path: Path
    recipe: Recipe

    def __call__(self, _frame: Frame, _result: FrameResult) -> None:
        pass

    def conclude(self, summary: Summary, _maps: PhaseMaps | None) -> None:
        sizes = {"sizes": sizes_in(self.path.parent)}
        recipe = _files.completed(self.recipe, summary).model_copy(update=sizes)
        text = recipe.model_dump_json(indent=2)
        self.path.write_text(text + "\n", encoding="utf-8")
