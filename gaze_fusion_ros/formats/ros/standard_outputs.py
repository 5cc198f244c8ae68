"""Our results in the messages that others define: those of ROS, RViz and Autoware."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gaze_fusion_ros.config import VehicleSettings
from gaze_fusion_ros.formats.ros.outputs import Parts, bag_parts, spatial_covariance, uuid_of
from gaze_fusion_ros.formats.ros.packing import doubles, packed
from gaze_fusion_ros.formats.ros.topics import OUTPUT_NAMESPACE
from gaze_fusion_ros.geometry.angles import turn, yaw_of
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import EgoState, FrameResult, Level, RoadUser
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.support.arrays import Floats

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
_UNKNOWN_ACCELERATION = doubles([*np.zeros(6), *spatial_covariance(np.empty((0, 0)))])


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
        if result.status.camera not in ("ok", "absent"):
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
            text=f"{user.label.text if user.is_classified else 'unknown'} {user.id}"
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

    def __init__(self, map_frame: str, uuid_prefix: bytes) -> None:
        self._map_frame, self._uuid_prefix = map_frame, uuid_prefix

    def convert(self, result: FrameResult, map_from_base: Rigid) -> bytes:
        """Return the message, serialised, for a result whose velocities are over the ground."""
        parts, users = bag_parts(), result.objects
        header = parts.header(result.stamp_ns, self._map_frame)
        empty = parts[f"{AUTOWARE}/PredictedObjects"](header=header, objects=[])
        if not users:
            return packed(empty, ())
        covariances = np.array([user.covariance for user in users])
        paths, to_map = _poses(users, map_from_base), map_from_base.rotation[:2, :2]
        poses = np.hstack(
            [paths[:, 0], spatial_covariance(to_map @ covariances[:, :2, :2] @ to_map.T)]
        )
        twists = _twists(users, covariances[:, 2:, 2:])
        return packed(empty, map(self._object, users, poses, twists, paths))

    def _object(self, user: RoadUser, pose: Floats, twist: Floats, path: Floats) -> dict[str, Any]:
        parts = bag_parts()
        kind, shape = parts[f"{AUTOWARE}/ObjectClassification"], parts[f"{AUTOWARE}/Shape"]
        name = _LABELS[user.label] if user.is_classified else "UNKNOWN"
        is_round, (length_m, width_m, height_m) = name == "PEDESTRIAN", user.size_m.tolist()
        if is_round:
            length_m = width_m = max(length_m, width_m)
        step_s, step_ns = divmod(round(user.path.item(1, 0) * 1e9), 10**9)
        return {
            "object_id": uuid_of(user, self._uuid_prefix),
            "existence_probability": user.score,
            "classification.label": getattr(kind, name),
            "classification.probability": 1.0,
            "kinematics.initial_pose_with_covariance": doubles(pose),
            "kinematics.initial_twist_with_covariance": doubles(twist),
            "kinematics.initial_acceleration_with_covariance": _UNKNOWN_ACCELERATION,
            "kinematics.predicted_paths.path": doubles(path),
            "kinematics.predicted_paths.time_step.sec": step_s,
            "kinematics.predicted_paths.time_step.nanosec": step_ns,
            "kinematics.predicted_paths.confidence": 1.0,
            "shape.type": shape.CYLINDER if is_round else shape.BOUNDING_BOX,
            "shape.footprint.points": b"",
            "shape.dimensions": doubles((length_m, width_m, height_m)),
        }


def _twists(users: Sequence[RoadUser], covariances: Floats) -> Floats:
    """Return each road user's `TwistWithCovariance` as a row of numbers."""
    to_own = np.array([turn(-user.heading_rad) for user in users])
    twists = np.zeros((len(users), 6))
    twists[:, :2] = np.einsum("nij,nj->ni", to_own, [user.velocity_mps for user in users])
    return np.hstack([twists, spatial_covariance(to_own @ covariances @ to_own.swapaxes(1, 2))])


def _poses(users: Sequence[RoadUser], map_from_base: Rigid) -> Floats:
    """Return each box's centre and quaternion along its path. The heading turns with the path."""
    paths = np.array([user.path for user in users])
    poses = np.zeros((*paths.shape[:2], 7))
    poses[..., :2] = paths[..., 1:]
    poses[..., 2] = [[user.size_m[2] / 2] for user in users]
    poses[..., :3] = map_from_base.apply(poses[..., :3])
    steps_s, x_m, y_m = np.diff(paths, axis=1).transpose(2, 0, 1)
    is_moving = np.hypot(x_m, y_m) >= _MOVING_MPS * steps_s
    # Each pose has the course of the last step that moved, or until then that of the first.
    first = is_moving.argmax(axis=1, keepdims=True)
    steps = np.hstack([first, np.where(is_moving, np.arange(is_moving.shape[1]), first)])
    courses = np.take_along_axis(np.arctan2(y_m, x_m), np.maximum.accumulate(steps, axis=1), 1)
    headings = np.array([[user.heading_rad] for user in users])
    yaws = yaw_of(map_from_base.rotation) + headings + courses - courses[:, :1]
    poses[..., 5], poses[..., 6] = np.sin(yaws / 2), np.cos(yaws / 2)
    return poses
