"""The printed marker that the driver looks at: an ArUco code with a dot in its middle."""

from __future__ import annotations

import cv2
import numpy as np

from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.support.arrays import Floats, Image

_CODES = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_ID = 7
_CELL_PX = 200


def marker_picture() -> Image:
    """Return the marker, with the white margin that it needs."""
    code = np.pad(_CODES.generateImageMarker(_ID, 6 * _CELL_PX), _CELL_PX, constant_values=255)
    picture = cv2.cvtColor(code, cv2.COLOR_GRAY2BGR)
    cv2.circle(picture, (4 * _CELL_PX,) * 2, _CELL_PX // 5, (0, 0, 255), cv2.FILLED, cv2.LINE_AA)
    return np.asarray(picture, np.uint8)


def find_marker(image: Image, intrinsics: Intrinsics) -> Floats | None:
    """Return the direction of the marker's middle, if the image shows exactly one."""
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    outlines, ids, _ = cv2.aruco.ArucoDetector(_CODES, options).detectMarkers(image)
    ours = [] if ids is None else np.flatnonzero(ids == _ID).tolist()
    if len(ours) != 1:
        return None
    a, b, c, d = intrinsics.rays(outlines[ours[0]].reshape(4, 2).astype(float))
    # The diagonals cross at the middle, from whatever angle the sheet is seen.
    middle = np.cross(np.cross(a, c), np.cross(b, d))
    return unit(middle / middle[2])
