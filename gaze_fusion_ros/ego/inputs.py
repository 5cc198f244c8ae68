"""Feeds each ego sample to the filter, as far as its source can be trusted."""

from __future__ import annotations

import math
from collections import Counter
from typing import Literal, TypeAlias

import numpy as np

from gaze_fusion_ros.ego.camera_aiding import CameraAiding
from gaze_fusion_ros.ego.cross_check import (
    COMPASS,
    DOPPLER,
    FIXES,
    GYRO,
    ODOMETRY,
    POSES,
    TWIST,
    CrossCheck,
    Measure,
)
from gaze_fusion_ros.ego.filter import (
    FORWARD,
    LEFT,
    VELOCITY,
    YAW,
    YAW_RATE,
    EgoFilter,
    advance,
)
from gaze_fusion_ros.ego.gnss import GnssAiding, Place, RepeatedFixes
from gaze_fusion_ros.ego.visual_odometry import CameraMotion
from gaze_fusion_ros.ego.vote import Source
from gaze_fusion_ros.geometry.angles import turned, yaw_of
from gaze_fusion_ros.results import EgoSource
from gaze_fusion_ros.samples import EgoSample, GnssFix, GroundVelocity, ImuReading, Odometry, Twist
from gaze_fusion_ros.support.arrays import Floats

# The slowest receivers give one fix a second. Extrapolating for much longer is guessing.
_STALE_NS = 1_200_000_000
_SPEED_SIGMA_MPS, _YAW_RATE_SIGMA_RPS, _GYRO_SIGMA_RPS, _COMPASS_SIGMA_RAD = (
    0.1,
    0.005,
    0.003,
    0.002,
)
_DOPPLER_SIGMA_MPS, _COURSE_SIGMA_RAD, _SLOWEST_COURSE_MPS = 0.2, 0.02, 2.0
# Beyond any road vehicle: a fault of the sensor, or a pose that has jumped.
_FASTEST_MPS = 100.0
# A vehicle cannot turn on the spot: its tightest circle has about this radius.
_TIGHTEST_M = 5.0
# A road vehicle slides sideways no faster than this. A twist that does is in the map's axes, and
# stays suspect for a while, since it looks right whenever the vehicle heads east.
_SLIDE_MPS, _SLIDE_SHARE, _SUSPECT_NS = 1.0, 0.2, 2_000_000_000
# Some drivers publish each position several times. One that lasts longer is a standstill.
_REPEATED_POSE_NS = 90_000_000
# Between two odometry poses, more than this on top of the expected motion is a jump.
_JUMP_MPS, _JUMP_RPS = 5.0, 0.3
# A speed from fixes counts as found at this standard deviation. Poor fixes never get there, so for
# them it is this many times their own. Once found, the speed is kept up to the last.
_FOUND_SIGMA_MPS, _FOUND_SIGMAS_PER_S, _KEPT_SIGMA_MPS = 2.5, 1.2, 8.0

_FROZEN = "The GNSS receiver repeats its last position, which is left out. Check its antenna."
_SLIDING = "The twist has the vehicle sliding sideways, and is left out. It must be in its axes."

Quantity: TypeAlias = Literal["speed", "speedometer", "turn", "compass", "attitude"]


class EgoInputs:
    """Fuses fixes, inertial readings, twists, odometry and the camera's motion, in any subset."""

    def __init__(self, ego: EgoFilter, cross_check: CrossCheck, skipped: Counter[str]) -> None:
        self.attitude: Floats = np.eye(3)
        """The vehicle's last measured rotation, for its pitch and roll."""
        self.source: EgoSource = "gnss"
        """The input that the speed rests on."""
        self.faults: tuple[str, ...] = ()
        """A sentence for each input that is left out."""
        self.camera = CameraAiding(ego, cross_check)
        self._filter, self._cross_check, self._skipped = ego, cross_check, skipped
        self._gnss = GnssAiding(ego)
        self._suspect_until_ns: dict[Source, int] = {}
        self._sliding_since_ns: int | None = None
        self._filter_ns: int | None = None
        self._known_ns: dict[Quantity, int] = {}
        """When each quantity was last measured."""
        self._used: dict[tuple[Measure, Source], int] = {}
        """When each source last fed the filter."""
        self._turning: set[Source] = set()
        """The twists that have ever reported a turn. A plain speedometer leaves that at zero."""
        self._odometry: Odometry | None = None
        self._repeats = RepeatedFixes()
        self._had_speed = self._had_turn = False

    def update(
        self, stamp_ns: int, samples: list[EgoSample], motion: CameraMotion | None
    ) -> Floats:
        """Take a frame's samples, and return the filter's mean at the frame's stamp."""
        for sample in samples:
            self._take(sample)
        if motion and motion.is_timed:
            self._take_camera(motion)
        self.faults = (*self._cross_check.poll(stamp_ns / 1e9), *self._own_faults(stamp_ns))
        was_misled = self._was_misled(stamp_ns)
        if was_misled:
            self._known_ns.clear()
            self.camera.forget()
        has_speed = self.has_speed(stamp_ns)
        has_turn = self.is_known("turn", stamp_ns) or self.camera.has_turn(stamp_ns)
        if was_misled or (self._had_speed and not has_speed):
            self._filter.forget_rates()
            self._gnss.leave_map()
        if was_misled or (self._had_turn and not has_turn):
            self._filter.forget_turn()
        self._had_speed, self._had_turn = has_speed, has_turn
        ahead_s = 0.0 if self._filter_ns is None else (stamp_ns - self._filter_ns) / 1e9
        return advance(self._filter.state.mean, min(ahead_s, _STALE_NS / 1e9))[0]

    def is_known(self, quantity: Quantity, stamp_ns: int) -> bool:
        """Tell whether a sensor other than the camera has measured this lately."""
        return quantity in self._known_ns and stamp_ns - self._known_ns[quantity] <= _STALE_NS

    def has_speed(self, stamp_ns: int) -> bool:
        """Tell whether any source has given the speed lately."""
        return self.is_known("speed", stamp_ns) or self.camera.has_speed(stamp_ns)

    def is_speed_confirmed(self, stamp_ns: int) -> bool:
        """Tell whether two trusted devices agree on the speed now."""
        return self._cross_check.is_speed_confirmed(stamp_ns / 1e9)

    def _is_frozen(self, stamp_ns: int) -> bool:
        """Tell whether the receiver has been frozen for longer than a driver repeats one fix."""
        return self._repeats.is_frozen and self._repeats.held_s(stamp_ns) > _STALE_NS / 1e9

    def _own_faults(self, stamp_ns: int) -> list[str]:
        faults = []
        if self._is_frozen(stamp_ns):
            faults.append(_FROZEN)
        if self._sliding_since_ns and stamp_ns - self._sliding_since_ns > _SUSPECT_NS + _STALE_NS:
            faults.append(_SLIDING)
        return faults

    def _was_misled(self, stamp_ns: int) -> bool:
        """Tell whether a source that the filter has just used has turned out to be wrong."""
        # The filter was spared the zeros of one that died in one step.
        for source in [each for _, each in self._used if self._cross_check.has_died(each)]:
            self._used.pop(("speed", source), None)
        wrong = [key for key in self._used if not self._cross_check.trusts(*key)]
        return any([stamp_ns - self._used.pop(key) <= _STALE_NS for key in wrong])  # noqa: C419

    def _take(self, sample: EgoSample) -> None:
        lag_s = self._move_filter_to(sample.stamp_ns)
        match sample:
            case GnssFix():
                self._take_fix(sample, lag_s)
            case GroundVelocity():
                self._take_ground_velocity(sample)
            case ImuReading():
                self._take_imu(sample, lag_s)
            case Odometry():
                self._take_odometry(sample)
            case Twist():
                self._take_twist(sample)

    def _move_filter_to(self, stamp_ns: int) -> float:
        """Predict up to a sample. Return by how much the filter is already past it."""
        dt_s = 0.0 if self._filter_ns is None else (stamp_ns - self._filter_ns) / 1e9
        if dt_s < 0:
            return -dt_s
        if dt_s > 0:
            self._filter.predict(min(dt_s, _STALE_NS / 1e9))
        self._filter_ns = stamp_ns
        return 0.0

    def _take_camera(self, motion: CameraMotion) -> None:
        self.camera.vote(motion)
        has_speed, has_turn = (self.is_known(each, motion.stamp_ns) for each in ("speed", "turn"))
        if not (has_speed and has_turn):
            self._move_filter_to(motion.stamp_ns)
            self.camera.take(motion, needs_speed=not has_speed, needs_turn=not has_turn)

    def _take_twist(self, twist: Twist) -> None:
        if not self._is_along_vehicle(TWIST, twist):
            self._sliding_since_ns = self._sliding_since_ns or twist.stamp_ns
            return
        self._sliding_since_ns = None
        has_speed, has_turn = self._hear(TWIST, twist)
        if has_speed:
            self._measure_speed(TWIST, twist)
        if has_turn:
            self._measure_turn(TWIST, twist.stamp_ns, twist.angular_rps[2], _YAW_RATE_SIGMA_RPS)

    def _is_along_vehicle(self, source: Source, twist: Twist) -> bool:
        forward, left = twist.linear_mps[:2].tolist()
        if abs(left) > _SLIDE_MPS + _SLIDE_SHARE * abs(forward):
            self._suspect_until_ns[source] = twist.stamp_ns + _SUSPECT_NS
        if is_suspect := twist.stamp_ns < self._suspect_until_ns.get(source, 0):
            self._skipped["twist not in the vehicle's axes"] += 1
        return not is_suspect

    def _hear(self, source: Source, twist: Twist) -> tuple[bool, bool]:
        """Return whether its speed may be used, and whether its turn rate may."""
        (forward, left, _), rate_rps = twist.linear_mps.tolist(), float(twist.angular_rps[2])
        if math.hypot(forward, left) > _FASTEST_MPS:
            self._skipped["impossible ego motion"] += 1
            return False, False
        time_s, check = twist.stamp_ns / 1e9, self._cross_check
        if not (has_speed := check.hear_speed(source, time_s, forward)):
            self._skipped["distrusted speed"] += 1
        if not (has_turn := check.hear_turn(source, time_s, rate_rps, forward * has_speed)):
            self._skipped["distrusted turn rate"] += 1
        if rate_rps or source is POSES:
            self._turning.add(source)
        return has_speed, has_turn and source in self._turning

    def _measure_speed(self, source: Source, twist: Twist) -> None:
        stamp_ns, (forward, left, _) = twist.stamp_ns, twist.linear_mps.tolist()
        self._filter.measure(FORWARD, forward, _SPEED_SIGMA_MPS)
        self._filter.measure(LEFT, left, _SPEED_SIGMA_MPS)
        self._known_ns["speed"] = self._known_ns["speedometer"] = stamp_ns
        self._used["speed", source] = stamp_ns
        self.source = "twist" if source is TWIST else "odometry"

    def _measure_turn(self, source: Source, stamp_ns: int, rate_rps: float, sigma: float) -> None:
        self._filter.measure(YAW_RATE, rate_rps, sigma)
        self._known_ns["turn"] = self._used["turn rate", source] = stamp_ns

    def _take_imu(self, imu: ImuReading, lag_s: float) -> None:
        stamp_ns, time_s, mean = imu.stamp_ns, imu.stamp_ns / 1e9, self._filter.state.mean
        if imu.angular_velocity_rps is not None:
            rate_rps = float(imu.angular_velocity_rps[2])
            # The filter's speed may be the wrong one, so it cannot convict the gyro.
            if self._cross_check.hear_turn(GYRO, time_s, rate_rps, 0.0):
                self._measure_turn(GYRO, stamp_ns, rate_rps, _GYRO_SIGMA_RPS)
            else:
                self._skipped["distrusted turn rate"] += 1
        if imu.enu_from_base is not None:
            yaw = yaw_of(imu.enu_from_base)
            if not self._cross_check.hear_compass(time_s, yaw):
                self._skipped["distrusted heading"] += 1
                return
            self._filter.measure_yaw(yaw + mean[YAW_RATE] * lag_s, _COMPASS_SIGMA_RAD)
            self.attitude = imu.enu_from_base
            self._known_ns |= dict.fromkeys(("turn", "compass", "attitude"), stamp_ns)
            self._used["turn rate", COMPASS] = stamp_ns

    def _take_odometry(self, odometry: Odometry) -> None:
        """Take the turn from the poses, which is exact, and the speed from the twist if any."""
        stamp_ns, twist, moved = odometry.stamp_ns, odometry.twist, self._movement(odometry)
        if not self.is_known("compass", stamp_ns):
            self.attitude = odometry.odom_from_base.rotation
            self._known_ns["attitude"] = stamp_ns
        if twist and not self._is_along_vehicle(ODOMETRY, twist):
            twist = None
        if moved and self._has_jumped(moved):
            # It is still heard, since the filter may be the one that is wrong.
            is_trusted, _ = self._hear(POSES, moved)
            self._skipped.update(["odometry jump"] * (is_trusted and not twist))
            moved = None
        speeds, turns = [], []
        for source, rates in ((ODOMETRY, twist), (POSES, moved)):
            if rates:
                has_speed, has_turn = self._hear(source, rates)
                speeds += [(source, rates)] * has_speed
                turns += [(source, rates)] * has_turn
        if speeds:
            self._measure_speed(*speeds[0])
        if turns:
            # Poses that stand while the twist does not have not been filled in.
            source, rates = turns[-1 if moved and moved.linear_mps.any() else 0]
            self._measure_turn(source, stamp_ns, rates.angular_rps[2], _YAW_RATE_SIGMA_RPS)

    def _movement(self, odometry: Odometry) -> Twist | None:
        """Return the twist that has led to this pose, unless that is only published again."""
        last, place_m = self._odometry, odometry.odom_from_base.translation
        is_soon = last and 0 <= odometry.stamp_ns - last.stamp_ns < _REPEATED_POSE_NS
        if last and is_soon and place_m.tolist() == last.odom_from_base.translation.tolist():
            return None
        self._odometry = odometry
        return _twist_between(last, odometry) if last else None

    def _has_jumped(self, moved: Twist) -> bool:
        mean = self._filter.state.mean
        return self.is_known("speed", moved.stamp_ns) and (
            math.dist(moved.linear_mps[:2], mean[VELOCITY]) > _JUMP_MPS
            or abs(moved.angular_rps[2] - mean[YAW_RATE]) > _JUMP_RPS
        )

    def _take_ground_velocity(self, velocity: GroundVelocity) -> None:
        stamp_ns, (east, north) = velocity.stamp_ns, velocity.east_north_mps.tolist()
        speed_mps, course_rad = math.hypot(east, north), math.atan2(north, east)
        is_possible = speed_mps <= _FASTEST_MPS and not self._is_frozen(stamp_ns)
        if not (is_possible and self._cross_check.hear_velocity(stamp_ns / 1e9, east, north)):
            self._skipped["distrusted speed"] += 1
            return
        mean, has_compass = self._filter.state.mean, self.is_known("compass", stamp_ns)
        if not self.is_known("speedometer", stamp_ns):
            is_reversing = has_compass and math.cos(course_rad - mean[YAW]) < 0
            self._filter.measure(FORWARD, speed_mps * (1 - 2 * is_reversing), _DOPPLER_SIGMA_MPS)
            self._known_ns["speed"] = self._used["speed", DOPPLER] = stamp_ns
            self.source = "gnss"
        self._bound_turn(stamp_ns)
        if not has_compass and speed_mps >= _SLOWEST_COURSE_MPS:
            sigma_rad = _COURSE_SIGMA_RAD + _DOPPLER_SIGMA_MPS / speed_mps
            self._filter.measure_yaw(course_rad + math.pi * (mean[FORWARD] < 0), sigma_rad)

    def _take_fix(self, fix: GnssFix, lag_s: float) -> None:
        if not self._gnss.is_usable(fix):
            self._skipped["imprecise fix"] += 1
            return
        has_speed = self.is_known("speedometer", fix.stamp_ns)
        place, repeats = self._gnss.place(fix), self._repeats
        speed_mps = abs(float(self._filter.state.mean[FORWARD]))
        is_repeat = repeats.is_repeat(place, speed_mps, has_speedometer=has_speed)
        if is_repeat and repeats.is_frozen:
            self._skipped["repeated fix"] += 1
            return
        if is_repeat and has_speed:
            if repeats.held_s(fix.stamp_ns) > _STALE_NS / 1e9:
                self._cross_check.hear_held_fix(fix.stamp_ns / 1e9)
            return
        if not self._cross_check.hear_fix(place):
            self._skipped["distrusted fix"] += 1
            return
        self._used["speed", FIXES] = fix.stamp_ns
        self._bound_turn(fix.stamp_ns)
        has_compass = self.is_known("compass", fix.stamp_ns)
        if self._gnss.take(fix, place, lag_s, has_compass=has_compass, has_speed=has_speed):
            self._judge_speed(place)
        if not has_speed:
            self.source = "gnss"

    def _bound_turn(self, stamp_ns: int) -> None:
        if not self.is_known("turn", stamp_ns):
            tightest_rps = abs(self._filter.state.mean[FORWARD]) / _TIGHTEST_M
            self._filter.measure(YAW_RATE, 0.0, tightest_rps + _YAW_RATE_SIGMA_RPS)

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
