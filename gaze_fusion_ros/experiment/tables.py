"""Joins the drives' tables into the study's, with participant, condition and task on every row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from gaze_fusion_ros.adapters.fleet.task import State, TaskOutcome
from gaze_fusion_ros.experiment.design import DriveLabel, StudyDrive, in_columns
from gaze_fusion_ros.experiment.tasks import WHOLE_DRIVE, Window
from gaze_fusion_ros.formats.replay_folder import CONFLICTS, GLANCES, ROAD_USERS
from gaze_fusion_ros.formats.summary import Summary, path_text
from gaze_fusion_ros.formats.tables.table import csv_rows, format_version, read_rows
from gaze_fusion_ros.study.conflicts import ConflictRow
from gaze_fusion_ros.study.measures import ROAD, AreaRow, Measures, TransitionRow, measure
from gaze_fusion_ros.study.tables import ROW_TYPES

DRIVES, MEASURES, TRANSITIONS = "drives.csv", "glance_measures.csv", "transitions.csv"
_NO_TASK = Window("no task")
_KEYS = ("format_version", *DriveLabel._fields, "task", "repetition")
_SLACK_S = 0.5
"""A window that is typed to the second may overshoot the last frame by this much."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DriveRow:
    """One task window of a drive. What is counted began within it. None is unknown."""

    state: State
    start_s: float | None = None
    end_s: float | None = None
    duration_s: float | None = None
    gaze_coverage: float | None = None
    off_road_share: float | None = None
    road_users: int | None = None
    looked_share: float | None = None
    """Of the road users of whom it is known."""
    mean_time_to_first_look_s: float | None = None
    conflicts: int | None = None
    advisories: int | None = None
    alerts: int | None = None
    bag: str
    folder: str | None = None
    remarks: str | None = None
    failure: str | None = None
    serious_conflicts: int | None = None
    """Those that called for a warning, even a muted one. A bad box can make any of the others."""


TABLES: dict[str, type] = {
    **ROW_TYPES,
    MEASURES: AreaRow,
    TRANSITIONS: TransitionRow,
    DRIVES: DriveRow,
}


@dataclass(frozen=True, slots=True)
class TaskResult:
    """What one window of a drive comes to."""

    drive: StudyDrive
    window: Window
    row: DriveRow
    measures: Measures | None = None


@dataclass(frozen=True, slots=True)
class DriveResult:
    """A drive as a whole, and by task."""

    whole: TaskResult
    tasks: list[TaskResult]


AddDrive = Callable[[StudyDrive, TaskOutcome, Path, Sequence[Window]], DriveResult]


@contextmanager
def joined_tables(scratch: Path, out: Path, carried: Iterable[str]) -> Iterator[AddDrive]:
    """Yield a function that adds a drive, given its outcome, folder and windows."""
    columns = {name: [each.name for each in fields(row)] for name, row in TABLES.items()}
    ours = {*_KEYS, *(column for names in columns.values() for column in names)}
    others = [f"study_{name}" if name in ours else name for name in carried]
    with ExitStack() as files:
        writers = {
            name: files.enter_context(csv_rows(scratch / name, [*_KEYS, *columns[name], *others]))
            for name in TABLES
        }

        def add(
            drive: StudyDrive, outcome: TaskOutcome, folder: Path, windows: Sequence[Window]
        ) -> DriveResult:
            def write(name: str, window: Window, row: object) -> None:
                keys = format_version(type(row)), *drive.label, window.task, window.repetition
                values = (getattr(row, column) for column in columns[name])
                writers[name]([*keys, *values, *drive.carried.values()])

            events = _events(folder) if outcome.summary else {}
            for name, rows in events.items():
                for row in rows:
                    for window in [w for w in windows if w.holds(row.start_s)] or [_NO_TASK]:
                        write(name, window, row)
            place = str(folder.relative_to(out))
            whole, *tasks = (
                _result(drive, window, outcome, place, events) for window in (WHOLE_DRIVE, *windows)
            )
            for task in tasks:
                write(DRIVES, task.window, task.row)
                for area in task.measures.areas if task.measures else ():
                    write(MEASURES, task.window, area)
                for transition in task.measures.transitions if task.measures else ():
                    write(TRANSITIONS, task.window, transition)
            return DriveResult(whole, tasks)

        yield add


def _events(folder: Path) -> dict[str, list[Any]]:
    """A replay writes each row as it ends, and a reader expects them as they begin."""
    return {
        name: sorted(read_rows(folder / name, row_type), key=lambda row: row.start_s)
        for name, row_type in ROW_TYPES.items()
    }


def _result(
    drive: StudyDrive,
    window: Window,
    outcome: TaskOutcome,
    folder: str,
    events: dict[str, list[Any]],
) -> TaskResult:
    bag, failure = path_text(drive.files.name), in_columns(outcome.failure)
    row = DriveRow(state=outcome.state, bag=bag, failure=failure)
    if not (summary := outcome.summary):
        return TaskResult(drive, window, row)
    start_s, end_s, fault = _within_drive(window, summary)
    row = replace(row, folder=folder, remarks=f"{fault} {in_columns(outcome.remarks)}".strip())
    window = replace(window, fault=fault)
    if not start_s < end_s:
        return TaskResult(drive, window, row)
    regions = [name for name, _ in drive.settings.gaze.parsed_regions]
    measures = measure(events[GLANCES], start_s, end_s, drive.settings.study, regions)
    road = next(area for area in measures.areas if area.area == ROAD)
    users = [each for each in events[ROAD_USERS] if window.holds(each.start_s)]
    conflicts = events[CONFLICTS]
    row = replace(
        row,
        start_s=start_s,
        end_s=end_s,
        duration_s=end_s - start_s,
        gaze_coverage=road.known_s / (end_s - start_s),
        off_road_share=None if road.share is None else 1 - road.share,
        road_users=len(users),
        looked_share=mean(user.looked for user in users),
        mean_time_to_first_look_s=mean(user.time_to_first_look_s for user in users),
        conflicts=sum(window.holds(each.start_s) for each in conflicts),
        serious_conflicts=sum(window.holds(c.start_s) and _is_serious(c) for c in conflicts),
        advisories=sum(window.holds(each.advisory_onset_s) for each in conflicts),
        alerts=sum(window.holds(each.alert_onset_s) for each in conflicts),
    )
    return TaskResult(drive, window, row, measures)


def _is_serious(conflict: ConflictRow) -> bool:
    onsets_s = conflict.held_back_onset_s, conflict.advisory_onset_s, conflict.alert_onset_s
    return any(each is not None for each in onsets_s)


def mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of those that are known."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _within_drive(window: Window, summary: Summary) -> tuple[float, float, str]:
    """Return the part of a window that was recorded, and a sentence if that is not all of it."""
    if window.fault:
        return 0.0, 0.0, window.fault
    first_s, last_s = summary.start_s, summary.start_s + summary.duration_s
    start_s, end_s = max(float(window.start_s), first_s), min(float(window.end_s), last_s)
    is_inside = start_s < end_s and max(start_s - window.start_s, window.end_s - end_s) <= _SLACK_S
    if is_inside or window is WHOLE_DRIVE:
        return start_s, end_s, ""
    fault = (
        f"The task runs from {window.start_s:g} to {window.end_s:g} s, and the drive from "
        f"{first_s:.1f} to {last_s:.1f} s. Only the time in both is measured."
    )
    return start_s, end_s, fault
