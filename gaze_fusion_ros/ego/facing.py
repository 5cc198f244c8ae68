"""Whether a camera on the driver's head faces the way that the vehicle goes.

While it does not, what stands beside the road lies straight ahead in its images, and a turn sweeps
road users across them. Both look like conflicts.
"""

from __future__ import annotations

import math

from gaze_fusion_ros.ego.epipolar import YAW
from gaze_fusion_ros.ego.visual_odometry import CameraMotion
from gaze_fusion_ros.geometry.camera import Camera

# A slower turn is a bend of the road, or a head that drifts. The way of travel tells which.
_TURNING_RPS = math.radians(8)
# At 20 m, this much moves a road user by half a car's width.
_ASIDE_RAD = math.radians(3)
# Tracks need this long to forget a turn.
_SETTLING_NS = 1_000_000_000
# The way of travel corrects the summed turns with the first time constant. Without it, as at a
# standstill, their errors fade with the second.
_BY_TRAVEL_S, _FADING_S = 0.5, 20.0


class Facing:
    """Give it each frame's motion."""

    def __init__(self) -> None:
        self._aside_rad = 0.0
        self._unsettled_ns: int | None = None

    def is_ahead(self, stamp_ns: int, camera: Camera, motion: CameraMotion | None) -> bool:
        """Tell whether the camera has faced ahead for a while. One on the vehicle always has."""
        if not camera.is_head_worn:
            return True
        if not motion or self._is_aside(camera, motion):
            self._unsettled_ns = stamp_ns
        return self._unsettled_ns is None or stamp_ns - self._unsettled_ns > _SETTLING_NS

    def _is_aside(self, camera: Camera, motion: CameraMotion) -> bool:
        turn_rad = float(motion.rotation_rad[YAW])
        is_turning = abs(turn_rad) > _TURNING_RPS * motion.dt_s
        self._aside_rad += turn_rad * is_turning
        shown_rad, time_s = 0.0, _FADING_S
        if motion.travel and motion.travel.yaw_sigma_rad < 2 * _ASIDE_RAD:
            ahead, left, _ = camera.base_from_camera.rotation @ motion.travel.direction
            shown_rad, time_s = -math.atan2(left, ahead), _BY_TRAVEL_S
        self._aside_rad += (shown_rad - self._aside_rad) * -math.expm1(-motion.dt_s / time_s)
        return is_turning or abs(self._aside_rad) > _ASIDE_RAD
