"""Decides where in each image far road users matter: where the path leads and the driver looks.

A focus depends only on the samples that came before its image and are stamped no later. So it is
the same however far the detector runs ahead, and whichever other images were dropped.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Generic, TypeVar

import numpy as np

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.box_check import BoxCheck
from gaze_fusion_ros.geometry.boxes import turned_points, turned_size
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import (
    LEAD_NS,
    CameraImage,
    Focus,
    Frame,
    GazePoint,
    GazeRay,
    GazeSample,
    ImuReading,
    Odometry,
    Skipped,
    Twist,
)
from gaze_fusion_ros.support.arrays import Floats

T = TypeVar("T")

_AGES_NS = range(0, 500_000_000, 50_000_000)
"""The yaw rate is a mean over these moments before the image, which evens out steering."""
_YAW_RATE_HOLD_S = 0.5
_PATH_AHEAD_S = 3.0
"""On an arc, the place that is reached by then lies at half the angle turned by then."""
_MAX_BEARING_RAD = math.radians(20)
"""A sharper turn is a corner, which ends sooner."""
_CAPACITY = 8192
"""Enough for 1 kHz inputs. It bounds memory while the camera is silent."""


class Aim:
    """Gives each image in a stream its focus, and checks boxes that come in place of images."""

    def __init__(self, settings: Settings) -> None:
        self._is_on = settings.detector.focus
        self._uses_gaze = settings.tracking.fuse_gaze and settings.warnings.mode != "gaze-blind"
        self._yaw_rates_rps = _History[float](_YAW_RATE_HOLD_S)
        self._looks = _History[GazeSample](settings.gaze.lost_after_s)
        self._box_check = BoxCheck()

    def focused(self, inputs: Iterable[T]) -> Iterator[T | CameraImage | Skipped]:
        """Yield the inputs as they come, each image with its focus."""
        for item in inputs:
            # Even a detector that makes no close-up learns from the focus which way is up.
            if isinstance(item, CameraImage) and (self._is_on or item.camera.quarter_turns):
                yield replace(item, focus=self._focus(item.stamp_ns, item.camera))
                continue
            if isinstance(item, Frame) and (fault := self._box_check.fault(item)):
                yield fault
            if self._is_on:
                self._note(item)
            yield item

    def _note(self, item: object) -> None:
        match item:
            case GazePoint(pixel=None) | GazeRay(direction=None):
                pass  # The last look holds through a blink, and runs out when gaze is lost.
            case GazePoint() | GazeRay() if self._uses_gaze:
                self._looks.add(item.stamp_ns, item)
            case Twist(angular_rps=rates) | Odometry(twist=Twist(angular_rps=rates)):
                self._yaw_rates_rps.add(item.stamp_ns, float(rates[2]))
            case ImuReading(angular_velocity_rps=gyro) if gyro is not None:
                self._yaw_rates_rps.add(item.stamp_ns, float(gyro[2]))

    def _focus(self, stamp_ns: int, camera: Camera) -> Focus:
        yaw_rate_rps = np.mean([rate or 0.0 for rate in self._yaw_rates_rps.at(stamp_ns, _AGES_NS)])
        bearing_rad = np.clip(yaw_rate_rps * _PATH_AHEAD_S / 2, -_MAX_BEARING_RAD, _MAX_BEARING_RAD)
        path = [math.cos(bearing_rad), math.sin(bearing_rad), 0]
        level_axis = camera.base_from_camera.rotation[:, 2] * [1, 1, 0]
        look = self._looks.at(stamp_ns, [0])[0]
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


class _History(Generic[T]):
    """Recent values of one input. Each holds until the next, but no longer than `hold_s`."""

    def __init__(self, hold_s: float) -> None:
        self._hold_ns = round(hold_s * 1e9)
        self._rows: deque[tuple[int, T]] = deque(maxlen=_CAPACITY)

    def add(self, stamp_ns: int, value: T) -> None:
        self._rows.append((stamp_ns, value))

    def at(self, stamp_ns: int, ages_ns: Sequence[int]) -> list[T | None]:
        """Return the value so long before a stamp, and forget what later stamps cannot need."""
        first_ns, last_ns = stamp_ns - max(ages_ns) - self._hold_ns, stamp_ns + LEAD_NS
        rows = sorted((r for r in self._rows if first_ns <= r[0] <= last_ns), key=itemgetter(0))
        self._rows = deque(rows, _CAPACITY)

        def latest(moment_ns: int) -> T | None:
            after = bisect_right(rows, moment_ns, key=itemgetter(0))
            is_fresh = after and moment_ns - rows[after - 1][0] <= self._hold_ns
            return rows[after - 1][1] if is_fresh else None

        return [latest(stamp_ns - age_ns) for age_ns in ages_ns]
