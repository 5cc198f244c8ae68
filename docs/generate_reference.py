"""Write `docs/reference.md` from the code. `make format` runs this."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from gaze_fusion_ros.adapters.fleet.recipe import Recipe
from gaze_fusion_ros.adapters.fleet.table import TABLE, BagRow
from gaze_fusion_ros.adapters.settings_file import descriptions
from gaze_fusion_ros.awareness import classifier
from gaze_fusion_ros.awareness.phase_maps import PhaseMaps
from gaze_fusion_ros.config import CAMERAS, Settings
from gaze_fusion_ros.detection.attention.predictor import Card
from gaze_fusion_ros.detection.attention.still import StillGenerator
from gaze_fusion_ros.detection.calibration_table import CalibrationTable
from gaze_fusion_ros.experiment.tables import TABLES
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.formats.bags.drive_record import DriveRecord
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.replay_folder import ATTENTION, RECIPE, SUMMARY
from gaze_fusion_ros.formats.ros.inputs import ROLES
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.formats.tables.table import format_version
from gaze_fusion_ros.learning.awareness.training import Report
from gaze_fusion_ros.live.publishers import LIVE_TYPES
from gaze_fusion_ros.parameters import StageParameters
from gaze_fusion_ros.research.explanation.outputs import ParameterFile

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
NODES = ROOT / "gaze_fusion_ros" / "nodes"
JSON_FILES: dict[str, type[BaseModel]] = {
    f"`{SUMMARY}`": Summary,
    f"`{ATTENTION}`": PhaseMaps,
    f"`{RECIPE}`": Recipe,
    "A recording's metadata": DriveRecord,
    "`gaze.calibration_file`": Calibration,
    "`tracking.parameters_file`": StageParameters,
    "`awareness.model`": classifier.Parameters,
    "`validation.json`": Report,
    "`NAME.int8.json`": CalibrationTable,
    "`predicted_attention.model`, from stills": StillGenerator,
    "Its metadata, from drives": Card,
    "HAG-XAI's `--parameters`": ParameterFile,
}
_DURABILITY = {"never": "Volatile", "as offered": "As offered", "always": "Transient local"}

_TEMPLATE = """\
# Reference

`make format` generates this page from the code, through `docs/generate_reference.py`.

## Nodes

{nodes}

## Launch arguments

`bag.launch.py` also takes those of `vehicle.launch.py`, and both take RViz's.
[`autoware.launch.py`](autoware.md) takes those of `vehicle.launch.py` with the prefix
`gaze_fusion_`, but `use_sim_time` as it is.

{launch_arguments}

## Inputs

[Sensors](sensors.md#topics) says how each role's topic is found, and
[On a vehicle](vehicle.md#real-time-behaviour) when a subscription is reliable.
{further} take what `camera` takes, and `camera2_info` and its like what `camera_info` does.

{inputs}

## Outputs

Publishers are reliable and volatile, with a depth of {depth}, or 1 for the overlay.
[On a vehicle](vehicle.md#feeding-a-planner) gives the conventions. A replay's `results_bag` holds
our own types but `awareness`, and any predicted attention. Another namespace takes the place of
`/gaze_fusion`.

{outputs}

The pupil node publishes `Pupil` on `/gaze_fusion/pupils`, and every node reports on `/diagnostics`.
[The Pupil Core bridge](eye-trackers.md#pupil-core-live) publishes under `/glasses`.

## Parameters

Each is a parameter of `/gaze_fusion/perception`, and a [setting](install.md#settings) of every
command. An empty `topics.<role>` finds the topic by type, and `none` switches the role off.
The sections {further} have the keys of `camera`, and `topics` has the same two for each.

{parameters}

## File formats

Each file states its `format_version`. That of `{summary}` covers `frames.jsonl` too.
[Replay and studies](replay.md) explains the fields of a replay's outputs, and
[A driving study](study.md#the-results) those of a study's.

{formats}
"""


def reference() -> str:
    """Return the page's text."""
    return _TEMPLATE.format(
        nodes=_table(("Node", "Program", "Job"), _nodes()),
        launch_arguments=_table(("File", "Argument", "Default", "Meaning"), _launch_arguments()),
        inputs=_table(("Role", "Types", "Depth", "Durability"), _inputs()),
        depth=_constant(NODES / "perception.py", "_DEPTH"),
        outputs=_table(("Topic", "Type"), map(_codes, LIVE_TYPES.items())),
        parameters=_table(("Name", "Default", "Meaning"), _parameters()),
        further=", ".join(_codes(CAMERAS[1:])),
        summary=SUMMARY,
        formats=_table(("File", "Version", "Fields"), _formats()),
    )


def _nodes() -> Iterator[Sequence[str]]:
    for program in re.findall(r'"(gaze-fusion-[\w-]+) =', (ROOT / "setup.py").read_text("utf-8")):
        name = program.removeprefix("gaze-fusion-").replace("-", "_")
        job = ast.get_docstring(_parsed(NODES / f"{name}.py")) or ""
        yield *_codes((f"/gaze_fusion/{name}", program)), job.splitlines()[0]


def _launch_arguments() -> Iterator[Sequence[str]]:
    for path in sorted(ROOT.glob("launch/*.launch.py"), reverse=True):
        arguments = _constant(path, "ARGUMENTS") or {}
        for call in ast.walk(_parsed(path)):
            match call:
                case ast.Call(ast.Name("DeclareLaunchArgument"), [ast.Constant(name)], keywords):
                    given = {each.arg: ast.literal_eval(each.value) for each in keywords}
                    arguments[name] = given.get("default_value"), given["description"]
        for name, (default, meaning) in arguments.items():
            shown = "required" if default is None else default and f"`{default}`"
            yield path.name.partition(".")[0], f"`{name}`", shown, meaning


def _inputs() -> Iterator[Sequence[str]]:
    for role in ROLES.values():
        if (role.is_sensor or role.describes_rig) and not role.name.startswith(CAMERAS[1:]):
            types = ", ".join(_codes(role.types))
            yield f"`{role.name}`", types, str(role.qos_depth), _DURABILITY[role.latching]


def _parameters() -> Iterator[Sequence[str]]:
    meanings = descriptions()
    for key, default in dotted(Settings()).items():
        if key.startswith((*CAMERAS[1:], *(f"topics.{name}" for name in CAMERAS[2:]))):
            continue
        shown = "" if default == "" else f"`{json.dumps(default)}`"
        yield f"`{key}`", shown, meanings[key]


def _formats() -> Iterator[Sequence[str]]:
    for name, model in JSON_FILES.items():
        version = max(get_args(model.model_fields["format_version"].annotation))
        keys = [key for key in model.model_fields if key != "format_version"]
        yield name, str(version), ", ".join(_codes(keys))
    for name, row in {**TABLES, TABLE: BagRow}.items():
        yield f"`{name}`", str(format_version(row)), ", ".join(_codes(f.name for f in fields(row)))


def _parsed(path: Path) -> ast.Module:
    """Nodes and launch files are parsed, since importing them would need a ROS install."""
    return ast.parse(path.read_text("utf-8"))


def _constant(path: Path, wanted: str) -> Any:
    """Return the literal that a module assigns to this name, if it does."""
    for statement in _parsed(path).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if name == wanted:
                return ast.literal_eval(value)
    return None


def _codes(names: Iterable[str]) -> list[str]:
    return [f"`{name.replace('/msg/', '/')}`" for name in names]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" ".join(f"| {' | '.join(cells)} |".split()) for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
