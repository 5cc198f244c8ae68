"""The vehicle's own motion at each camera stamp, from whichever inputs it has."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.angles import turned, with_yaw, wrap, yaw_of
from gaze_fusion_ros.geometry.rigid import Rigid
from gaze_fusion_ros.results import Due, EgoState, InputState
from gaze_fusion_ros.samples import EgoSample, GnssFix, ImuReading, Odometry, Twist
from gaze_fusion_ros.tracking.cross_check import CrossCheck
from gaze_fusion_ros.tracking.ego_filter import (
    ACCELERATION,
    FORWARD,
    LEFT,
    MAP,
    SMOOTH,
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
# The published pose glides onto the map pose with this time constant, and so never jumps.
_GLIDE_S = 1.0
# From one frame to the next, more than this is a jump of the attitude.
_STEEPEST_TILT_RAD = 0.04
# A speed from fixes counts as found at this standard deviation. Poor fixes never get there, so for
# them it is this many times their own. Once found, the speed is kept up to the last.
_FOUND_SIGMA_MPS, _FOUND_SIGMAS_PER_S, _KEPT_SIGMA_MPS = 2.5, 1.2, 8.0
# The turn rate's standard deviation under RTK fixed, as good as a gyro on a straight road, and
# under float, which shows a turn too late to help. Any fixes lag by a share of the turn itself.
_TURN_SIGMAS_RPS, _TURN_LAG_SHARE = (0.08, 0.11), 0.5
_PUBLISHED = np.r_[MAP, VELOCITY, YAW_RATE]


@dataclass(frozen=True, slots=True, eq=False)
class EgoStep:
    """The vehicle's motion from the last frame to this one."""

    input_state: InputState
    state: EgoState | None
    dt_s: float
    shift_m: Floats
    """In the last frame's axes; zero while speed is unknown."""
    turn_rad: float
    turn_doubt: float
    """From 0, for a turn that is measured, to 1, for one of which nothing is known."""
    tilt_rad: Floats
    """How far the ground has risen, ahead and on the left, as the body pitched and rolled."""
    velocity_offset_mps: Floats | None
    """Add this to the tracks when their velocities turn from relative to absolute, or back."""


class EgoMotion:
    """Fuses fixes, inertial readings, twists and odometry, in any subset."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._filter = EgoFilter()
        self._gnss = GnssAiding(self._filter)
        self._cross_check = CrossCheck()
        self._misled = False
        """An input that the filter has used turned out to be wrong."""
        self._suspect_until_ns = 0
        self._filter_ns: int | None = None
        self._known_ns: dict[str, int] = {}
        """When each quantity was last measured."""
        self._odometry: Odometry | None = None
        self._attitude: Floats = np.eye(3)
        self._up: list[float] | None = None
        """The horizontal part of the world's up in the vehicle's axes, at the last frame."""
        self._frame_ns: int | None = None
        self._smooth: Floats = np.zeros(3)
        self._published: tuple[float, float, float] | None = None
        self._last: EgoState | None = None

    def update(self, stamp_ns: int, due: Due[EgoSample]) -> EgoStep:
        """Take the samples that are due, and extrapolate to the frame's stamp."""
        for sample in due.samples:
            self._take(sample)
        if self._misled:
            self._known_ns.clear()
        usable = self._is_known("speed", stamp_ns)
        if self._misled or (self._last and not usable):
            self._misled = False
            self._filter.forget_rates()
            self._gnss.leave_map()
        ahead_s = 0.0 if self._filter_ns is None else (stamp_ns - self._filter_ns) / 1e9
        mean, _ = advance(self._filter.state.mean, min(ahead_s, _STALE_NS / 1e9))
        self._filter.pin_smooth_pose()

        dt_s = 0.0 if self._frame_ns is None else (stamp_ns - self._frame_ns) / 1e9
        shift_m, turn_rad = self._travel(mean, dt_s, stamp_ns, usable=usable)
        state = self._describe(mean, shift_m, turn_rad, dt_s) if usable else None
        offset_mps = _velocity_offset(self._last, state)
        self._frame_ns, self._smooth, self._last = stamp_ns, mean[SMOOTH], state
        input_state = due.state(usable=usable, was_usable=self._published is not None)
        turn_doubt = self._turn_doubt(stamp_ns, usable=usable)
        tilt_rad = self._tilt(stamp_ns, turn_rad)
        return EgoStep(
            input_state, state, dt_s, shift_m, turn_rad, turn_doubt, tilt_rad, offset_mps
        )

    def _turn_doubt(self, stamp_ns: int, *, usable: bool) -> float:
        if self._is_known("turn", stamp_ns):
            return 0.0
        lag_rps = _TURN_LAG_SHARE * self._filter.state.mean[YAW_RATE]
        sigma_rps = math.hypot(self._filter.sigma(YAW_RATE), lag_rps) if usable else math.inf
        return float(np.interp(sigma_rps, _TURN_SIGMAS_RPS, (0, 1)))

    def _tilt(self, stamp_ns: int, turn_rad: float) -> Floats:
        """Return the change of attitude since the last frame, and none while it is not measured."""
        before = self._up
        self._up = self._attitude[2, :2].tolist() if self._is_known("attitude", stamp_ns) else None
        if before is None or self._up is None:
            return np.zeros(2)
        ahead, left = turned(before[0], before[1], -turn_rad)
        tilt_rad = ahead - self._up[0], left - self._up[1]
        return np.array(tilt_rad) if max(map(abs, tilt_rad)) < _STEEPEST_TILT_RAD else np.zeros(2)

    def _is_known(self, quantity: str, stamp_ns: int) -> bool:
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
        self._known_ns.update(speed=stamp_ns, speedometer=stamp_ns, turn=stamp_ns)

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
            self._attitude = imu.enu_from_base
            self._known_ns.update(turn=imu.stamp_ns, compass=imu.stamp_ns, attitude=imu.stamp_ns)

    def _take_odometry(self, odometry: Odometry) -> None:
        """Take the turn from the poses, which is exact, and the speed from the twist if any."""
        stamp_ns, twist = odometry.stamp_ns, odometry.twist
        moved = self._odometry and _twist_between(self._odometry, odometry)
        self._odometry = odometry
        if not self._is_known("compass", stamp_ns):
            self._attitude = odometry.odom_from_base.rotation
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
        return self._is_known("speed", moved.stamp_ns) and (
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
        has_compass = self._is_known("compass", fix.stamp_ns)
        has_speed = self._is_known("speedometer", fix.stamp_ns)
        if not self._is_known("turn", fix.stamp_ns):
            # A vehicle cannot turn on the spot: its tightest circle has a radius of about 5 m.
            tightest_rps = abs(self._filter.state.mean[FORWARD]) / 5
            self._filter.measure(YAW_RATE, 0.0, tightest_rps + _YAW_RATE_SIGMA_RPS)
        if self._gnss.take(fix, place, lag_s, has_compass=has_compass, has_speed=has_speed):
            self._judge_speed(place)

    def _judge_speed(self, place: Place) -> None:
        """Count the speed as measured by this fix, unless the filter is still looking for it."""
        sigma_mps = self._filter.sigma(FORWARD)
        is_found = sigma_mps <= max(_FOUND_SIGMA_MPS, _FOUND_SIGMAS_PER_S * place.sigma_m)
        if sigma_mps <= _KEPT_SIGMA_MPS and (is_found or self._is_known("speed", place.stamp_ns)):
            self._known_ns["speed"] = place.stamp_ns

    def _travel(
        self, mean: Floats, dt_s: float, stamp_ns: int, *, usable: bool
    ) -> tuple[Floats, float]:
        """Return the shift and turn since the last frame, as far as they are known."""
        if usable and self._last:
            x, y, turn_rad = (mean[SMOOTH] - self._smooth).tolist()
            return np.array(turned(x, y, -self._smooth[2])), turn_rad
        turn_rad = mean[YAW_RATE] * dt_s if usable or self._is_known("turn", stamp_ns) else 0.0
        return mean[VELOCITY] * (dt_s if usable else 0.0), float(turn_rad)

    def _describe(self, mean: Floats, shift_m: Floats, turn_rad: float, dt_s: float) -> EgoState:
        east, north, yaw = x, y, heading = mean[MAP].tolist()
        if self._published is not None:
            x, y, heading = self._published
            step_x, step_y = turned(float(shift_m[0]), float(shift_m[1]), heading)
            x, y, heading = x + step_x, y + step_y, heading + turn_rad
            share = -math.expm1(-dt_s / _GLIDE_S)
            x, y = x + share * (east - x), y + share * (north - y)
            heading += share * wrap(yaw - heading)
        self._published = x, y, heading
        world_from_base = Rigid(with_yaw(self._attitude, heading), np.array([x, y, 0.0]))
        yaw_rate_rps, acceleration_mps2 = float(mean[YAW_RATE]), float(mean[ACCELERATION])
        # While it glides, the published pose is off the estimate by a known amount.
        behind = np.array([x - east, y - north, wrap(heading - yaw), 0, 0, 0])
        covariance = self._filter.state.covariance.take(_PUBLISHED, 0).take(_PUBLISHED, 1)
        covariance += behind[:, None] * behind
        return EgoState(
            world_from_base, mean[VELOCITY], yaw_rate_rps, acceleration_mps2, covariance
        )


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


def _velocity_offset(before: EgoState | None, now: EgoState | None) -> Floats | None:
    if before and not now:
        return -before.velocity_mps
    return now.velocity_mps if now and not before else None
