"""From input messages to what the core takes, for replay and the live node alike.

Messages are read by their field names only, so those of rosbags and of rclpy both work.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, TypeAlias

from gaze_fusion_ros.adapters.detection_messages import DetectionReader
from gaze_fusion_ros.adapters.ego_messages import fix_of, imu_of, odometry_of, twist_of
from gaze_fusion_ros.adapters.images import decode_image
from gaze_fusion_ros.adapters.rig import Rig
from gaze_fusion_ros.adapters.transforms import frame_name, nanoseconds
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.samples import CameraImage, Frame, GazePoint, Sample, Skipped

Input: TypeAlias = Sample | CameraImage | Frame | Skipped

_FARTHEST_GAZE_PX = 1e5  # Beyond 89 degrees off the axis of any usual lens.
_NORMALISED_GAZE = 3.0  # Nobody looks at the image's very corner.


class InputConverter:
    """Checks each message once, and turns it into the vehicle's axes."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._boxes = DetectionReader(rig.settings.tracking)
        self._heard: set[str] = set()

    def convert(self, role: str, message: Any) -> list[Input]:
        """Return what a message of this role gives: nothing, where it only describes the rig."""
        try:
            if role == "camera_info":
                self._rig.add_camera_info(message)
            elif role == "tf_static":
                self._rig.add_transforms(message)
            elif role == "camera":
                return self._camera(message, self._stamp_ns(role, message))
            else:
                return [self._sample(role, message, self._stamp_ns(role, message))]
        except BadMessageError as error:
            return [Skipped(error.cause, error.detail)]
        return []

    def _stamp_ns(self, role: str, message: Any) -> int:
        stamp_ns = nanoseconds(message.header.stamp)
        # Simulated time may start at zero. Any later zero is a header that was never filled in.
        if stamp_ns < 0 or (stamp_ns == 0 and role in self._heard):
            raise BadMessageError("no stamp", f"a {role} message is stamped {stamp_ns} ns")
        self._heard.add(role)
        return stamp_ns

    def _camera(self, message: Any, stamp_ns: int) -> list[Input]:
        self._rig.add_image_frame(message.header.frame_id)
        camera = self._rig.camera()
        if not hasattr(message, "detections"):
            return [CameraImage(stamp_ns, camera, partial(decode_image, message, camera.lens))]
        detections, fault = self._boxes.read(message, camera.lens)
        frame = Frame(stamp_ns, camera, detections)
        return [Skipped(fault.cause, fault.detail), frame] if fault else [frame]

    def _sample(self, role: str, message: Any, stamp_ns: int) -> Sample:
        frame_id = message.header.frame_id
        if role == "gaze":
            return self._gaze(message, stamp_ns)
        if role == "fix":
            return fix_of(message, stamp_ns, self._rig.antenna_m(frame_id))
        if role == "imu":
            return imu_of(message, stamp_ns, self._rig.base_from(frame_id))
        if role == "twist":
            return twist_of(message, stamp_ns, self._rig.base_from(frame_id))
        return odometry_of(message, stamp_ns, self._rig.base_from(message.child_frame_id))

    def _gaze(self, message: Any, stamp_ns: int) -> GazePoint:
        frame = frame_name(message.header.frame_id)
        if frame and frame not in self._rig.camera_frames:
            raise BadMessageError(
                "gaze in another camera",
                f"its frame is {frame!r}, and the road camera's is {self._rig.camera_frame!r}",
            )
        x, y = message.point.x, message.point.y
        if 0 < math.hypot(x, y) < _NORMALISED_GAZE:
            raise BadMessageError(
                "gaze not in pixels", f"({x:.3g}, {y:.3g}) looks like shares of the image's size"
            )
        is_seen = 0 < math.hypot(x, y) <= _FARTHEST_GAZE_PX  # Some trackers write zeros for NaN.
        return GazePoint(stamp_ns, (x, y) if is_seen else None)
