"""The stored range of each computed layer's output, which INT8 needs."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from gaze_fusion_ros.detection.model import BUNDLED, Model
from gaze_fusion_ros.errors import GazeFusionError


class CalibrationTable(BaseModel):
    """The content of a `.int8.json` file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    weights_sha256: str
    ranges: dict[int, tuple[float, float]]
    """The lowest and highest value to represent, by layer number."""


def table_path(model: Model) -> Path:
    """Return where a user's own table for this model belongs."""
    return model.weights.with_suffix(".int8.json")


def find_table(model: Model) -> CalibrationTable | None:
    """Return the table for exactly these weights: the one beside them, or else a bundled one."""
    for path in [table_path(model), *sorted(BUNDLED.glob("*.int8.json"))]:
        if path.is_file() and (table := _read(path)).weights_sha256 == model.sha256:
            return table
    return None


def _read(path: Path) -> CalibrationTable:
    try:
        return CalibrationTable.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise GazeFusionError(
            f"{path} is no calibration table that this release reads ({error.errors()[0]['msg']}). "
            "Make it again with `gaze-fusion models calibrate`."
        ) from None
