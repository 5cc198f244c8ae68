"""The driver's glasses: how the head moves, and the recording that calibrates them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.eye.calibration.marker import marker_picture
from gaze_fusion_ros.geometry.camera import Lens
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S
from gaze_fusion_ros.simulation.vehicle import CAMERA

SCENE_LENS = Lens(
    640, 360, np.array([[330.0, 0, 320], [0, 330, 180], [0, 0, 1]]), "plumb_bob", np.zeros(5)
)
# The head takes this share of a look sideways and up, through two lags of this length.
_HEAD_SHARES, _HEAD_LAG_S = np.array([0.6, 0.45]), 0.12
_MARKER_S, _MARKER_TURNS, _MARKER_REACH_RAD = 5.0, 4, np.radians([28.0, 18.0])
_MARKER_WIDTH, _WALL = 0.2, (150, 160, 165)


def head_angles(gaze_rad: Floats) -> Floats:
    """Return the head's azimuth and elevation for each sample of the gaze."""
    share = 1 - math.exp(-GAZE_STEP_S / _HEAD_LAG_S)
    angles: Floats = gaze_rad * _HEAD_SHARES
    for _ in range(2):
        for row in range(1, len(angles)):
            angles[row] = angles[row - 1] + share * (angles[row] - angles[row - 1])
    return angles


def base_from_scene(head_rad: Floats) -> Floats:
    """Return the scene camera's rotation for each row of the head's azimuth and elevation."""
    turns: Floats = Rotation.from_euler("ZY", head_rad * (1, -1)).as_matrix()
    return turns @ CAMERA.base_from_camera.rotation


def marker_looks() -> Iterator[tuple[float, Floats]]:
    """Yield times and head rotations of a driver who circles the head before a marker ahead."""
    times_s = np.arange(1, _MARKER_S / GAZE_STEP_S) * GAZE_STEP_S
    done = np.sqrt(times_s / _MARKER_S)[:, None]  # This covers the field evenly.
    phases = math.tau * _MARKER_TURNS * done + (0, math.pi / 2)
    yield from zip(times_s, base_from_scene(done * _MARKER_REACH_RAD * np.sin(phases)), strict=True)


class MarkerWall:
    """The printed marker on a wall straight ahead."""

    def __init__(self) -> None:
        self._sheet = cv2.resize(marker_picture(), (96, 96), interpolation=cv2.INTER_AREA)
        scale, middle = _MARKER_WIDTH / len(self._sheet), (len(self._sheet) - 1) / 2
        self._base_from_sheet = np.array(
            [[0, 0, 1], [-scale, 0, scale * middle], [0, -scale, scale * middle]]
        )

    def picture(self, rotation: Floats) -> Image:
        """Return what the scene camera sees at this rotation."""
        warp = SCENE_LENS.matrix @ rotation.T @ self._base_from_sheet
        size = SCENE_LENS.width, SCENE_LENS.height
        return np.asarray(cv2.warpPerspective(self._sheet, warp, size, borderValue=_WALL), np.uint8)
