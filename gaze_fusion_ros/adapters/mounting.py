"""The road camera's place on the vehicle, from the settings or the tree of frames."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gaze_fusion_ros.adapters.transforms import FrameTree
from gaze_fusion_ros.config import CameraSettings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.geometry.angles import yaw_of
from gaze_fusion_ros.geometry.rigid import Rigid

# REP 103: a body frame is x forward, y left, z up; an optical one x right, y down, z forward.
_BODY_FROM_OPTICAL = Rigid(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.zeros(3))
# The upward part of a frame's z axis. An optical frame looks between 60 degrees down and 30 up,
# and a body frame is within 30 degrees of level.
_OPTICAL_Z = (-math.sin(math.radians(60)), math.sin(math.radians(30)))
_BODY_Z = math.cos(math.radians(30))
_LOWEST_M = 0.1
_NO_MOUNTING = "no camera mounting"


def mounting_in_settings(camera: CameraSettings) -> Rigid:
    """Return `base_from_camera` for the optical frame."""
    angles = np.radians([camera.roll_deg, camera.pitch_deg, camera.yaw_deg])
    roll, pitch, yaw = (cv2.Rodrigues(turn)[0] for turn in np.diag(angles))
    place = np.array([camera.forward_m, camera.left_m, camera.height_m])
    return Rigid(np.asarray(yaw @ pitch @ roll, dtype=float), place) @ _BODY_FROM_OPTICAL


def mounting_in_tree(tree: FrameTree, frames: Sequence[str]) -> Rigid:
    """Return `base_from_camera` by the first of the camera's names that the tree can place.

    Many drivers stamp images with the camera's body frame. Its z axis points at the sky, or at
    the ground, as no road camera does, so it is recognised and turned into the optical frame.
    """
    for frame in frames:
        if base_from_frame := tree.base_from(frame):
            break
    else:
        known = f"has {', '.join(tree.frames)}" if tree.frames else "is missing"
        raise BadMessageError(
            _NO_MOUNTING,
            f"nothing joins {tree.base_frame} to the camera's frame "
            f"{frames[0] if frames else ''!r} (/tf_static {known})",
        )
    height_m, z_upward = base_from_frame.translation[2], base_from_frame.rotation[2, 2]
    if height_m < _LOWEST_M:
        raise BadMessageError(
            _NO_MOUNTING,
            f"/tf_static puts {frame} {height_m:.2f} m above {tree.base_frame}, which must be on "
            "the ground",
        )
    # An optical frame that looks at the ground has its x axis across the vehicle.
    is_upside_down = z_upward < -_BODY_Z and base_from_frame.rotation[0, 0] > _BODY_Z
    if z_upward > _BODY_Z or is_upside_down:
        return base_from_frame @ _BODY_FROM_OPTICAL
    if not _OPTICAL_Z[0] < z_upward < _OPTICAL_Z[1]:
        raise BadMessageError(
            _NO_MOUNTING,
            f"{frame} is neither an optical frame (z along the view) nor a body frame (z up)",
        )
    return base_from_frame


def settings_of(base_from_camera: Rigid) -> dict[str, float]:
    """Return the six values from which `mounting_in_settings` gives this mounting again."""
    body = base_from_camera.rotation @ _BODY_FROM_OPTICAL.rotation.T
    angles = math.atan2(body[2, 1], body[2, 2]), -math.asin(body[2, 0]), yaw_of(body)
    names = "forward_m", "left_m", "height_m", "roll_deg", "pitch_deg", "yaw_deg"
    values = *base_from_camera.translation.tolist(), *map(math.degrees, angles)
    return dict(zip(names, values, strict=True))
