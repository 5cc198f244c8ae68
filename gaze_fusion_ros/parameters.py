"""The file of fitted constants for tracking, hazards and the look gate.

To add one, declare it in its stage's set and give its value in `models/parameters.json`.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from gaze_fusion_ros.awareness.look_gate import LookGateParameters
from gaze_fusion_ros.config import TrackingSettings, path_of
from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.support.stored import read_stored
from gaze_fusion_ros.tracking.parameters import TrackingParameters

BUNDLED_PARAMETERS = Path(__file__).parent / "tracking" / "bundled" / "parameters.json"


class StageParameters(BaseModel):
    """The content of such a file. Any parameter that it lacks has the bundled value."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1] = 1
    fitted_to: str = ""
    """The data that the values come from."""
    tracking: TrackingParameters
    hazards: HazardParameters
    look_gate: LookGateParameters

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        completed = dict(given)
        for name, bundled in json.loads(BUNDLED_PARAMETERS.read_bytes()).items():
            if isinstance(bundled, dict) and isinstance(own := given.get(name, {}), dict):
                completed[name] = bundled | own
        return completed

    def to_json(self) -> str:
        """Return the file's text, with a line for each parameter."""
        text = json.dumps(self.model_dump(), indent=2)
        return re.sub(r"(?<=\[)\n +|\n +(?=\])|(?<=,)\n +(?= [\d[])", "", text) + "\n"


def load_parameters(settings: TrackingSettings) -> StageParameters:
    """Read the file that the settings choose, or raise `GazeFusionError`."""
    path = path_of(settings.parameters_file) if settings.parameters_file else BUNDLED_PARAMETERS
    remedy = "Set tracking.parameters_file to a file from `gaze-fusion train tracker`."
    return read_stored(path, StageParameters, "the tracker's parameters", remedy)
