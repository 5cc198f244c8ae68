"""From input messages to what the core takes, for replay and the live node alike.

Messages are read by their field names only, so those of rosbags and of rclpy both work.
"""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.ros.detections import DetectionReader
from gaze_fusion_ros.formats.ros.ego_reader import EgoReader
from gaze_fusion_ros.formats.ros.gaze import EyeCamera, gaze_of, pupil_of
from gaze_fusion_ros.formats.ros.recorded_frames import RECORDED_IMAGE, RecordedImages
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import EYE_ROLES
from gaze_fusion_ros.formats.ros.transforms import frame_name, nanoseconds
from gaze_fusion_ros.samples import (
    CameraImage,
    Frame,
    GlassesSample,
    Input,
    SceneImage,
    Skipped,
)


class InputConverter:
    """Checks each message once, and turns it into the vehicle's axes."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._boxes = DetectionReader(rig.settings.tracking)
        self._ego = EgoReader(rig)
        self._recorded = RecordedImages()
        self._eye_camera = cache(EyeCamera)
        self._heard: set[str] = set()

    def convert(self, role: str, message: Any) -> list[Input]:
        """Return what a message of this role gives: nothing, where it only describes the rig."""
        try:
            if role == "camera_info":
                self._rig.add_camera_info(message)
            elif role == "scene_info":
                self._rig.scene.add_info(message)
            elif role == "tf_static":
                self._rig.add_transforms(message)
            elif role == RECORDED_IMAGE:
                self._recorded.add(nanoseconds(message.header.stamp), message)
            elif role == "camera":
                return self._camera(message, self._stamp_ns(role, message))
            elif role in ("scene", "pupils", *EYE_ROLES):
                return [self._glasses(role, message, self._stamp_ns(role, message))]
            elif role == "gaze":
                return [gaze_of(message, self._stamp_ns(role, message), self._rig)]
            else:
                return [*self._ego.read(role, message, self._stamp_ns(role, message))]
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
        try:
            frame = self._recorded.shown_in(frame)
        except BadMessageError as error:
            fault = fault or error
        return [Skipped(fault.cause, fault.detail), frame] if fault else [frame]

    def _glasses(self, role: str, message: Any, stamp_ns: int) -> GlassesSample:
        if role == "pupils":
            return pupil_of(message, stamp_ns)
        if role in EYE_ROLES:
            return self._eye_camera(EYE_ROLES.index(role)).read(message, stamp_ns)
        self._rig.scene.image_frame = frame_name(message.header.frame_id)
        intrinsics = self._rig.scene.intrinsics()
        return SceneImage(stamp_ns, intrinsics, partial(decode_image, message, intrinsics))
