"""Reads the ego inputs in the axes that their drivers use, which messages do not always state."""

from __future__ import annotations

import cmath
import math
import re
from typing import Any

import numpy as np

from gaze_fusion_ros.formats.ros import ego_messages
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.transforms import frame_name, rotation_of, vector_of
from gaze_fusion_ros.samples import EgoSample, GnssFix, ImuReading, Odometry
from gaze_fusion_ros.support.arrays import Floats

_UP_BY_NAME = (
    (re.compile("optical"), np.array([0.0, -1, 0])),
    (re.compile("(^|_)(ned|frd)($|_)"), np.array([0.0, 0, -1])),
)
_NOT_EAST_NORTH = ("earth", "ecef", "ned")
_GRAVITY_MPS2 = (8.5, 12.5)  # Less is an IMU that takes gravity out, or does not measure it.
_HARDEST_MPS2 = 160.0  # 16 g, the end of an accelerometer's range.
_AVERAGED = 1000  # readings
_METRES_PER_DEG = 111_320.0
# A course needs a step that is long beside the positions' noise, and too short for a whole bend.
_FIX_STEP_M, _POSE_STEP_M, _STEP_NS = 10.0, 1.0, 3 * 10**9
_MOVING_MPS = 2.0
_SAME_COURSE_RAD = math.radians(45)
_SLIP_RAD = math.radians(15)  # No car moves further off its own x axis, short of a skid.


class EgoReader:
    """Turns the messages of the ego roles into samples, or raises `BadMessageError`."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._base_frame = frame_name(rig.settings.vehicle.base_frame)
        self._up = _UpAxis()
        self._fix_frame: str | None = None
        self._fix_course, self._pose_course = _Course(_FIX_STEP_M), _Course(_POSE_STEP_M)
        self._turns: set[bool] = set()
        """By `of_receiver`, the twists that have shown a turn rate, as no GNSS velocity does."""
        self._in_map_axes: dict[bool, bool] = {}
        """By `of_receiver`, once the fixes have shown it."""
        self._is_odometry_in_map_axes = self._has_twist = False

    def fix(self, message: Any, stamp_ns: int) -> GnssFix:
        """Read the position in a NavSatFix or a GPSFix."""
        self._fix_frame = frame = frame_name(message.header.frame_id)
        fix = ego_messages.fix_of(message, stamp_ns, self._rig.antenna_m(frame))
        place_m = complex(fix.longitude_deg, fix.latitude_deg) * _METRES_PER_DEG
        self._fix_course.add(stamp_ns, place_m, math.cos(math.radians(fix.latitude_deg)))
        return fix

    def track(self, message: Any, stamp_ns: int) -> list[EgoSample]:
        """Read the velocity in a GPSFix, if it has one."""
        return list(filter(None, [ego_messages.track_of(message, stamp_ns)]))

    def imu(self, message: Any, stamp_ns: int) -> ImuReading:
        """Read an Imu."""
        frame = frame_name(message.header.frame_id)
        if not self._rig.placed(frame):
            up = self._up.update(message, frame)
            if up[2] != 1:
                self._rig.unplaced_frames.discard(frame)  # It is not taken to have the base's axes.
                return ego_messages.turn_rate_of(message, stamp_ns, up)
        return ego_messages.imu_of(message, stamp_ns, self._rig.base_from(frame))

    def velocity_report(self, message: Any, stamp_ns: int) -> EgoSample:
        """Read Autoware's VelocityReport."""
        base_from_sensor = self._rig.base_from(frame_name(message.header.frame_id))
        twist = ego_messages.report_of(message, stamp_ns, base_from_sensor)
        self._has_twist = True
        return twist

    def twist(self, message: Any, stamp_ns: int, *, of_receiver: bool) -> list[EgoSample]:
        """Read a twist. `of_receiver` says that its topic was taken for the GNSS velocity."""
        frame = frame_name(message.header.frame_id)
        if self._is_east_north(message, stamp_ns, frame, of_receiver=of_receiver):
            return [ego_messages.ground_velocity_of(message, stamp_ns)]
        if of_receiver and self._has_twist:
            return []  # Two twists in one stream could not be told apart.
        twist = ego_messages.twist_of(message, stamp_ns, self._rig.base_from(frame))
        self._has_twist |= not of_receiver
        return [twist]

    def _is_east_north(self, message: Any, stamp_ns: int, frame: str, *, of_receiver: bool) -> bool:
        """Tell a receiver's velocity from a twist: by the fixes, and until then by its names."""
        twist = ego_messages.plain_twist(message)
        if abs(twist.angular.z) > 0:
            self._turns.add(of_receiver)
        if of_receiver in self._turns or frame in _NOT_EAST_NORTH:
            return False
        velocity = complex(twist.linear.x, twist.linear.y)
        self._judge(velocity, self._fix_course.at(stamp_ns), frame, of_receiver=of_receiver)
        if of_receiver in self._in_map_axes:
            return self._in_map_axes[of_receiver]
        has_own_frame, is_receivers = frame not in ("", self._base_frame), frame == self._fix_frame
        if not of_receiver:
            # Along x, both readings give the same speed, and the name says that it is a twist.
            return has_own_frame and is_receivers and _angle(velocity, 1) > _SLIP_RAD
        topics = self._rig.settings.topics
        return has_own_frame or is_receivers or topics.velocity not in ("", topics.twist)

    def odometry(self, message: Any, stamp_ns: int) -> Odometry:
        """Read an Odometry."""
        base_from_child = self._rig.base_from(message.child_frame_id)
        pose, linear = message.pose.pose, message.twist.twist.linear
        self._pose_course.add(stamp_ns, complex(pose.position.x, pose.position.y))
        course = self._pose_course.at(stamp_ns)
        # Only a new course is news. Poses come at up to 100 Hz.
        if course and self._pose_course.is_new(stamp_ns):
            rotation, velocity = rotation_of(pose.orientation), vector_of(linear, math.inf)
            if rotation is not None and velocity is not None:
                as_map, as_child = complex(*velocity[:2]), complex(*(rotation @ velocity)[:2])
                # Facing along the map's x axis, the two readings are the same.
                map_error, child_error = _angle(as_map, course), _angle(as_child, course)
                if min(map_error, child_error) < _SLIP_RAD < abs(map_error - child_error):
                    self._is_odometry_in_map_axes = map_error < child_error
        in_map_axes = self._is_odometry_in_map_axes
        return ego_messages.odometry_of(message, stamp_ns, base_from_child, in_map_axes=in_map_axes)

    def _judge(
        self, velocity: complex, course: complex | None, frame: str, *, of_receiver: bool
    ) -> None:
        """Note the axes, where one reading fits the course of the fixes and the other cannot."""
        if course and _MOVING_MPS < math.hypot(velocity.real, velocity.imag) < math.inf:
            placed = self._rig.placed(frame)
            ahead = complex(*placed.rotation[0, :2]) if placed else 1
            is_lengthwise = min(_angle(velocity, ahead), _angle(velocity, -ahead)) < _SLIP_RAD
            follows_course = _angle(velocity, course) < _SAME_COURSE_RAD
            if follows_course != is_lengthwise:
                self._in_map_axes[of_receiver] = follows_course


class _UpAxis:
    """Finds which of an IMU's axes points up. At rest it reads +g upwards (REP 145)."""

    def __init__(self) -> None:
        self._mean_mps2, self._readings = np.zeros(3), 0
        self._up: Floats | None = None

    def update(self, message: Any, frame: str) -> Floats:
        """Return the axis that gravity shows, or else the frame's name, or else z."""
        reading = vector_of(message.linear_acceleration, _HARDEST_MPS2)
        if reading is not None and message.linear_acceleration_covariance[0] != -1:
            self._readings = min(self._readings + 1, _AVERAGED)
            self._mean_mps2 += (reading - self._mean_mps2) / self._readings
            if _GRAVITY_MPS2[0] < math.hypot(*self._mean_mps2) < _GRAVITY_MPS2[1]:
                # The nearest axis, since braking and bends tilt the mean.
                axis = abs(self._mean_mps2).argmax()
                self._up = np.eye(3)[axis] * np.sign(self._mean_mps2[axis])
        if self._up is None:
            self._up = next((up for name, up in _UP_BY_NAME if name.search(frame)), np.eye(3)[2])
        return self._up


class _Course:
    """The direction in which positions have lately moved. Points are complex numbers here."""

    def __init__(self, step_m: float) -> None:
        self._step_m = step_m
        self._start: tuple[int, complex] | None = None
        self._course: tuple[int, complex] | None = None

    def add(self, stamp_ns: int, place_m: complex, x_scale: float = 1.0) -> None:
        if not (self._start and 0 <= stamp_ns - self._start[0] <= _STEP_NS):
            self._start = stamp_ns, place_m
        step = place_m - self._start[1]
        if math.hypot(step.real * x_scale, step.imag) >= self._step_m:
            self._course = stamp_ns, complex(step.real * x_scale, step.imag)
            self._start = stamp_ns, place_m

    def at(self, stamp_ns: int) -> complex | None:
        """Return the last step, if it has only just ended."""
        is_fresh = self._course and abs(stamp_ns - self._course[0]) < _STEP_NS / 10
        return self._course[1] if self._course and is_fresh else None

    def is_new(self, stamp_ns: int) -> bool:
        return self._course is not None and self._course[0] == stamp_ns


def _angle(one: complex, other: complex) -> float:
    return abs(math.remainder(cmath.phase(one) - cmath.phase(other), math.tau))
