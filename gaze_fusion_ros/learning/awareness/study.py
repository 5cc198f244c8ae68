"""A table of SAGAT answers, joined to the drives' tracks by stamp and box."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from scipy.optimize import linear_sum_assignment

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.awareness.features import NAMES
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.detector import workers_for_throughput
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.replay_folder import SUMMARY
from gaze_fusion_ros.formats.tables.column import Column
from gaze_fusion_ros.formats.tables.table import Table
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.feedback import Note, Progress
from gaze_fusion_ros.support.stored import read_stored

_STAMP_TOLERANCE_NS = 5_000_000
"""A spreadsheet keeps 15 digits, and people type fewer. So much may be lost from a stamp."""

_STAMP_UNITS_NS = {"stamp_ns": 1, "stamp_s": 10**9}
_FARTHEST_PX = 1e6
_BOX = ("x1", "y1", "x2", "y2")

LEAST_IOU = 0.3
"""A drawn box and a detected one differ a lot for a distant pedestrian."""

# The recording may stop a moment before the pause is noted.
_OLDEST_FRAME_NS = 250_000_000
# The features do not depend on these. They make `awareness` the paper's baseline 1.
_BASELINE_1 = {
    "awareness.method": "fixation_rule",
    "awareness.radius_deg": 2.5,
    "awareness.dwell_s": 0.12,
    "awareness.window_s": 10.0,
}


@dataclass(frozen=True, slots=True, eq=False)
class ProbeAnswer:
    """One row of the table."""

    line: int
    stamp_ns: int
    box: Floats
    aware: bool | None
    """None where the cell is empty."""
    driver: str
    pause: str
    drive: str
    """Empty unless the table names the drive."""


def read_answers(path: Path) -> list[ProbeAnswer]:
    """Return every row, or raise `GazeFusionError` about the first that cannot be read."""
    table = Table(path)
    stamp = next((name for name in _STAMP_UNITS_NS if name in table.names), "stamp_ns")
    names = [stamp, *_BOX, "aware", "driver", "pause", *({"drive"} & set(table.names))]
    columns = dict(zip(names, table.columns(*names), strict=True))
    if table.losses:
        raise GazeFusionError(f"{table.losses[0]}. Complete that line, or remove it.")
    if not columns[stamp]:
        raise GazeFusionError(f"{path} has no answers below its header.")
    for name in (*_BOX, "driver", "pause"):
        if not (filled := columns[name].is_filled()).all():
            raise columns[name].fault(int(filled.argmin()), "is missing. Fill it in on every row.")
    return list(
        map(
            ProbeAnswer,
            columns[stamp].lines,
            columns[stamp].stamps_ns(_STAMP_UNITS_NS[stamp]).tolist(),
            _boxes([columns[name] for name in _BOX]),
            columns["aware"].flags(yes=["aware"], no=["unaware", "not aware"]),
            # In one spelling, because one driver who counted as two would test itself.
            columns["driver"].words(),
            columns["pause"].words(),
            columns["drive"] if "drive" in columns else [""] * len(columns[stamp]),
        )
    )


def _boxes(columns: list[Column]) -> Floats:
    boxes = np.column_stack([column.numbers() for column in columns])
    starts, ends = boxes[:, :2], boxes[:, 2:]
    is_wrong = ~((starts < ends) & (np.maximum(-starts, ends) < _FARTHEST_PX))
    for row, axis in np.argwhere(is_wrong)[:1].tolist():
        raise columns[2 + axis].fault(
            row, f"is not beyond {_BOX[axis]}. Give a box as two corners, in pixels of the image."
        )
    return boxes


class _Replayed(BaseModel):
    """What we need of a replay's summary."""

    format_version: Literal[1]
    bag: str
    settings: dict[str, dict[str, Any]]


@dataclass(frozen=True, slots=True, eq=False)
class StudySource:
    """A drive as the user named it, and how to replay it."""

    path: Path
    bag: Path
    settings: Settings

    @classmethod
    def of(cls, path: Path, given: Settings) -> StudySource:
        """Take a bag, or a replay's folder. Settings that were given overrule the replay's."""
        bag, values = path, dict[str, Any]()
        if (path / SUMMARY).is_file():
            bag, values = _replayed(path / SUMMARY)
        return cls(path, bag, settings_from(values | dotted(given, only_given=True) | _BASELINE_1))

    def is_called(self, name: str) -> bool:
        """Tell whether the name is a part of the path, such as `p07` of `study/p07/bag`."""
        path, part = self.path.absolute(), name.replace("\\", "/").strip("/").removeprefix("./")
        texts = (f"{each}/".casefold() for each in (path, path.parent / path.stem))
        return any(f"/{part.casefold()}/" in text for text in texts)

    def frames_at(
        self,
        stamps_ns: Iterable[int],
        report: Note,
        progress: Progress,
    ) -> dict[int, FrameResult]:
        """Return the last frame before each of those stamps that lie within the drive."""
        wanted, found = sorted(set(stamps_ns)), dict[int, FrameResult]()
        with Drive(self.bag, self.settings, "shown") as drive:
            run = Run(drive.settings, workers_for_throughput(), report)
            if drive.needs_detector:
                run.prepare(drive.camera)
            for done, result in enumerate(run.results(drive), 1):
                first = bisect_left(wanted, result.stamp_ns - _STAMP_TOLERANCE_NS)
                last = bisect_right(wanted, result.stamp_ns + _OLDEST_FRAME_NS)
                for stamp_ns in wanted[first:last]:
                    if stamp_ns not in found or found[stamp_ns].stamp_ns < result.stamp_ns:
                        found[stamp_ns] = result
                progress(done, drive.frames)
            for loss in drive.losses:
                report(loss)
        return found


def _replayed(summary: Path) -> tuple[Path, dict[str, Any]]:
    replayed = read_stored(summary, _Replayed, "the replay's summary", "Give the bag itself.")
    if not Path(replayed.bag).exists():
        raise GazeFusionError(
            f"{summary.parent} is a replay of {replayed.bag}, which is no longer there. The "
            "features are computed from the bag, so give its new place instead."
        )
    sections = replayed.settings.items()
    values = {f"{name}.{key}": value for name, each in sections for key, value in each.items()}
    return Path(replayed.bag), values


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    """Parallel arrays, with a row for each road user at each pause of each driver."""

    features: Floats
    scenes: Ints
    answers: Floats
    """1 or 0, and NaN for a road user that nobody asked about."""
    fixated: Bools
    """What the fixation rule says."""
    drivers: Ints
    pauses: Ints


@dataclass(frozen=True, slots=True)
class Match:
    """What became of one answer."""

    answer: ProbeAnswer
    unused_because: str = ""
    drive: str = ""
    frame_ns: int | None = None
    road_user: int | None = None
    iou: float | None = None


def join(
    answers: Sequence[ProbeAnswer], frames: Mapping[StudySource, Mapping[int, FrameResult]]
) -> tuple[Study, list[Match]]:
    """Return the study, and a match for every answer. `frames` has each drive's by stamp."""
    matches: list[Match] = []
    asked: dict[tuple[StudySource, FrameResult], list[ProbeAnswer]] = defaultdict(list)
    for answer in answers:
        source = _source_of(answer, frames)
        frame = frames[source].get(answer.stamp_ns) if source else None
        if cause := _obstacle(answer, frame):
            matches.append(Match(answer, cause))
        elif source and frame:
            asked[source, frame].append(answer)
    features, rows = [np.empty((0, len(NAMES)))], []
    drivers, pauses = sorted({a.driver for a in answers}), sorted({a.pause for a in answers})
    # Sorted, so that the order of the table's rows changes no result.
    scenes = sorted(asked, key=lambda key: (asked[key][0].driver, key[1].stamp_ns, key[0].path))
    for scene, (source, frame) in enumerate(scenes):
        own = _match(asked[source, frame], source, frame)
        matches += own
        given = {match.road_user: match.answer.aware for match in own}
        groups = drivers.index(own[0].answer.driver), pauses.index(own[0].answer.pause)
        for user in frame.objects:
            features.append(np.array([user.features]))
            rows.append((scene, given.get(user.id), user.awareness, *groups))
    numbers, given_, fixated, driver, pause = np.array(rows, float).reshape(-1, 5).T
    study = Study(
        np.concatenate(features),
        numbers.astype(int),
        given_,
        fixated > 0.5,
        driver.astype(int),
        pause.astype(int),
    )
    return study, sorted(matches, key=lambda match: match.answer.line)


def track_boxes(frame: FrameResult) -> Floats:
    """Return each road user's box. One outside the image gets a box that overlaps nothing."""
    boxes = [np.zeros(4) if user.box is None else user.box for user in frame.objects]
    return np.array(boxes).reshape(-1, 4)


def _source_of(
    answer: ProbeAnswer, frames: Mapping[StudySource, Mapping[int, FrameResult]]
) -> StudySource | None:
    named = (source for source in frames if not answer.drive or source.is_called(answer.drive))
    sources = [source for source in named if answer.stamp_ns in frames[source]]
    if len(sources) > 1:
        raise GazeFusionError(
            f"The answer on line {answer.line} fits both {sources[0].path} and {sources[1].path}, "
            "which have the same stamps. Name its one drive in a column called drive."
        )
    return sources[0] if sources else None


def _obstacle(answer: ProbeAnswer, frame: FrameResult | None) -> str:
    if answer.aware is None:
        return "the cell under aware is empty"
    is_exact = frame and abs(frame.stamp_ns - answer.stamp_ns) <= _STAMP_TOLERANCE_NS
    if answer.stamp_ns % 10**9 == 0 and frame and not is_exact:
        return "the stamp is a whole second and no frame's, so it seems rounded. Keep it as text"
    if frame is None:
        which = "no drive of that name" if answer.drive else "no drive"
        return (
            f"{which} has a frame at the stamp. It must be the camera's, in the column's unit, "
            "and not rounded by a spreadsheet"
        )
    return "" if frame.gaze else f"the gaze was {frame.status.gaze} at the pause"


def _match(answers: list[ProbeAnswer], source: StudySource, frame: FrameResult) -> list[Match]:
    """Give each answer its own road user, so that the boxes overlap as much as they can."""
    distinct, repeated = _without_repeats(answers)
    where = str(source.path), frame.stamp_ns
    overlaps = iou(np.array([a.box for a in distinct]), track_boxes(frame))
    overlaps[overlaps < LEAST_IOU] = 0
    assigned = dict(zip(*linear_sum_assignment(overlaps, maximize=True), strict=True))
    matches = [Match(answer, "it repeats an earlier line", *where) for answer in repeated]
    for row, answer in enumerate(distinct):
        if row in assigned and (overlap := float(overlaps[row, assigned[row]])):
            matches.append(Match(answer, "", *where, frame.objects[assigned[row]].id, overlap))
        elif overlaps[row].any():
            matches.append(Match(answer, "another answer fits its road user better", *where))
        else:
            matches.append(Match(answer, "no tracked road user overlaps the box enough", *where))
    return matches


def _without_repeats(answers: list[ProbeAnswer]) -> tuple[list[ProbeAnswer], list[ProbeAnswer]]:
    """Check that one frame's answers agree. A scene in two folds would test itself."""
    by_box: dict[bytes, ProbeAnswer] = {}
    first = answers[0]
    for answer in answers:
        if (answer.driver, answer.pause) != (first.driver, first.pause):
            raise GazeFusionError(
                f"The answers on lines {first.line} and {answer.line} are about the same frame of "
                "one drive, but differ in driver or pause. A drive holds one driver's gaze, so "
                "give each driver's, and check the stamps."
            )
        if (earlier := by_box.setdefault(answer.box.tobytes(), answer)).aware != answer.aware:
            raise GazeFusionError(
                f"The answers on lines {earlier.line} and {answer.line} are about the same box, "
                "and contradict each other. Remove one."
            )
    distinct = list(by_box.values())
    return distinct, [answer for answer in answers if answer not in distinct]
