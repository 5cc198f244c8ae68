"""A driver's gaze calibration as a JSON file."""

from __future__ import annotations

from gaze_fusion_ros.config import GazeSettings, path_of
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.support.stored import read_stored


def read_calibration(settings: GazeSettings) -> Calibration | None:
    """Return the calibration that the settings name, if they name one."""
    if not settings.calibration_file:
        return None
    remedy = "Set gaze.calibration_file to a file that `gaze-fusion calibrate` has written."
    path = path_of(settings.calibration_file)
    return read_stored(path, Calibration, "the gaze calibration", remedy)
