"""When each task was done: from a table, or from the eye tracker's own events."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from unicodedata import normalize

from gaze_fusion_ros.experiment.design import DriveLabel, StudyDrive
from gaze_fusion_ros.formats.summary import DriveMarker
from gaze_fusion_ros.formats.tables.sheet import Sheet
from gaze_fusion_ros.formats.tables.table import plain_name

TASK_TABLE = "tasks.csv"
_NEEDED = ("task", "start_s", "end_s")
TASK_COLUMNS = (*DriveLabel._fields, *_NEEDED)

_TIME = re.compile(r"[^\w]*\d[\d\W]*(e[-+]\d+|m?s|sec|min)?", re.IGNORECASE)
"""Any other cell names an event. A unit is let in here, to be refused as no plain number."""
_EDGE = r"(?:interval ?)?(?:(?P<begin>begin|start)|end|stop)"
_EVENTS = (
    re.compile(rf"(?P<task>.+?)(?:[\W_]+|(?-i:(?<=[a-z\d])(?=[A-Z]))){_EDGE}", re.IGNORECASE),
    re.compile(rf"{_EDGE}[\W_]+(?P<task>.+)", re.IGNORECASE),
)
_NO_TASK = "recording"
"""Trackers mark their own start and end."""


@dataclass(frozen=True, slots=True)
class Window:
    """One performance of a task, in seconds from the first frame of the uncut drive."""

    task: str
    start_s: float = math.nan
    end_s: float = math.nan
    fault: str = ""
    """Why it has no times."""
    repetition: int = 1

    def holds(self, time_s: float | None) -> bool:
        """Tell whether a moment lies in it."""
        return time_s is not None and self.start_s <= time_s < self.end_s


WHOLE_DRIVE = Window("whole drive", -math.inf, math.inf)


@dataclass(frozen=True, slots=True)
class TaskRule:
    """A row of the task table. Each end is a time, or the name of an event."""

    key: DriveLabel
    """An empty part stands for all."""
    task: str
    start: float | str
    end: float | str

    def applies_to(self, drive: DriveLabel) -> bool:
        """Tell whether it is meant for the drive with this key."""
        return all(mine in ("", theirs) for mine, theirs in zip(self.key, drive, strict=True))

    @property
    def rank(self) -> list[bool]:
        """A row for one participant overrules that for a condition, and that the one for all."""
        return list(map(bool, self.key))


def read_tasks(path: Path, drives: Sequence[StudyDrive]) -> list[TaskRule]:
    """Return the table's rows, or raise all its faults."""
    sheet = Sheet(path, TASK_COLUMNS, _NEEDED)
    _check_other_columns(sheet, [drive.key for drive in drives])
    starts, ends = _edges(sheet, "start_s"), _edges(sheet, "end_s")
    whose = [sheet.words(name) for name in DriveLabel._fields]
    names, words = sheet.texts("task"), sheet.words("task")
    spellings: dict[str, str] = {}
    rules: dict[TaskRule, int] = {}
    for line in sheet.lines:
        if not all(line in column for column in (names, starts, ends)):
            sheet.fault(line, "the task, start_s or end_s is empty. Fill in all three.")
            continue
        task = spellings.setdefault(words[line], names[line])
        start, end = starts[line], ends[line]
        rule = TaskRule(DriveLabel(*(column.get(line, "") for column in whose)), task, start, end)
        if isinstance(start, float) and isinstance(end, float) and end <= start:
            sheet.fault(line, "the task does not end after its start. Check start_s and end_s.")
        if not any(rule.applies_to(drive.key) for drive in drives):
            who = ", ".join(filter(None, rule.key))
            sheet.fault(line, f"{who} has no drive in the study. Correct the row, or remove it.")
        if (first := rules.setdefault(rule, line)) != line:
            sheet.fault(line, f"the row repeats line {first}. Remove one.")
    sheet.check()
    return list(rules)


def windows_of(
    drive: DriveLabel, rules: Iterable[TaskRule], markers: Iterable[DriveMarker]
) -> list[Window]:
    """Return a drive's windows: the table's, or else its events', or else the whole drive."""
    markers = sorted(markers, key=lambda marker: marker.time_s)
    own = [rule for rule in rules if rule.applies_to(drive)]
    own = [r for r in own if r.rank == max(each.rank for each in own if each.task == r.task)]
    found = [w for rule in own for w in _by_rule(rule, markers)] or list(_by_events(markers))
    counts: Counter[str] = Counter()
    windows = []
    for window in sorted(found, key=lambda w: math.inf if math.isnan(w.start_s) else w.start_s):
        counts[window.task] += 1
        windows.append(replace(window, repetition=counts[window.task]))
    return windows or [WHOLE_DRIVE]


def _check_other_columns(sheet: Sheet, keys: Sequence[DriveLabel]) -> None:
    """Under another title, the participants would be passed over, and all would get every row."""
    absent = [each for each in TASK_COLUMNS if each not in sheet.names]
    for name in (each for each in sheet.names if each and each not in TASK_COLUMNS):
        sheet.refuse_near_miss(name, absent)
        words = set(sheet.words(name).values())
        for meant in (each for each in ("participant", "condition") if each in absent):
            if words and words <= {getattr(key, meant) for key in keys}:
                sheet.title_fault(name, f"seems to name {meant}s. Call it {meant}, or remove it.")
    sheet.check()


def _edges(sheet: Sheet, name: str) -> dict[int, float | str]:
    edges: dict[int, float | str] = {**sheet.texts(name)}
    with sheet.noting():
        edges |= sheet.seconds(name, _TIME.fullmatch)
    return edges


def _by_rule(rule: TaskRule, markers: Sequence[DriveMarker]) -> Iterator[Window]:
    starts_s, ends_s = (_times(edge, markers) for edge in (rule.start, rule.end))
    if starts_s and ends_s:
        if starts_s == ends_s:  # One button marks both.
            starts_s, ends_s = starts_s[::2], ends_s[1::2]
        # The event that ends this task may end others too, so spare ends are no fault.
        yield from islice(_paired(rule.task, starts_s, ends_s), len(starts_s))
    else:
        known = ", ".join(dict.fromkeys(marker.name for marker in markers))[:200] or "none"
        name = rule.end if starts_s else rule.start
        yield Window(rule.task, fault=f"There is no event {name!r}. The events are: {known}.")


def _times(edge: float | str, markers: Sequence[DriveMarker]) -> list[float]:
    if not isinstance(edge, str):
        return [edge]
    return [marker.time_s for marker in markers if _plain(marker.name) == _plain(edge)]


def _plain(name: str) -> str:
    return plain_name(normalize("NFKC", name))


def _by_events(markers: Sequence[DriveMarker]) -> Iterator[Window]:
    tasks: dict[str, tuple[list[float], list[float]]] = {}
    for marker in markers:
        found = next(filter(None, (form.fullmatch(marker.name.strip()) for form in _EVENTS)), None)
        # Events are typed anew in every session, so case must not make two tasks of one.
        if found and (task := found["task"].lower()) != _NO_TASK:
            starts_s, ends_s = tasks.setdefault(task, ([], []))
            (starts_s if found["begin"] else ends_s).append(marker.time_s)
    for task, (starts_s, ends_s) in tasks.items():
        yield from _paired(task, starts_s, ends_s)


def _paired(task: str, starts_s: Sequence[float], ends_s: Sequence[float]) -> Iterator[Window]:
    """Yield a window for each start, up to the next end, and then one for each spare end."""
    remedy, unused_s = "Give its times in a task table.", list(ends_s)
    for start_s, next_s in pairwise([*starts_s, math.inf]):
        if found_s := [end_s for end_s in unused_s if start_s < end_s <= next_s]:
            unused_s.remove(found_s[0])
            yield Window(task, start_s, found_s[0])
        else:
            yield Window(task, fault=f"Its start at {start_s:.1f} s has no end. {remedy}")
    for end_s in unused_s:
        yield Window(task, fault=f"Its end at {end_s:.1f} s has no start. {remedy}")
