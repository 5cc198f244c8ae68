"""Decides where in each image far road users matter: where the path leads and the driver looks.

A focus depends only on the samples that came before its image and are stamped no later. So it is
the same however far the detector runs ahead, and whichever other images were dropped.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.geometry.boxes import turned_points, turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.stamped import StampedBuffer
from gaze_fusion_ros.samples import (
    LEAD_NS,
    CameraImage,
    Focus,
    GazePoint,
    GazeRay,
    GazeSample,
    ImuReading,
    Odometry,
    Sample,
    Twist,
)
from gaze_fusion_ros.support.arrays import Floats

_AGES_NS = range(0, 500_000_000, 50_000_000)
"""The yaw rate is a mean over these moments before the image, which evens out steering."""
_YAW_RATE_HOLD_NS = 500_000_000
_PATH_AHEAD_S = 3.0
"""On an arc, the place that is reached by then lies at half the angle turned by then."""
_MAX_BEARING_RAD = math.radians(20)
"""A sharper turn is a corner, which ends sooner."""
_CAPACITY = 8192
"""Enough for 1 kHz inputs."""


class Aim:
    """Give it gaze and ego samples as they arrive, and each image."""

    def __init__(self, settings: Settings) -> None:
        self._is_on = settings.detector.focus
        self._uses_gaze = settings.tracking.fuse_gaze and settings.warnings.mode != "gaze-blind"
        self._look_hold_ns = round(settings.gaze.lost_after_s * 1e9)
        self._yaw_rates = StampedBuffer[_YawRate](_CAPACITY)
        self._looks = StampedBuffer[GazeSample](_CAPACITY)

    def add(self, sample: Sample) -> None:
        """Keep the sample's gaze or yaw rate, if it has one."""
        if not self._is_on:
            return
        match sample:
            case GazePoint(pixel=None) | GazeRay(direction=None):
                pass  # The last look holds through a blink, and runs out when gaze is lost.
            case GazePoint() | GazeRay() if self._uses_gaze:
                self._looks.add(sample)
            case Twist(angular_rps=rates) | Odometry(twist=Twist(angular_rps=rates)):
                self._yaw_rates.add(_YawRate(sample.stamp_ns, float(rates[2])))
            case ImuReading(angular_velocity_rps=gyro) if gyro is not None:
                self._yaw_rates.add(_YawRate(sample.stamp_ns, float(gyro[2])))

    def focused(self, image: CameraImage) -> CameraImage:
        """Return the image with its focus."""
        # Even a detector that makes no close-up learns from the focus which way is up.
        if self._is_on or image.camera.quarter_turns:
            return replace(image, focus=self._focus(image.stamp_ns, image.camera))
        return image

    def _yaw_rate_rps(self, stamp_ns: int) -> float:
        moments_ns = [stamp_ns - age_ns for age_ns in _AGES_NS]
        self._yaw_rates.keep_between(min(moments_ns) - _YAW_RATE_HOLD_NS, stamp_ns + LEAD_NS)
        rates = self._yaw_rates.latest_at(moments_ns, _YAW_RATE_HOLD_NS)
        return float(np.mean([rate.rps if rate else 0.0 for rate in rates]))

    def _look(self, stamp_ns: int) -> GazeSample | None:
        self._looks.keep_between(stamp_ns - self._look_hold_ns, stamp_ns + LEAD_NS)
        return self._looks.latest_at([stamp_ns], self._look_hold_ns)[0]

    def _focus(self, stamp_ns: int, camera: Camera) -> Focus:
        yaw_rate_rps, look = self._yaw_rate_rps(stamp_ns), self._look(stamp_ns)
        bearing_rad = np.clip(yaw_rate_rps * _PATH_AHEAD_S / 2, -_MAX_BEARING_RAD, _MAX_BEARING_RAD)
        path = [math.cos(bearing_rad), math.sin(bearing_rad), 0]
        level_axis = camera.base_from_camera.rotation[:, 2] * [1, 1, 0]
        pixels = np.vstack([camera.pixels(np.array([path, level_axis])), _pixel_of(look, camera)])
        size, turns = (camera.lens.width, camera.lens.height), camera.quarter_turns
        (path_x, _), (_, horizon_y), (x, y) = turned_points(pixels, size, turns).tolist()
        width, height = turned_size(size, turns)
        return Focus(
            # A camera that faces away from the path, or from the horizon, has its middle for them.
            width / 2 if math.isnan(path_x) else path_x,
            height / 2 if math.isnan(horizon_y) else horizon_y,
            (x, y) if 0 <= x <= width and 0 <= y <= height else None,
            turns,
        )


def _pixel_of(look: GazeSample | None, camera: Camera) -> Floats:
    if isinstance(look, GazeRay):
        return camera.pixels(np.array([look.direction]))
    return np.array([look.pixel if look and look.pixel else (math.nan, math.nan)])


@dataclass(frozen=True, slots=True)
class _YawRate:
    stamp_ns: int
    rps: float
