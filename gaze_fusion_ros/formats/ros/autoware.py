"""Road users as the `PredictedObjects` that Autoware's planners read, in the map frame."""

from __future__ import annotations

import math
import secrets
from typing import Any

import numpy as np

from gaze_fusion_ros.formats.ros.outputs import Parts, spatial_covariance
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.geometry.angles import turn, yaw_of
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import FrameResult, RoadUser
from gaze_fusion_ros.samples import Label

PREDICTED_OBJECTS = f"{OUTPUT_NAMESPACE}predicted_objects"
AUTOWARE = "autoware_perception_msgs"

_LABELS = {
    Label.PERSON: "PEDESTRIAN",
    Label.CYCLIST: "BICYCLE",
    Label.MOTORCYCLIST: "MOTORCYCLE",
    Label.CAR: "CAR",
    Label.TRUCK: "TRUCK",
    Label.BUS: "BUS",
}
_MOVING_MPS = 0.5  # Any slower, the direction of a path is noise.


class AutowareConverter:
    """A pose and its covariance are in the map's axes, and a twist in the road user's own.

    The messages do not say so, but Autoware's `map_based_prediction` moves an object along its
    twist as an offset from its pose.
    """

    def __init__(self, parts: Parts, map_frame: str) -> None:
        self._parts, self._map_frame = parts, map_frame
        # Ids begin at 1 after every restart, which a planner must not take for old acquaintances.
        self._id_prefix = secrets.token_bytes(8)

    def convert(self, result: FrameResult, map_from_base: Rigid) -> Any:
        """Return the message for a result whose velocities are over the ground."""
        return self._parts[f"{AUTOWARE}/PredictedObjects"](
            header=self._parts.header(result.stamp_ns, self._map_frame),
            objects=[self._object(user, map_from_base) for user in result.objects],
        )

    def _object(self, user: RoadUser, map_from_base: Rigid) -> Any:
        parts = self._parts
        kind, shape = parts[f"{AUTOWARE}/ObjectClassification"], parts[f"{AUTOWARE}/Shape"]
        is_round, (length_m, width_m, height_m) = user.label == Label.PERSON, user.size_m
        if is_round:
            length_m = width_m = max(length_m, width_m)
        uuid = bytearray(self._id_prefix + int(user.id).to_bytes(8, "big"))
        return parts[f"{AUTOWARE}/PredictedObject"](
            object_id=parts["unique_identifier_msgs/UUID"](uuid=np.frombuffer(uuid, np.uint8)),
            existence_probability=float(user.score),
            classification=[kind(label=getattr(kind, _LABELS[user.label]), probability=1.0)],
            kinematics=self._kinematics(user, map_from_base),
            shape=shape(
                type=shape.CYLINDER if is_round else shape.BOUNDING_BOX,
                footprint=parts["geometry_msgs/Polygon"](points=[]),
                dimensions=parts.vector(length_m, width_m, height_m),
            ),
        )

    def _kinematics(self, user: RoadUser, map_from_base: Rigid) -> Any:
        parts, poses = self._parts, self._poses(user, map_from_base)
        to_map, to_own = map_from_base.rotation[:2, :2], turn(-user.heading_rad)
        path = parts[f"{AUTOWARE}/PredictedPath"](
            path=poses,
            time_step=parts.time(round(user.path[1, 0] * 1e9), "Duration"),
            confidence=1.0,
        )
        return parts[f"{AUTOWARE}/PredictedObjectKinematics"](
            initial_pose_with_covariance=parts.uncertain_pose(
                poses[0], to_map @ user.covariance[:2, :2] @ to_map.T
            ),
            initial_twist_with_covariance=parts.uncertain_twist(
                to_own @ user.velocity_mps, 0.0, to_own @ user.covariance[2:, 2:] @ to_own.T
            ),
            initial_acceleration_with_covariance=parts["geometry_msgs/AccelWithCovariance"](
                accel=parts["geometry_msgs/Accel"](linear=parts.vector(), angular=parts.vector()),
                covariance=spatial_covariance(np.empty((0, 0))),
            ),
            predicted_paths=[path],
        )

    def _poses(self, user: RoadUser, map_from_base: Rigid) -> list[Any]:
        """Return the box's centre along the path. Its heading turns as the path does."""
        path = user.path[:, 1:]
        centres = map_from_base.apply(np.insert(path, 2, user.size_m[2] / 2, axis=1))
        yaw = yaw_of(map_from_base.rotation) + user.heading_rad
        poses, last_course = [self._parts.pose(centres[0], yaw)], None
        for centre, (x_mps, y_mps) in zip(
            centres[1:].tolist(), (np.diff(path, axis=0) / user.path[1, 0]).tolist(), strict=True
        ):
            if math.hypot(x_mps, y_mps) >= _MOVING_MPS:
                course = math.atan2(y_mps, x_mps)
                yaw += 0.0 if last_course is None else course - last_course
                last_course = course
            poses.append(self._parts.pose(centre, yaw))
        return poses
