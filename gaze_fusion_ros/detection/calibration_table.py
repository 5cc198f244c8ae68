"""The stored range of each computed layer's output, which INT8 needs."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from gaze_fusion_ros.detection.bounds import check_description_size
from gaze_fusion_ros.detection.darknet.model import BUNDLED, Model
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.stored import read_stored

_Value = Annotated[float, Field(ge=-1e30, le=1e30)]
"""A range's width fits in float32."""
_REMEDY = "Make it again with `gaze-fusion models calibrate`."


class CalibrationTable(BaseModel):
    """The content of a `.int8.json` file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    weights_sha256: str
    ranges: dict[int, tuple[_Value, _Value]]
    """The lowest and highest value to represent, by layer number."""


def table_path(model: Model) -> Path:
    """Return where a user's own table for this model belongs."""
    return model.weights.with_suffix(".int8.json")


def find_table(model: Model) -> CalibrationTable | None:
    """Return the table for exactly these weights: the one beside them, or else a bundled one."""
    for path in [table_path(model), *sorted(BUNDLED.glob("*.int8.json"))]:
        if path.is_file() and (table := _read(path)).weights_sha256 == model.sha256:
            layers = range(len(model.network.layers))
            if not all(i in layers and low <= high for i, (low, high) in table.ranges.items()):
                raise GazeFusionError(f"{path} has a range that fits no layer. {_REMEDY}")
            return table
    return None


def _read(path: Path) -> CalibrationTable:
    check_description_size(path)
    return read_stored(path, CalibrationTable, "the calibration table", _REMEDY)
