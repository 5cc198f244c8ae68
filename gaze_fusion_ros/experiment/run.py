"""From a study's table to its results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gaze_fusion_ros.adapters.fleet.recipe import Recipe, folder_for
from gaze_fusion_ros.adapters.fleet.schedule import Scheduler, check_blur
from gaze_fusion_ros.adapters.fleet.task import Task
from gaze_fusion_ros.adapters.fleet.watchdog import TIME_LIMIT_S
from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.display import areas
from gaze_fusion_ros.display.report.output import report_page
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.experiment.design import StudyDrive, in_columns, read_design
from gaze_fusion_ros.experiment.page import PAGE, write_page
from gaze_fusion_ros.experiment.tables import TABLES, DriveResult, joined_tables
from gaze_fusion_ros.experiment.tasks import TASK_TABLE, read_tasks, windows_of
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.replay_folder import RECIPE, REPORT
from gaze_fusion_ros.support.feedback import Note, Progress, silent
from gaze_fusion_ros.support.staging import check_files, remove_outputs, staged_files

FILES = (*TABLES, PAGE)


@dataclass(frozen=True, slots=True)
class StudyResult:
    """What became of each row of the table, in its order."""

    drives: list[DriveResult]

    @property
    def failed(self) -> int:
        """How many drives have no results."""
        return sum(drive.whole.row.state == "failed" for drive in self.drives)


def run_study(
    table: Path | str,
    out: Path | str,
    settings: Settings | None = None,
    *,
    tasks: Path | str | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    force: bool = False,
    time_limit_s: float = TIME_LIMIT_S,
    report: Note = silent,
    progress: Progress = silent,
) -> StudyResult:
    """Replay the drives that are not yet done, and write the study's tables and page into `out`.

    Both tables are checked first. A later failure raises nothing: see `StudyResult.failed`.
    """
    table, out, settings = Path(table), Path(out).absolute(), settings or Settings()
    drives = read_design(table, settings, out)
    tasks = Path(tasks) if tasks else _beside(table)
    rules = read_tasks(tasks, drives) if tasks else []
    inputs = [table, *filter(None, [tasks]), *(p for d in drives for p in d.files.paths())]
    check_files(out, FILES, inputs, force=True)
    check_files(out, [areas.PICTURE], inputs, force=True)
    replays = [_task(drive, out) for drive in drives]
    check_blur(replays, out)
    remove_outputs(out, FILES)  # After a stop, they would pass for this run's.
    for folder in sorted({f.parent for f in out.glob(f"*/{RECIPE}")} - {t.folder for t in replays}):
        report(f"{folder} belongs to no row of the table. Delete it before you share the results.")
    schedule = Scheduler(jobs, ray, force, time_limit_s, lambda t: report(in_columns(t)), progress)
    outcomes = schedule.run(replays, out)
    folders = [each.folder for each, done in zip(replays, outcomes, strict=True) if done.summary]
    picture, results = _write_areas(folders, out, _shared(settings, drives), report), []
    with staged_files(out, FILES) as scratch:
        with joined_tables(scratch, out, drives[0].carried) as add:
            for drive, replay, outcome in zip(drives, replays, outcomes, strict=True):
                markers = outcome.summary.markers if outcome.summary else []
                windows = windows_of(drive.key, rules, markers)
                results.append(add(drive, outcome, replay.folder, windows))
        write_page(scratch / PAGE, table.stem, results, picture)
    return StudyResult(results)


def _beside(table: Path) -> Path | None:
    """On Windows, whoever named it Tasks.csv has named it rightly."""
    found = (path for path in sorted(table.parent.iterdir()) if path.name.lower() == TASK_TABLE)
    return next(found, None)


def _shared(general: Settings, drives: Sequence[StudyDrive]) -> Settings:
    """Return the command's settings, with those that every row gives alike."""
    first, *others = (dotted(drive.settings, only_given=True).items() for drive in drives)
    alike = dict(item for item in first if all(item in each for each in others))
    return settings_from(dotted(general, only_given=True) | alike)


def _write_areas(
    folders: Sequence[Path], out: Path, settings: Settings, report: Note
) -> bytes | None:
    """Return the picture, if there is any gaze. The proposal is there to be edited."""
    names = [areas.PICTURE]
    try:
        check_files(out, [areas.SETTINGS], (), force=True)
        names.append(areas.SETTINGS)
    except GazeFusionError:
        report(f"{out / areas.SETTINGS} has been edited, and is kept")
    for name in names:
        remove_outputs(out, [name])
    found = areas.write_areas(folders, out, settings, names=names) if folders else None
    return found.png if found else None


def _task(drive: StudyDrive, out: Path) -> Task:
    """A drive's folder goes by its label, since one video may serve in several rows."""
    folder = folder_for("_".join(drive.key), ascii(tuple(drive.key)).encode(), out)
    given = dotted(drive.settings, only_given=True)
    given.pop("study.long_glance_s", None)  # Only the measures use it, so it costs no replay.
    settings = settings_from(given)
    recipe = Recipe.of(drive.files, settings, {REPORT: ""})
    return Task(drive.title, drive.files, folder, settings, _outputs, recipe)


def _outputs(_bag: Path, _settings: Settings) -> list[Output]:
    return [report_page()]
