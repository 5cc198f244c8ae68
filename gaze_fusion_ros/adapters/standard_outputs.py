"""Our results in the standard messages that other planners and tools read."""

from __future__ import annotations

from typing import Any

import numpy as np

from gaze_fusion_ros.adapters.message_parts import Parts
from gaze_fusion_ros.adapters.roles import OUTPUT_NAMESPACE
from gaze_fusion_ros.geometry.camera import Lens
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.samples import Frame, Label

DETECTIONS = f"{OUTPUT_NAMESPACE}detections"
ODOMETRY = f"{OUTPUT_NAMESPACE}odometry"
ODOMETRY_FRAME = "gaze_fusion_odom"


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


def camera_info_message(parts: Parts, lens: Lens) -> Any:
    """Return a `CameraInfo` that gives this lens again, for raw and for rectified images."""
    return parts["sensor_msgs/CameraInfo"](
        header=parts.header(0, ""),
        width=lens.width,
        height=lens.height,
        distortion_model=lens.model,
        d=parts.sequence(lens.distortion),
        k=lens.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([lens.matrix, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=parts["sensor_msgs/RegionOfInterest"](
            x_offset=0, y_offset=0, width=0, height=0, do_rectify=False
        ),
    )
