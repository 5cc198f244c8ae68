"""The vehicle's own motion at each camera stamp, from whichever inputs it has."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from gaze_fusion_ros.ego.cross_check import CrossCheck
from gaze_fusion_ros.ego.filter import (
    ACCELERATION,
    FORWARD,
    MAP,
    SMOOTH,
    VELOCITY,
    YAW_RATE,
    EgoFilter,
)
from gaze_fusion_ros.ego.inputs import EgoInputs
from gaze_fusion_ros.ego.visual_odometry import CameraMotion
from gaze_fusion_ros.geometry.angles import turned, with_yaw, wrap
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import Due, EgoState, EgoStep
from gaze_fusion_ros.samples import EgoSample
from gaze_fusion_ros.support.arrays import Floats

# The published pose glides onto the map pose with this time constant, and so never jumps.
_GLIDE_S = 1.0
# From one frame to the next, more than this is a jump of the attitude.
_STEEPEST_TILT_RAD = 0.04
# The turn rate's standard deviation under RTK fixed, as good as a gyro on a straight road, and
# under float, which shows a turn too late to help. Any fixes lag by a share of the turn itself.
_TURN_SIGMAS_RPS, _TURN_LAG_SHARE = (0.08, 0.11), 0.5
_PUBLISHED = np.r_[MAP, VELOCITY, YAW_RATE]
_SPEED, _RATE = map(_PUBLISHED.tolist().index, (FORWARD, YAW_RATE))


class EgoMotion:
    """Turns the filter's state into each frame's step, and into a pose that never jumps."""

    def __init__(self, cross_check: CrossCheck, skipped: Counter[str]) -> None:
        self._filter = EgoFilter()
        self._inputs = EgoInputs(self._filter, cross_check, skipped)
        self._up: list[float] | None = None
        """The horizontal part of the world's up in the vehicle's axes, at the last frame."""
        self._frame_ns: int | None = None
        self._smooth: Floats = np.zeros(3)
        self._published: tuple[float, float, float] | None = None
        self._last: EgoState | None = None

    def update(
        self, stamp_ns: int, due: Due[EgoSample], motion: CameraMotion | None = None
    ) -> EgoStep:
        """Take the samples that are due, and extrapolate to the frame's stamp."""
        mean = self._inputs.update(stamp_ns, due.samples, motion)
        usable = self._inputs.has_speed(stamp_ns)
        self._filter.pin_smooth_pose()

        dt_s = 0.0 if self._frame_ns is None else (stamp_ns - self._frame_ns) / 1e9
        shift_m, turn_rad = self._travel(mean, dt_s, stamp_ns, usable=usable)
        state = self._describe(stamp_ns, mean, shift_m, turn_rad, dt_s) if usable else None
        offset_mps = _velocity_offset(self._last, state)
        self._frame_ns, self._smooth, self._last = stamp_ns, mean[SMOOTH], state
        input_state = due.state(usable=usable, was_usable=self._published is not None)
        turn_uncertainty = self._turn_doubt(stamp_ns, usable=usable)
        tilt_rad = self._tilt(stamp_ns, turn_rad)
        if motion and motion.turn_sigma_rad < _TURN_SIGMAS_RPS[0] * motion.dt_s:
            # The flow shows the camera's own shake too, and at the very times of the images.
            roll_rad, pitch_rad, yaw_rad = (motion.rotation_rad * dt_s / motion.dt_s).tolist()
            tilt_rad = np.array([pitch_rad, -roll_rad])
            if not self._inputs.is_known("turn", stamp_ns):
                turn_rad, turn_uncertainty = yaw_rad, 0.0
        return EgoStep(
            input_state,
            state,
            dt_s,
            shift_m,
            turn_rad,
            turn_uncertainty,
            tilt_rad,
            offset_mps,
            self._inputs.faults,
        )

    def _turn_doubt(self, stamp_ns: int, *, usable: bool) -> float:
        if self._inputs.is_known("turn", stamp_ns):
            return 0.0
        lag_rps = _TURN_LAG_SHARE * self._filter.state.mean[YAW_RATE]
        sigma_rps = math.hypot(self._filter.sigma(YAW_RATE), lag_rps) if usable else math.inf
        return float(np.interp(sigma_rps, _TURN_SIGMAS_RPS, (0, 1)))

    def _tilt(self, stamp_ns: int, turn_rad: float) -> Floats:
        """Return the change of attitude since the last frame, and none while it is not measured."""
        before = self._up
        self._up = (
            self._inputs.attitude[2, :2].tolist()
            if self._inputs.is_known("attitude", stamp_ns)
            else None
        )
        if before is None or self._up is None:
            return np.zeros(2)
        ahead, left = turned(before[0], before[1], -turn_rad)
        tilt_rad = ahead - self._up[0], left - self._up[1]
        return np.array(tilt_rad) if max(map(abs, tilt_rad)) < _STEEPEST_TILT_RAD else np.zeros(2)

    def _travel(
        self, mean: Floats, dt_s: float, stamp_ns: int, *, usable: bool
    ) -> tuple[Floats, float]:
        """Return the shift and turn since the last frame, as far as they are known."""
        if usable and self._last:
            x, y, turn_rad = (mean[SMOOTH] - self._smooth).tolist()
            return np.array(turned(x, y, -self._smooth[2])), turn_rad
        turn_rad = (
            mean[YAW_RATE] * dt_s if usable or self._inputs.is_known("turn", stamp_ns) else 0.0
        )
        return mean[VELOCITY] * (dt_s if usable else 0.0), float(turn_rad)

    def _describe(
        self, stamp_ns: int, mean: Floats, shift_m: Floats, turn_rad: float, dt_s: float
    ) -> EgoState:
        east, north, yaw = x, y, heading = mean[MAP].tolist()
        if self._published is not None:
            x, y, heading = self._published
            step_x, step_y = turned(float(shift_m[0]), float(shift_m[1]), heading)
            x, y, heading = x + step_x, y + step_y, heading + turn_rad
            share = -math.expm1(-dt_s / _GLIDE_S)
            x, y = x + share * (east - x), y + share * (north - y)
            heading += share * wrap(yaw - heading)
        self._published = x, y, heading
        world_from_base = Rigid(with_yaw(self._inputs.attitude, heading), np.array([x, y, 0.0]))
        yaw_rate_rps, acceleration_mps2 = float(mean[YAW_RATE]), float(mean[ACCELERATION])
        # While it glides, the published pose is off the estimate by a known amount.
        behind = np.array([x - east, y - north, wrap(heading - yaw), 0, 0, 0])
        covariance = self._filter.state.covariance.take(_PUBLISHED, 0).take(_PUBLISHED, 1)
        covariance += behind[:, None] * behind
        inputs, camera = self._inputs, self._inputs.camera
        is_by_camera = not inputs.is_known("speed", stamp_ns)
        if is_by_camera:
            covariance[_SPEED, _SPEED] += (camera.scale_sigma * mean[FORWARD]) ** 2
        if camera.has_turn(stamp_ns):
            covariance[_RATE, _RATE] += (camera.scale_sigma * yaw_rate_rps) ** 2
        return EgoState(
            world_from_base,
            mean[VELOCITY],
            yaw_rate_rps,
            acceleration_mps2,
            covariance,
            "camera" if is_by_camera else inputs.source,
            inputs.is_speed_confirmed(stamp_ns)
            or (is_by_camera and camera.sees_standstill(stamp_ns)),
        )


def _velocity_offset(before: EgoState | None, now: EgoState | None) -> Floats | None:
    if before and not now:
        return -before.velocity_mps
    return now.velocity_mps if now and not before else None
