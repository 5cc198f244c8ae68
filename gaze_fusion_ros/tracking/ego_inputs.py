"""Feeds each ego sample to the filter, as far as its source can be trusted."""

from __future__ import annotations

import math
from collections import Counter
from typing import Literal, TypeAlias

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.angles import turned, yaw_of
from gaze_fusion_ros.samples import EgoSample, GnssFix, ImuReading, Odometry, Twist
from gaze_fusion_ros.tracking.cross_check import CrossCheck
from gaze_fusion_ros.tracking.ego_filter import (
    FORWARD,
    LEFT,
    VELOCITY,
    YAW_RATE,
    EgoFilter,
    advance,
)
from gaze_fusion_ros.tracking.gnss import GnssAiding, Place

# The slowest receivers give one fix a second. Extrapolating for much longer is guessing.
_STALE_NS = 1_200_000_000
_SPEED_SIGMA_MPS, _YAW_RATE_SIGMA_RPS, _GYRO_SIGMA_RPS, _COMPASS_SIGMA_RAD = (
    0.1,
    0.005,
    0.003,
    0.002,
)
# Beyond any road vehicle: a fault of the sensor, or a pose that has jumped.
_FASTEST_MPS, _FASTEST_TURN_RPS = 100.0, 3.0
# A road vehicle neither slides sideways nor reverses faster than this. A twist that does is in the
# map's axes, and stays suspect for a while, since it looks right whenever the vehicle heads east.
_SLIDE_MPS, _SLIDE_SHARE, _REVERSE_MPS, _SUSPECT_NS = 1.0, 0.2, 8.0, 2_000_000_000
# Between two odometry poses, more than this on top of the expected motion is a jump.
_JUMP_MPS, _JUMP_RPS = 5.0, 0.3
# A speed from fixes counts as found at this standard deviation. Poor fixes never get there, so for
# them it is this many times their own. Once found, the speed is kept up to the last.
_FOUND_SIGMA_MPS, _FOUND_SIGMAS_PER_S, _KEPT_SIGMA_MPS = 2.5, 1.2, 8.0

Quantity: TypeAlias = Literal["speed", "speedometer", "turn", "compass", "attitude"]


class EgoInputs:
    """Fuses fixes, inertial readings, twists and odometry, in any subset."""

    def __init__(self, ego: EgoFilter, skipped: Counter[str]) -> None:
        self.attitude: Floats = np.eye(3)
        """The vehicle's last measured rotation, for its pitch and roll."""
        self._filter, self._skipped = ego, skipped
        self._gnss = GnssAiding(ego)
        self._cross_check = CrossCheck()
        self._misled = False
        """An input that the filter has used turned out to be wrong."""
        self._suspect_until_ns = 0
        self._filter_ns: int | None = None
        self._known_ns: dict[Quantity, int] = {}
        """When each quantity was last measured."""
        self._odometry: Odometry | None = None
        self._had_speed = False

    def update(self, stamp_ns: int, samples: list[EgoSample]) -> Floats:
        """Take a frame's samples, and return the filter's mean at the frame's stamp."""
        for sample in samples:
            self._take(sample)
        if self._misled:
            self._known_ns.clear()
        has_speed = self.is_known("speed", stamp_ns)
        if self._misled or (self._had_speed and not has_speed):
            self._filter.forget_rates()
            self._gnss.leave_map()
        self._misled, self._had_speed = False, has_speed
        ahead_s = 0.0 if self._filter_ns is None else (stamp_ns - self._filter_ns) / 1e9
        return advance(self._filter.state.mean, min(ahead_s, _STALE_NS / 1e9))[0]

    def is_known(self, quantity: Quantity, stamp_ns: int) -> bool:
        """Tell whether this has been measured lately."""
        return quantity in self._known_ns and stamp_ns - self._known_ns[quantity] <= _STALE_NS

    def _take(self, sample: EgoSample) -> None:
        lag_s = self._move_filter_to(sample.stamp_ns)
        match sample:
            case GnssFix():
                self._take_fix(sample, lag_s)
            case ImuReading():
                self._take_imu(sample, lag_s)
            case Odometry():
                self._take_odometry(sample)
            case Twist() if self._is_along_vehicle(sample):
                self._take_rates(sample.stamp_ns, sample.linear_mps, sample.angular_rps[2])

    def _move_filter_to(self, stamp_ns: int) -> float:
        """Predict up to a sample. Return by how much the filter is already past it."""
        dt_s = 0.0 if self._filter_ns is None else (stamp_ns - self._filter_ns) / 1e9
        if dt_s < 0:
            return -dt_s
        if dt_s > 0:
            self._filter.predict(min(dt_s, _STALE_NS / 1e9))
        self._filter_ns = stamp_ns
        return 0.0

    def _is_along_vehicle(self, twist: Twist) -> bool:
        forward, left = twist.linear_mps[:2].tolist()
        if abs(left) > _SLIDE_MPS + _SLIDE_SHARE * abs(forward) or forward < -_REVERSE_MPS:
            self._suspect_until_ns = twist.stamp_ns + _SUSPECT_NS
        if is_suspect := twist.stamp_ns < self._suspect_until_ns:
            self._skipped["twist not in the vehicle's axes"] += 1
        return not is_suspect

    def _take_rates(self, stamp_ns: int, velocity_mps: Floats, yaw_rate_rps: float) -> None:
        forward, left = velocity_mps[:2].tolist()
        if math.hypot(forward, left) > _FASTEST_MPS or abs(yaw_rate_rps) > _FASTEST_TURN_RPS:
            self._skipped["impossible ego motion"] += 1
            return
        self._cross_check.hear_speed(forward)
        if not self._cross_check.trusts_speed:
            self._skipped["speed that the fixes contradict"] += 1
            return
        self._filter.measure(FORWARD, forward, _SPEED_SIGMA_MPS)
        self._filter.measure(LEFT, left, _SPEED_SIGMA_MPS)
        self._filter.measure(YAW_RATE, yaw_rate_rps, _YAW_RATE_SIGMA_RPS)
        self._known_ns |= {"speed": stamp_ns, "speedometer": stamp_ns, "turn": stamp_ns}

    def _take_imu(self, imu: ImuReading, lag_s: float) -> None:
        if imu.angular_velocity_rps is not None:
            if abs(imu.angular_velocity_rps[2]) > _FASTEST_TURN_RPS:
                self._skipped["impossible ego motion"] += 1
                return
            self._filter.measure(YAW_RATE, imu.angular_velocity_rps[2], _GYRO_SIGMA_RPS)
            self._known_ns["turn"] = imu.stamp_ns
        if imu.enu_from_base is not None:
            yaw = yaw_of(imu.enu_from_base) + self._filter.state.mean[YAW_RATE] * lag_s
            self._cross_check.hear_yaw(yaw)
            if not self._cross_check.trusts_yaw:
                self._skipped["heading that the fixes contradict"] += 1
                return
            self._filter.measure_yaw(yaw, _COMPASS_SIGMA_RAD)
            self.attitude = imu.enu_from_base
            self._known_ns |= dict.fromkeys(("turn", "compass", "attitude"), imu.stamp_ns)

    def _take_odometry(self, odometry: Odometry) -> None:
        """Take the turn from the poses, which is exact, and the speed from the twist if any."""
        stamp_ns, twist = odometry.stamp_ns, odometry.twist
        moved = self._odometry and _twist_between(self._odometry, odometry)
        self._odometry = odometry
        if not self.is_known("compass", stamp_ns):
            self.attitude = odometry.odom_from_base.rotation
            self._known_ns["attitude"] = stamp_ns
        if twist and self._is_along_vehicle(twist):
            agrees = moved and abs(moved.angular_rps[2] - twist.angular_rps[2]) < _JUMP_RPS
            turning = moved if moved and agrees and any(moved.linear_mps.tolist()) else twist
            self._take_rates(stamp_ns, twist.linear_mps, turning.angular_rps[2])
        elif moved and self._has_jumped(moved):
            self._skipped["odometry jump"] += 1
        elif moved:
            self._take_rates(stamp_ns, moved.linear_mps, moved.angular_rps[2])

    def _has_jumped(self, moved: Twist) -> bool:
        mean = self._filter.state.mean
        return self.is_known("speed", moved.stamp_ns) and (
            math.dist(moved.linear_mps[:2], mean[VELOCITY]) > _JUMP_MPS
            or abs(moved.angular_rps[2] - mean[YAW_RATE]) > _JUMP_RPS
        )

    def _take_fix(self, fix: GnssFix, lag_s: float) -> None:
        if not self._gnss.is_usable(fix):
            self._skipped["imprecise fix"] += 1
            return
        check, place = self._cross_check, self._gnss.place(fix)
        trusted = check.trusts_speed + check.trusts_yaw
        check.take(place)
        self._misled |= check.trusts_speed + check.trusts_yaw < trusted
        has_compass = self.is_known("compass", fix.stamp_ns)
        has_speed = self.is_known("speedometer", fix.stamp_ns)
        if not self.is_known("turn", fix.stamp_ns):
            # A vehicle cannot turn on the spot: its tightest circle has a radius of about 5 m.
            tightest_rps = abs(self._filter.state.mean[FORWARD]) / 5
            self._filter.measure(YAW_RATE, 0.0, tightest_rps + _YAW_RATE_SIGMA_RPS)
        if self._gnss.take(fix, place, lag_s, has_compass=has_compass, has_speed=has_speed):
            self._judge_speed(place)

    def _judge_speed(self, place: Place) -> None:
        """Count the speed as measured by this fix, unless the filter is still looking for it."""
        sigma_mps = self._filter.sigma(FORWARD)
        is_found = sigma_mps <= max(_FOUND_SIGMA_MPS, _FOUND_SIGMAS_PER_S * place.sigma_m)
        if sigma_mps <= _KEPT_SIGMA_MPS and (is_found or self.is_known("speed", place.stamp_ns)):
            self._known_ns["speed"] = place.stamp_ns


def _twist_between(earlier: Odometry, later: Odometry) -> Twist | None:
    """Return the constant twist that leads from one pose to the next, if they are neighbours."""
    elapsed_ns = later.stamp_ns - earlier.stamp_ns
    if not 0 < elapsed_ns <= _STALE_NS:
        return None
    before, after, elapsed_s = earlier.odom_from_base, later.odom_from_base, elapsed_ns / 1e9
    yaw = yaw_of(before.rotation.T @ after.rotation)
    x, y, _ = ((after.translation - before.translation) @ before.rotation).tolist()
    forward, left = turned(x / elapsed_s, y / elapsed_s, -yaw / 2)
    return Twist(later.stamp_ns, np.array([forward, left, 0]), np.array([0, 0, yaw / elapsed_s]))
