"""The standard parts that output messages are made of, for rosbags and rclpy alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.rotations import quaternion_of

UNKNOWN_VARIANCE = 1e6
"""For what is not estimated. A zero would tell a filter that the value is exact."""


class Parts:
    """Builds messages from whichever classes it is given, by keyword and with exact Python types.

    `classes` has each message class under a name such as `std_msgs/msg/Header`. `sequence` turns a
    flat array into a `float64[]` or `uint8[]` field: rosbags takes it as it is, and rclpy wants
    `array.array`.
    """

    def __init__(self, classes: Mapping[str, Any], sequence: Callable[[NDArray[Any]], Any]) -> None:
        self._classes = classes
        self.sequence = sequence

    def __getitem__(self, name: str) -> Any:
        """Return the class with a name such as `std_msgs/Header`."""
        return self._classes[name.replace("/", "/msg/")]

    def time(self, time_ns: int, kind: str = "Time") -> Any:
        """Return a `Time` or a `Duration`."""
        sec, nanosec = divmod(time_ns, 10**9)
        return self[f"builtin_interfaces/{kind}"](sec=sec, nanosec=nanosec)

    def header(self, stamp_ns: int, frame: str) -> Any:
        """Return a `Header`."""
        return self["std_msgs/Header"](stamp=self.time(stamp_ns), frame_id=frame)

    def point(self, x: float = 0, y: float = 0, z: float = 0) -> Any:
        """Return a `Point`."""
        return self["geometry_msgs/Point"](x=float(x), y=float(y), z=float(z))

    def vector(self, x: float = 0, y: float = 0, z: float = 0) -> Any:
        """Return a `Vector3`."""
        return self["geometry_msgs/Vector3"](x=float(x), y=float(y), z=float(z))

    def quaternion(self, rotation: Floats | float) -> Any:
        """Return the `Quaternion` of a rotation matrix, or of a yaw in radians."""
        if isinstance(rotation, np.ndarray):
            x, y, z, w = quaternion_of(rotation)
        else:
            x, y, z, w = 0.0, 0.0, math.sin(rotation / 2), math.cos(rotation / 2)
        return self["geometry_msgs/Quaternion"](x=x, y=y, z=z, w=w)

    def pose(self, position: Any = (), rotation: Floats | float = 0.0) -> Any:
        """Return a `Pose`."""
        return self["geometry_msgs/Pose"](
            position=self.point(*position), orientation=self.quaternion(rotation)
        )

    def uncertain_pose(self, pose: Any, covariance: Floats) -> Any:
        """Return a `PoseWithCovariance`. See `spatial_covariance`."""
        return self["geometry_msgs/PoseWithCovariance"](
            pose=pose, covariance=spatial_covariance(covariance)
        )

    def uncertain_twist(self, velocity: Floats, yaw_rate: float, covariance: Floats) -> Any:
        """Return a `TwistWithCovariance` in the plane. See `spatial_covariance`."""
        twist = self["geometry_msgs/Twist"](
            linear=self.vector(*velocity), angular=self.vector(z=yaw_rate)
        )
        return self["geometry_msgs/TwistWithCovariance"](
            twist=twist, covariance=spatial_covariance(covariance)
        )


def spatial_covariance(planar: Floats) -> Floats:
    """Return ROS's 36 numbers for the covariance of x, y and yaw, of x and y, or of nothing."""
    axes = np.array([0, 1, 5])[: len(planar)]
    covariance = np.eye(6) * UNKNOWN_VARIANCE
    covariance[axes[:, None], axes] = planar
    return covariance.ravel()
