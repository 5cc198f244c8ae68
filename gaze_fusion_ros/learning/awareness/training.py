"""Training on the user's own drives and answers, from start to end."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
from pydantic import BaseModel

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.learning.awareness.fit import fit
from gaze_fusion_ros.learning.awareness.study import Match, StudySource, join, read_answers
from gaze_fusion_ros.learning.awareness.validation import Validation, draw_roc, validate
from gaze_fusion_ros.support.feedback import Note, Progress, silent
from gaze_fusion_ros.support.staging import check_files, staged_files

MATCHES, ROC, REPORT, MODEL = FILES = "matches.csv", "roc.png", "validation.json", "model.json"
_LINES_NAMED = 8


class Report(BaseModel):
    """The content of `validation.json`."""

    format_version: Literal[1] = 1
    trained_on: str
    answers: int
    unused: dict[str, list[int]]
    """The lines of the answers that could not be used, by cause."""
    components: int
    leave_one_out: dict[str, Validation]
    """By pause, and by driver."""


def train(
    drives: Sequence[Path],
    table: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    components: int | None = None,
    force: bool = False,
    report: Note = silent,
    progress: Progress = silent,
) -> Report:
    """Validate the methods, fit the full one on all answers, and write `FILES` into `out`."""
    paths = {path.resolve(): path for path in drives}.values()
    sources = [StudySource.of(path, settings or Settings()) for path in paths]
    check_files(out, FILES, [table, *(source.bag for source in sources)], force=force)
    answers = read_answers(table)
    stamps_ns = [answer.stamp_ns for answer in answers]
    study, matches = join(answers, {s: s.frames_at(stamps_ns, report, progress) for s in sources})
    used, unused = [m for m in matches if not m.unused_because], _unused(matches)
    if len({match.answer.aware for match in used}) < 2:
        aware = sum(bool(match.answer.aware) for match in used)
        counts = f"{len(used)} of the {len(answers)} answers in {table} can be used"
        need = f"{counts}, {aware} of them aware. Training needs both kinds."
        raise GazeFusionError("\n".join([need, *describe_unused(unused)]))
    for path in sorted({str(source.path) for source in sources} - {m.drive for m in used}):
        report(f"No answer is used from {path}.")

    drivers, pauses = {m.answer.driver for m in used}, {m.answer.pause for m in used}
    origin = f"{len(used)} answers in {table.name} (drivers: {len(drivers)}, pauses: {len(pauses)})"
    origin = origin.encode(errors="replace").decode()
    model = fit(
        study.features, study.scenes, study.answers, trained_on=origin, components=components
    )
    result = Report(
        trained_on=origin,
        answers=len(answers),
        unused=unused,
        components=len(model.parameters.pca_components),
        leave_one_out={
            "pause": validate(study, study.pauses, components, progress),
            "driver": validate(study, study.drivers, components, progress),
        },
    )
    with staged_files(out, FILES, force=force) as scratch:
        _write_matches(scratch / MATCHES, matches)
        tables = {f"Leave one {n} out": v.table for n, v in result.leave_one_out.items() if v.table}
        if tables:
            (scratch / ROC).write_bytes(cv2.imencode(".png", draw_roc(tables))[1].tobytes())
        (scratch / REPORT).write_text(result.model_dump_json() + "\n", "utf-8")
        model.save(scratch / MODEL)
    return result


def describe_unused(unused: dict[str, list[int]]) -> list[str]:
    """Return a sentence for each cause."""
    sentences = []
    for cause, lines in unused.items():
        named = ", ".join(map(str, lines[:_LINES_NAMED])) + ", ..." * (len(lines) > _LINES_NAMED)
        sentences.append(f"Not used, {len(lines)} (line {named}): {cause.rstrip('.')}.")
    return sentences


def _unused(matches: Sequence[Match]) -> dict[str, list[int]]:
    lines = defaultdict(list)
    for match in matches:
        if match.unused_because:
            lines[match.unused_because].append(match.answer.line)
    return dict(lines)


def _write_matches(path: Path, matches: Sequence[Match]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("line", "drive", "frame_stamp_ns", "id", "iou", "unused_because"))
        for m in matches:
            overlap = m.iou and round(m.iou, 3)
            writer.writerow(
                (m.answer.line, m.drive, m.frame_ns, m.road_user, overlap, m.unused_because)
            )
