"""Collects a replay frame by frame, and writes its report as one page at the end."""

from __future__ import annotations

import base64
import hashlib
from contextlib import nullcontext
from functools import partial
from importlib.resources import files
from pathlib import Path, PurePath

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from gaze_fusion_ros.adapters.replay import Output
from gaze_fusion_ros.awareness.phase_maps import PHASES, PhaseMaps
from gaze_fusion_ros.config import Settings, WarningSettings
from gaze_fusion_ros.display.canvas import backdrop
from gaze_fusion_ros.display.heat_maps import draw_heat_map
from gaze_fusion_ros.display.overlay import Timecodes
from gaze_fusion_ros.display.report import wording
from gaze_fusion_ros.display.report.events import EncounterLog, EventLog
from gaze_fusion_ros.display.report.pictures import SMALL_PX, Explainer, Picture, shrunk
from gaze_fusion_ros.display.report.timeline import LEAD_S, Plans, ReportTimeline
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.replay_folder import REPORT
from gaze_fusion_ros.formats.summary import DriveChange, Summary
from gaze_fusion_ros.results import AWARE, FrameResult, Phase
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Image

_SCRIPTS = ("drive.js", "canvas.js", "lanes.js", "timeline.js", "above.js", "events.js", "main.js")
"""They are joined into one module, in this order."""
_HIGHLIGHTS = 4


class ReportWriter:
    """Call it with each frame in turn, and then `conclude`."""

    def __init__(self, path: Path, explainer: Explainer | None = None) -> None:
        self._path, self._explainer = path, explainer
        self._timeline, self._plans, self._log = ReportTimeline(), Plans(), EventLog(explainer)
        self._encounters = EncounterLog(self._log, self._plans)
        self._timecodes = Timecodes()
        self._background: Image | None = None

    def __call__(self, frame: Frame, result: FrameResult) -> None:
        """Take the next frame."""
        timecode = self._timecodes.add(frame)
        time_s = timecode.time_s
        self._timeline.add(time_s, result, has_image=frame.image is not None)
        self._plans.add(time_s, result)
        if self._explainer:
            self._explainer.add(time_s, frame, result)
        self._encounters.add(timecode, frame, result)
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
        _write_page(self._path, summary, self._timeline, self._plans, self._log, heat_maps)


def report_page(explainer: Explainer | None = None) -> Output:
    """Return the report as one of the `outputs` of `replay`. An explainer serves one replay."""
    return Output(REPORT, lambda path: nullcontext(ReportWriter(path, explainer)))


def _write_page(
    path: Path,
    summary: Summary,
    timeline: ReportTimeline,
    plans: Plans,
    log: EventLog,
    heat_maps: dict[Phase, Picture],
) -> None:
    """Write the report."""
    settings, events = Settings.model_validate(summary.settings), log.events()
    defaults = dotted(Settings())
    changes = [change for change in summary.changes if not change.overruled]
    script = "\n".join(map(_asset, _SCRIPTS))
    page = _templates().get_template("report.html")
    page.stream(
        name=_name(summary.bag),
        summary=summary,
        settings=settings,
        changes=changes,
        warnings_at=partial(_warnings_at, settings.warnings, changes),
        changed={k: v for k, v in dotted(settings).items() if v != defaults.get(k)},
        timeline=timeline,
        plans=plans,
        counts=log.counts,
        events=events,
        highlights=log.highlights(_HIGHLIGHTS),
        heat_maps=heat_maps,
        data={
            **timeline.data(),
            "plans": plans.data(),
            "events": [[e.kind, e.user_id, e.lasted_s, orjson.Fragment(e.plan)] for e in events],
            "vehicle": settings.vehicle.model_dump(include={"width_m", "front_m", "rear_m"}),
            "advisory_ttc_s": settings.warnings.advisory_ttc_s,
            "sees_behind": bool(timeline.source_states),
            "aware": AWARE,
            "lead_s": LEAD_S,
        },
        style=_asset("report.css"),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ).dump(str(path), "utf-8", errors="replace")


def _warnings_at(
    start: WarningSettings, changes: list[DriveChange], time_s: float
) -> WarningSettings:
    """Return the settings in force at a frame."""
    values = {
        change.key.removeprefix("warnings."): change.value
        for change in changes
        if change.key.startswith("warnings.") and change.time_s < round(time_s, 3)
    }
    return start.model_copy(update=values)


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["say"] = wording
    # Jinja's `tojson` escapes what would end a script. orjson writes arrays, and NaN as null.
    templates.policies["json.dumps_function"] = lambda value, **_: orjson.dumps(
        value, option=orjson.OPT_SERIALIZE_NUMPY
    ).decode()
    return templates


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _name(bag: str) -> str:
    """A bag that is just called "bag" goes by its folder."""
    path = PurePath(bag)
    return (path.parent.name if path.stem == "bag" else "") or path.name


REPORT_PAGE = report_page()
