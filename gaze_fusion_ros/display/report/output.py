"""Collects a replay frame by frame, and writes its report at the end."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path

from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.adapters.replay_folder import REPORT
from gaze_fusion_ros.adapters.summary import Summary
from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMaps
from gaze_fusion_ros.display.backdrop import backdrop
from gaze_fusion_ros.display.heat_maps import draw_heat_map
from gaze_fusion_ros.display.report.encounters import Encounters
from gaze_fusion_ros.display.report.event_log import EventLog
from gaze_fusion_ros.display.report.explainer import Explainer
from gaze_fusion_ros.display.report.page import write_page
from gaze_fusion_ros.display.report.pictures import SMALL_PX, Picture, shrunk
from gaze_fusion_ros.display.report.plans import Plans
from gaze_fusion_ros.display.report.timeline import Timeline
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame


class Report:
    """Call it with each frame in turn, and then `conclude`."""

    def __init__(self, path: Path, explainer: Explainer | None = None) -> None:
        self._path, self._explainer = path, explainer
        self._timeline, self._plans, self._log = Timeline(), Plans(), EventLog(explainer)
        self._encounters = Encounters(self._log, self._plans)
        self._background: Image | None = None

    def __call__(self, frame: Frame, result: FrameResult) -> None:
        """Take the next frame."""
        time_s = self._timeline.add(result)
        self._plans.add(time_s, result)
        if self._explainer:
            self._explainer.add(time_s, frame, result)
        self._encounters.add(time_s, frame, result)
        if self._background is None:
            self._background = shrunk(backdrop(frame)[0], SMALL_PX)

    def conclude(self, summary: Summary, maps: PhaseMaps | None) -> None:
        """Write the page."""
        self._encounters.close()
        if self._explainer:
            self._explainer.close()
        heat_maps = {}
        if maps and self._background is not None:
            heat_maps = {
                phase: Picture.of(draw_heat_map(maps, phase, self._background)) for phase in PHASES
            }
        write_page(self._path, summary, self._timeline, self._plans, self._log, heat_maps)


def report_page(explainer: Explainer | None = None) -> Output:
    """Return the report as one of the `outputs` of `replay`. An explainer serves one replay."""
    return Output(REPORT, lambda path: nullcontext(Report(path, explainer)))


REPORT_PAGE = report_page()
