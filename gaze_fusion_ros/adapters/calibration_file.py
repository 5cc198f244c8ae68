"""A driver's gaze calibration as a JSON file."""

from __future__ import annotations

from pydantic import ValidationError

from gaze_fusion_ros.config import GazeSettings, path_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.calibration.model import Calibration


def read_calibration(settings: GazeSettings) -> Calibration | None:
    """Return the calibration that the settings name, if they name one."""
    if not settings.calibration_file:
        return None
    path = path_of(settings.calibration_file)
    try:
        return Calibration.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        cause = str(error.strerror)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        if first["loc"] == ("format_version",):
            cause = "it is from a later release"
    raise GazeFusionError(
        f"Cannot use the gaze calibration {path}: {cause}. Set gaze.calibration_file to a file "
        "that `gaze-fusion calibrate` has written."
    )
