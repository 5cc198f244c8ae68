"""Writes the study page: one offline file, without scripts."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from gaze_fusion_ros.display.report import wording
from gaze_fusion_ros.display.report.pictures import Picture
from gaze_fusion_ros.experiment.comparison import by_area, overview
from gaze_fusion_ros.experiment.tables import TABLES, DriveResult, TaskResult
from gaze_fusion_ros.experiment.tasks import WHOLE_DRIVE
from gaze_fusion_ros.formats.replay_folder import REPORT

PAGE = "study.html"


def write_page(
    path: Path, name: str, drives: Sequence[DriveResult], areas_png: bytes | None
) -> None:
    """Write the page. Its links start from its own folder."""
    tasks: dict[str, list[TaskResult]] = {WHOLE_DRIVE.task: [drive.whole for drive in drives]}
    for result in (task for drive in drives for task in drive.tasks):
        if result.window.task != WHOLE_DRIVE.task:
            tasks.setdefault(result.window.task, []).append(result)
    labels = [drive.whole.drive.label for drive in drives]
    areas = (
        cv2.imdecode(np.frombuffer(areas_png, np.uint8), cv2.IMREAD_COLOR) if areas_png else None
    )
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = _figure
    templates.get_template(PAGE).stream(
        say=wording,
        name=name,
        drives=drives,
        participants=list(dict.fromkeys(label.participant for label in labels)),
        conditions=list(dict.fromkeys(label.condition for label in labels)),
        has_trials=len({label.trial for label in labels}) > 1,
        tasks={task: (overview(results), by_area(results)) for task, results in tasks.items()},
        areas=None if areas is None else Picture.of(np.asarray(areas, np.uint8)),
        tables=sorted(TABLES),
        report=REPORT,
        style=files("gaze_fusion_ros.display.report")
        .joinpath("assets/report.css")
        .read_text("utf-8"),
    ).dump(str(path), "utf-8", errors="replace")


def _figure(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
