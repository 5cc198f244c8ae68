"""Fills the template. All that the page needs goes into the one file."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files
from pathlib import Path, PurePath

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from gaze_fusion_ros.adapters.settings_file import dotted
from gaze_fusion_ros.adapters.summary import Summary
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.display.report import wording
from gaze_fusion_ros.display.report.event_log import EventLog
from gaze_fusion_ros.display.report.pictures import Picture
from gaze_fusion_ros.display.report.plans import Plans
from gaze_fusion_ros.display.report.timeline import Timeline
from gaze_fusion_ros.results import AWARE, Phase

_SCRIPTS = ("drive.js", "canvas.js", "lanes.js", "timeline.js", "above.js", "events.js", "main.js")
"""They are joined into one module, in this order."""
_HIGHLIGHTS = 4


def write_page(
    path: Path,
    summary: Summary,
    timeline: Timeline,
    plans: Plans,
    log: EventLog,
    heat_maps: dict[Phase, Picture],
) -> None:
    """Write the report."""
    settings, events = Settings.model_validate(summary.settings), log.events()
    defaults = dotted(Settings())
    script = "\n".join(map(_asset, _SCRIPTS))
    page = _templates().get_template("report.html")
    page.stream(
        name=_name(summary.bag),
        summary=summary,
        settings=settings,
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
            "aware": AWARE,
        },
        style=_asset("report.css"),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ).dump(str(path), "utf-8", errors="replace")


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
