"""From GNSS, inertial, twist, odometry and steering messages to the core's samples.

Each function raises `BadMessageError` for a message that it cannot use.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.ros.transforms import frame_name, rigid_of, rotation_of, vector_of
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import (
    GnssFix,
    GroundVelocity,
    ImuReading,
    Odometry,
    Steering,
    TurnSignal,
    Twist,
)
from gaze_fusion_ros.support.arrays import Floats

_NO_FIX = -1  # Not -2, "unknown", which is Jazzy's default and comes with good positions.
_NOT_MEASURED = -1  # As the first element of a covariance.
_FASTEST_MPS = 150.0
_FASTEST_RPS = 35.0  # 2,000 degrees a second, the end of a gyroscope's range.
_WORST_FIX_M2 = 100.0**2
_WORST_SPEED_M2PS2 = 10.0**2
_WORST_HEADING_RAD2 = math.radians(20) ** 2
_WORST_POSE_M2 = 1e12  # Generous, since dead reckoning's variance grows while its steps stay good.
_STANDING_MPS = 0.5
_FULL_LOCK_RAD = 1.2  # No front wheel turns further.
_UPRIGHT = math.cos(math.radians(60))
_FIXED_FRAMES = ("earth", "ecef", "enu", "map", "ned", "odom", "utm", "world")


def fix_of(message: Any, stamp_ns: int, antenna_m: Floats) -> GnssFix:
    """Convert a NavSatFix or a GPSFix."""
    latitude, longitude = message.latitude, message.longitude
    _require_fix(message)
    on_earth = abs(latitude) <= 90 and abs(longitude) <= 360
    if not on_earth or latitude == longitude == 0:
        raise BadMessageError(
            "unusable GNSS position", f"latitude {latitude}, longitude {longitude}"
        )
    covariance = _fix_covariance(message)
    return GnssFix(stamp_ns, latitude, longitude, covariance, antenna_m, message.status.status)


def _require_fix(message: Any) -> None:
    if message.status.status == _NO_FIX:
        raise BadMessageError("no GNSS fix", "the receiver reports no fix")


def _fix_covariance(message: Any) -> Floats | None:
    east, cross, _, _, north = message.position_covariance[:5].tolist()
    if 0 < east <= _WORST_FIX_M2 and 0 < north <= _WORST_FIX_M2 and cross * cross < east * north:
        return np.array([[east, cross], [cross, north]])
    if message.position_covariance_type == 0 or east == north == 0:
        return None
    raise BadMessageError(
        "unusable GNSS covariance", f"east {east}, north {north} and between them {cross} m^2"
    )


def track_of(message: Any, stamp_ns: int) -> GroundVelocity | None:
    """Return a GPSFix's velocity, or None where its driver has not filled that in."""
    _require_fix(message)
    speed, track_deg = message.speed, message.track
    if not 0 <= speed <= _FASTEST_MPS or speed == track_deg == 0:
        return None
    if not math.isfinite(track_deg):  # A receiver that stands has no track.
        return GroundVelocity(stamp_ns, np.zeros(2)) if speed < _STANDING_MPS else None
    track = math.radians(track_deg)  # Clockwise from north.
    return GroundVelocity(stamp_ns, speed * np.array([math.sin(track), math.cos(track)]))


def ground_velocity_of(message: Any, stamp_ns: int) -> GroundVelocity:
    """Convert a TwistStamped or TwistWithCovarianceStamped with x east and y north."""
    linear = plain_twist(message).linear
    is_vague = hasattr(message.twist, "covariance") and _is_vague(message.twist.covariance)
    if is_vague or not math.hypot(linear.x, linear.y) <= _FASTEST_MPS:
        raise BadMessageError("unusable GNSS velocity", "it or its variance is missing or absurd")
    return GroundVelocity(stamp_ns, np.array([linear.x, linear.y], float))


def plain_twist(message: Any) -> Any:
    """Return the `geometry_msgs/Twist` in a message, with or without a covariance round it."""
    return getattr(message.twist, "twist", message.twist)


def imu_of(message: Any, stamp_ns: int, base_from_imu: Rigid) -> ImuReading:
    """Convert an Imu, keeping whichever of its orientation and its rates is usable."""
    turn = base_from_imu.rotation
    enu_from_imu = rotation_of(message.orientation) if _claims_orientation(message) else None
    enu_from_base = None if enu_from_imu is None else _upright(enu_from_imu @ turn.T, "IMU")
    rates = _rates(message)
    if enu_from_base is None and rates is None:
        raise BadMessageError("unusable IMU reading", "it has neither an orientation nor rates")
    return ImuReading(stamp_ns, enu_from_base, None if rates is None else turn @ rates)


def turn_rate_of(message: Any, stamp_ns: int, up: Floats) -> ImuReading:
    """Convert an Imu of which only the upward axis is known. That gives the turn rate alone."""
    if (rates := _rates(message)) is None:
        raise BadMessageError(
            "unusable IMU reading", "it has no rates, and /tf_static does not say how it is turned"
        )
    return ImuReading(stamp_ns, None, np.array([0.0, 0.0, up @ rates]))


def _rates(message: Any) -> Floats | None:
    is_measured = message.angular_velocity_covariance[0] != _NOT_MEASURED
    return vector_of(message.angular_velocity, _FASTEST_RPS) if is_measured else None


def _claims_orientation(message: Any) -> bool:
    covariance, quaternion = message.orientation_covariance, message.orientation
    # ROS 2 starts a quaternion at the identity, where a driver without one leaves it.
    untouched = quaternion.x == quaternion.y == quaternion.z == 0 and not covariance.any()
    return bool(
        covariance[0] != _NOT_MEASURED and covariance[8] <= _WORST_HEADING_RAD2 and not untouched
    )


def twist_of(message: Any, stamp_ns: int, base_from_sensor: Rigid) -> Twist:
    """Convert a TwistStamped or TwistWithCovarianceStamped."""
    frame = frame_name(message.header.frame_id)
    if frame in _FIXED_FRAMES:
        raise BadMessageError("twist not in the vehicle's axes", f"its frame is {frame}")
    twist = _twist(message.twist, stamp_ns, base_from_sensor)
    if twist is None:
        raise BadMessageError("unusable twist", "a velocity or its variance is missing or absurd")
    return twist


def report_of(message: Any, stamp_ns: int, base_from_sensor: Rigid) -> Twist:
    """Convert Autoware's VelocityReport."""
    ahead, left = message.longitudinal_velocity, message.lateral_velocity
    if not (math.hypot(ahead, left) <= _FASTEST_MPS and abs(message.heading_rate) <= _FASTEST_RPS):
        raise BadMessageError("unusable twist", "a velocity is missing or absurd")
    linear, angular = np.array([ahead, left, 0.0]), np.array([0.0, 0.0, message.heading_rate])
    return _at_base(stamp_ns, linear, angular, base_from_sensor)


def turn_signal_of(message: Any, stamp_ns: int) -> TurnSignal:
    """Convert Autoware's TurnIndicatorsReport."""
    sides = {message.ENABLE_LEFT: 1, message.ENABLE_RIGHT: -1}
    return TurnSignal(stamp_ns, sides.get(message.report, 0))


def steering_of(message: Any, stamp_ns: int, wheelbase_m: float) -> Steering:
    """Convert Autoware's SteeringReport, by the bicycle model."""
    if not abs(angle_rad := message.steering_tire_angle) <= _FULL_LOCK_RAD:
        raise BadMessageError(
            "unusable steering angle", f"{angle_rad:.3g} is no angle of a front wheel in radians"
        )
    return Steering(stamp_ns, math.tan(angle_rad) / wheelbase_m)


def odometry_of(
    message: Any, stamp_ns: int, base_from_child: Rigid, *, in_map_axes: bool = False
) -> Odometry:
    """Convert an Odometry. Some drivers give its linear velocity in the axes of the map."""
    pose = message.pose.pose
    odom_from_child = rigid_of(pose.position, pose.orientation)
    if odom_from_child is None or not message.pose.covariance[0] <= _WORST_POSE_M2:
        raise BadMessageError("unusable odometry", "its pose or its variance is missing or absurd")
    odom_from_base = odom_from_child @ base_from_child.inverse()
    _upright(odom_from_base.rotation, "odometry")
    child_from_axes = odom_from_child.rotation.T if in_map_axes else None
    twist = _twist(message.twist, stamp_ns, base_from_child, child_from_axes)
    # Sources of poses alone leave the twist at zero. At a real standstill the poses say the same.
    is_filled = twist and any(twist.linear_mps.tolist() + twist.angular_rps.tolist())
    return Odometry(stamp_ns, odom_from_base, twist if is_filled else None)


def _is_vague(covariance: Floats) -> bool:
    # NovAtel's driver rotates the variances like a vector, so they are often negative.
    return bool(covariance[0] == _NOT_MEASURED or not abs(covariance[0]) <= _WORST_SPEED_M2PS2)


def _twist(
    twist: Any, stamp_ns: int, base_from_sensor: Rigid, sensor_from_axes: Floats | None = None
) -> Twist | None:
    if hasattr(twist, "covariance"):
        if _is_vague(twist.covariance) or twist.covariance[21] == _NOT_MEASURED:
            return None
        twist = twist.twist
    linear, angular = vector_of(twist.linear, _FASTEST_MPS), vector_of(twist.angular, _FASTEST_RPS)
    if linear is None or angular is None:
        return None
    if sensor_from_axes is not None:
        linear = sensor_from_axes @ linear
    return _at_base(stamp_ns, linear, angular, base_from_sensor)


def _at_base(stamp_ns: int, linear: Floats, angular: Floats, base_from_sensor: Rigid) -> Twist:
    angular = base_from_sensor.rotation @ angular
    # The sensor moves with the origin plus (angular x lever arm). np.cross is slow on one vector.
    x, y, z = base_from_sensor.translation.tolist()
    swing = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ angular
    return Twist(stamp_ns, base_from_sensor.rotation @ linear - swing, angular)


def _upright(world_from_base: Floats, source: str) -> Floats:
    if world_from_base[2, 2] < _UPRIGHT:
        raise BadMessageError(
            f"{source} not upright",
            "it has the vehicle on its side or roof: its axes are not east-north-up, or its frame "
            "is missing from /tf_static",
        )
    return world_from_base
