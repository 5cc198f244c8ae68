"""Feeds the visual odometry to the vote, and to the filter where no other sensor does."""

from __future__ import annotations

import math

from gaze_fusion_ros.ego.cross_check import CAMERA, CrossCheck
from gaze_fusion_ros.ego.epipolar import YAW
from gaze_fusion_ros.ego.filter import FORWARD, LEFT, YAW_RATE, EgoFilter
from gaze_fusion_ros.ego.road_speed import Speed
from gaze_fusion_ros.ego.visual_odometry import CameraMotion

_SPEED_LASTS_NS, _TURN_LASTS_NS = 1_200_000_000, 350_000_000
# The share by which speeds and turn rates are off, for a measured camera and a guessed one.
_SCALE_SIGMAS = 0.04, 0.35
# A wrong lens also makes the speed wander as the road's marks pass. That must not pass for braking.
_GUESSED_NOISE_FACTOR = 2.0
# A speed further off than this has been read off something other than the road.
_GATE_SIGMAS, _GATE_MPS, _GATE_SHARE = 4.0, 2.0, 0.3
# After a longer gap the speed starts afresh, so that a step in it does not pass for braking.
_LONGEST_GAP_NS = 550_000_000
_SLIDE_SIGMA_MPS, _LEAST_TURN_SIGMA_RPS = 0.1, 0.002


class CameraAiding:
    """The camera as a source of ego motion."""

    def __init__(self, ego: EgoFilter, cross_check: CrossCheck) -> None:
        self.scale_sigma = _SCALE_SIGMAS[0]
        """The share by which its readings are all off alike, which no filter can average out."""
        self._filter, self._cross_check = ego, cross_check
        self._speed_ns: int | None = None
        self._turn_ns: int | None = None
        self._standing_ns: int | None = None

    def has_speed(self, stamp_ns: int) -> bool:
        """Tell whether the filter has lately had its speed from the camera."""
        return _is_within(self._speed_ns, stamp_ns, _SPEED_LASTS_NS)

    def has_turn(self, stamp_ns: int) -> bool:
        """Tell whether the filter has lately had its turn rate from the camera."""
        return _is_within(self._turn_ns, stamp_ns, _TURN_LASTS_NS)

    def sees_standstill(self, stamp_ns: int) -> bool:
        """Tell whether the filter has its speed from a background that keeps still."""
        return _is_within(self._standing_ns, stamp_ns, _SPEED_LASTS_NS)

    def vote(self, motion: CameraMotion) -> None:
        """Let the other sensors be held to it. Of a guessed camera, only the gear is right."""
        if motion.speed:
            self._cross_check.hear_camera_gear(motion.stamp_ns / 1e9, motion.speed.mps)
        if not motion.is_guessed:
            speed_mps = motion.speed.mps if motion.speed else None
            self._cross_check.hear_camera(motion.stamp_ns / 1e9, _turn_rate(motion), speed_mps)

    def take(self, motion: CameraMotion, *, needs_speed: bool, needs_turn: bool) -> None:
        """Measure what no other sensor does. The filter must be at the motion's stamp."""
        self.scale_sigma = _SCALE_SIGMAS[motion.is_guessed]
        if needs_turn and self._cross_check.trusts("turn rate", CAMERA):
            sigma_rps = math.hypot(motion.turn_sigma_rad / motion.dt_s, _LEAST_TURN_SIGMA_RPS)
            self._filter.measure(YAW_RATE, _turn_rate(motion), sigma_rps)
            self._turn_ns = motion.stamp_ns
        if motion.travel and self.sees_standstill(motion.stamp_ns):
            self._speed_ns = self._standing_ns = None  # It has moved off, at a speed yet unknown.
        if needs_speed and motion.speed and self._cross_check.trusts("speed", CAMERA):
            self._take_speed(motion.stamp_ns, motion.speed, is_guessed=motion.is_guessed)

    def forget(self) -> None:
        """Start again, as the filter has."""
        self._speed_ns = self._turn_ns = self._standing_ns = None

    def _take_speed(self, stamp_ns: int, speed: Speed, *, is_guessed: bool) -> None:
        sigma_mps = speed.sigma_mps * (_GUESSED_NOISE_FACTOR if is_guessed else 1)
        expected_mps = float(self._filter.state.mean[FORWARD])
        gate_mps = min(
            _GATE_SIGMAS * math.hypot(sigma_mps, self._filter.sigma(FORWARD)),
            _GATE_MPS + _GATE_SHARE * abs(expected_mps),
        )
        if self.has_speed(stamp_ns) and abs(speed.mps - expected_mps) > gate_mps:
            return
        if not _is_within(self._speed_ns, stamp_ns, _LONGEST_GAP_NS):
            self._filter.forget_rates()
        self._filter.measure(FORWARD, speed.mps, sigma_mps)
        self._filter.measure(LEFT, 0.0, _SLIDE_SIGMA_MPS)
        self._speed_ns, self._standing_ns = stamp_ns, None if speed.mps else stamp_ns


def _turn_rate(motion: CameraMotion) -> float:
    return float(motion.rotation_rad[YAW]) / motion.dt_s


def _is_within(then_ns: int | None, now_ns: int, span_ns: int) -> bool:
    return then_ns is not None and now_ns - then_ns <= span_ns
