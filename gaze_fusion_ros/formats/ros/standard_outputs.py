"""Our results in the messages that others define: those of ROS, RViz and Autoware."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.formats.ros.outputs import Parts, spatial_covariance, uuid_of
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.geometry.angles import turn, yaw_of
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import EgoState, FrameResult, Level, RoadUser
from gaze_fusion_ros.samples import Frame, Label

DETECTIONS = f"{OUTPUT_NAMESPACE}detections"
ODOMETRY = f"{OUTPUT_NAMESPACE}odometry"
ODOMETRY_FRAME = "gaze_fusion_odom"

MARKERS = f"{OUTPUT_NAMESPACE}markers"

_COLOURS = {
    "alert": (0.9, 0.1, 0.1),
    "advisory": (1.0, 0.65, 0.0),
    "noticed": (0.2, 0.75, 0.35),
    "not noticed": (0.25, 0.5, 1.0),
    "unknown": (0.7, 0.7, 0.7),
    "vehicle": (1.0, 1.0, 1.0),
}
_LIFETIME_NS = 500_000_000  # A frozen picture must not outlive the results.
_VEHICLE_HEIGHT_M, _LINE_WIDTH_M, _TEXT_HEIGHT_M = 1.5, 0.1, 0.7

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


def detections_message(parts: Parts, frame: Frame, image_frame: str) -> Any:
    """Return the `Detection2DArray` from which a replay reads this frame's boxes again."""
    header, found = parts.header(frame.stamp_ns, image_frame), frame.detections
    nowhere = parts.uncertain_pose(parts.pose(), np.empty((0, 0)))

    def detection(box: list[float], score: float, label: int) -> Any:
        left, top, right, bottom = box
        middle = parts["vision_msgs/Point2D"](x=(left + right) / 2, y=(top + bottom) / 2)
        guess = parts["vision_msgs/ObjectHypothesis"](class_id=Label(label).text, score=score)
        return parts["vision_msgs/Detection2D"](
            header=header,
            results=[parts["vision_msgs/ObjectHypothesisWithPose"](hypothesis=guess, pose=nowhere)],
            bbox=parts["vision_msgs/BoundingBox2D"](
                center=parts["vision_msgs/Pose2D"](position=middle, theta=0.0),
                size_x=right - left,
                size_y=bottom - top,
            ),
            id="",
        )

    rows = map(detection, found.boxes.tolist(), found.scores.tolist(), found.labels.tolist())
    return parts["vision_msgs/Detection2DArray"](header=header, detections=list(rows))


def odometry_message(parts: Parts, stamp_ns: int, ego: EgoState, base_frame: str) -> Any:
    """Return the vehicle's motion as `Odometry`."""
    pose = parts.pose(ego.world_from_base.translation, ego.world_from_base.rotation)
    return parts["nav_msgs/Odometry"](
        header=parts.header(stamp_ns, ODOMETRY_FRAME),
        child_frame_id=base_frame,
        pose=parts.uncertain_pose(pose, ego.covariance[:3, :3]),
        twist=parts.uncertain_twist(ego.velocity_mps, ego.yaw_rate_rps, ego.covariance[3:, 3:]),
    )


def transform_message(parts: Parts, odometry: Any) -> Any:
    """Return the pose of an `Odometry` as a `TFMessage`."""
    place, rotation = odometry.pose.pose.position, odometry.pose.pose.orientation
    transform = parts["geometry_msgs/TransformStamped"](
        header=odometry.header,
        child_frame_id=odometry.child_frame_id,
        transform=parts["geometry_msgs/Transform"](
            translation=parts.vector(place.x, place.y, place.z), rotation=rotation
        ),
    )
    return parts["tf2_msgs/TFMessage"](transforms=[transform])


def camera_info_message(parts: Parts, intrinsics: Intrinsics) -> Any:
    """Return a `CameraInfo` that gives these intrinsics again, for raw and for rectified images."""
    return parts["sensor_msgs/CameraInfo"](
        header=parts.header(0, ""),
        width=intrinsics.width,
        height=intrinsics.height,
        distortion_model=intrinsics.model,
        d=parts.sequence(intrinsics.distortion),
        k=intrinsics.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([intrinsics.matrix, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=parts["sensor_msgs/RegionOfInterest"](
            x_offset=0, y_offset=0, width=0, height=0, do_rectify=False
        ),
    )


class MarkerConverter:
    """Draws the vehicle, and each road user's box, label and path."""

    def __init__(self, parts: Parts, vehicle: VehicleSettings) -> None:
        self._parts, self._vehicle = parts, vehicle
        self._marker = parts["visualization_msgs/Marker"]
        self._lifetime = parts.time(_LIFETIME_NS, "Duration")

    def convert(self, result: FrameResult) -> Any:
        """Return a `MarkerArray` that replaces the last one. It is never empty."""
        parts, vehicle = self._parts, self._vehicle
        header = parts.header(result.stamp_ns, vehicle.base_frame)
        markers = [
            self._marker(header=header, action=self._marker.DELETEALL),
            self._marker(
                header=header,
                ns="vehicle",
                type=self._marker.CUBE,
                pose=parts.pose(((vehicle.front_m - vehicle.rear_m) / 2, 0, _VEHICLE_HEIGHT_M / 2)),
                scale=parts.vector(
                    vehicle.front_m + vehicle.rear_m, vehicle.width_m, _VEHICLE_HEIGHT_M
                ),
                color=self._colour("vehicle", opacity=0.5),
                lifetime=self._lifetime,
            ),
        ]
        if result.status.camera != "ok":
            markers.append(
                self._marker(
                    header=header,
                    ns="status",
                    type=self._marker.TEXT_VIEW_FACING,
                    pose=parts.pose((vehicle.front_m, 0, _VEHICLE_HEIGHT_M + _TEXT_HEIGHT_M)),
                    scale=parts.vector(z=_TEXT_HEIGHT_M),
                    text=f"camera {result.status.camera}",
                    color=self._colour("alert", opacity=1.0),
                    lifetime=self._lifetime,
                )
            )
        levels = {warning.id: warning.level for warning in result.warnings}
        for user in result.objects:
            markers += self._road_user(header, user, levels.get(user.id))
        return parts["visualization_msgs/MarkerArray"](markers=markers)

    def _road_user(self, header: Any, user: RoadUser, level: Level | None) -> Iterator[Any]:
        parts, marker, height_m = self._parts, self._marker, user.size_m[2]
        colour = self._colour(level or user.noticing, opacity=0.9 if user.seen else 0.4)
        shared = {"header": header, "id": user.id, "color": colour, "lifetime": self._lifetime}
        yield marker(
            ns="boxes",
            type=marker.CUBE,
            pose=parts.pose((*user.position_m, height_m / 2), user.heading_rad),
            scale=parts.vector(*user.size_m),
            **shared,
        )
        yield marker(
            ns="labels",
            type=marker.TEXT_VIEW_FACING,
            pose=parts.pose((*user.position_m, height_m + _TEXT_HEIGHT_M)),
            scale=parts.vector(z=_TEXT_HEIGHT_M),
            text=f"{user.label.text} {user.id}"
            + ("" if user.ttc_s is None else f"\n{user.ttc_s:.1f} s"),
            **shared,
        )
        yield marker(
            ns="paths",
            type=marker.LINE_STRIP,
            scale=parts.vector(_LINE_WIDTH_M),
            points=[parts.point(x, y) for _, x, y in user.path.tolist()],
            **shared,
        )

    def _colour(self, name: str, opacity: float) -> Any:
        red, green, blue = _COLOURS[name]
        return self._parts["std_msgs/ColorRGBA"](r=red, g=green, b=blue, a=opacity)


class AutowareConverter:
    """Road users as the `PredictedObjects` that Autoware's planners read, in the map frame.

    A pose and its covariance are in the map's axes, and a twist in the road user's own.

    The messages do not say so, but Autoware's `map_based_prediction` moves an object along its
    twist as an offset from its pose.
    """

    def __init__(self, parts: Parts, map_frame: str, uuid_prefix: bytes) -> None:
        self._parts, self._map_frame, self._uuid_prefix = parts, map_frame, uuid_prefix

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
        return parts[f"{AUTOWARE}/PredictedObject"](
            object_id=parts.uuid(uuid_of(user, self._uuid_prefix)),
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
