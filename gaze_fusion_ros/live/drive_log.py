"""What goes into a recording, in an order that lets a replay repeat the drive exactly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.detection.detector import DetectorInfo
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.formats.bags.drive_record import (
    DRIVE_RECORD,
    GAZE_RAYS,
    DriveRecord,
    RecordedCamera,
    calibration_sha256,
)
from gaze_fusion_ros.formats.dotted_settings import as_stored
from gaze_fusion_ros.formats.ros.gaze import ray_message
from gaze_fusion_ros.formats.ros.inputs import INFO_ROLES
from gaze_fusion_ros.formats.ros.outputs import OPTIONAL_TYPES, OUTPUT_TYPES
from gaze_fusion_ros.formats.ros.recorded_frames import (
    IMAGE_QUALITY,
    IMAGE_QUALITY_TYPE,
    LANE_MARKS,
    LANE_MARKS_TYPE,
    OPTICAL_FLOW,
    OPTICAL_FLOW_TYPE,
    flow_message,
    lane_marks_message,
    quality_message,
)
from gaze_fusion_ros.formats.ros.standard_outputs import (
    camera_info_message,
    detections_message,
)
from gaze_fusion_ros.formats.ros.topics import (
    CAMERA_INFO_TYPE,
    DETECTIONS_TYPE,
    GAZE_SAMPLE_TYPE,
    OUTPUT_NAMESPACE,
    is_rectified,
)
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics
from gaze_fusion_ros.live.inbox import Arrival
from gaze_fusion_ros.live.publishers import Serialiser
from gaze_fusion_ros.live.recorder import Recorder
from gaze_fusion_ros.samples import MAIN_CAMERA, Frame


class DriveLog:
    """Inputs are logged as the core takes them, and each frame's boxes in the frame's place."""

    def __init__(self, settings: Settings, serialiser: Serialiser) -> None:
        self.recorder = Recorder(path_of(settings.recording.folder))
        self._settings, self._serialiser = settings, serialiser
        self._topics: dict[str, str] = {}
        """Of each camera and each CameraInfo, by role."""
        self._cameras: dict[str, RecordedCamera] = {}
        """Those that have given a frame."""
        self._main: Camera | None = None
        self._checksum = ""
        self._described: tuple[object, ...] = ()

    def add_camera(self, role: str, topic: str, intrinsics_from_file: Intrinsics | None) -> None:
        """Note a camera. A calibration file is logged, as it may be gone by the replay."""
        self._topics[role] = topic
        if intrinsics_from_file:
            info = camera_info_message(self._serialiser.parts, intrinsics_from_file)
            name = self._topics[INFO_ROLES[role].name] = _of_camera(role, "camera_info")
            self._add(name, CAMERA_INFO_TYPE, info)

    def add_image(self, arrival: Arrival) -> None:
        """Log a camera message on its arrival, whether or not it will be processed."""
        if self._settings.recording.images:
            topic = arrival.topic
            self.recorder.add_image(topic.name, topic.type, arrival.data, arrival.arrived_ns)

    def add_input(self, arrival: Arrival) -> None:
        """Log any other message, as the core takes it."""
        self._topics[arrival.role.name] = arrival.topic.name
        self.recorder.add(arrival.topic.name, arrival.topic.type, arrival.data, arrival.arrived_ns)

    def describe(
        self, frame: Frame, detector: DetectorInfo | None, gaze: Calibration | None
    ) -> None:
        """Log the settings, the cameras and the checksums, at first and whenever they change."""
        if not frame.is_stand_in and (role := frame.source) not in self._cameras:
            topic = self._topics[role]
            # The name tells a replay which intrinsics the boxes belong to.
            boxes = _of_camera(role, "detections_rect" if is_rectified(topic) else "detections")
            info = self._topics.get(INFO_ROLES[role].name, "")
            self._cameras[role] = RecordedCamera(topic=topic, info=info, detections=boxes)
        if frame.source == MAIN_CAMERA and frame.camera is not self._main:
            self._main, self._checksum = frame.camera, calibration_sha256(frame.camera)
        described = self._checksum, len(self._cameras), detector, gaze
        if described != self._described:
            self._described, further = described, dict(self._cameras)
            main = further.pop(MAIN_CAMERA, RecordedCamera())
            record = DriveRecord(
                software_version=version("gaze_fusion_ros"),
                settings=as_stored(self._settings),
                camera_topic=main.topic,
                camera_info_topic=main.info,
                detections_topic=main.detections,
                further_cameras=further,
                detector=asdict(detector) if detector else None,
                calibration_sha256=self._checksum,
                gaze_calibration=gaze,
            )
            self.add_json(DRIVE_RECORD, record)

    def add_json(self, topic: str, content: BaseModel) -> None:
        """Log a record of our own, such as a marker."""
        text = self._serialiser.parts["std_msgs/String"](data=content.model_dump_json())
        self._add(topic, "std_msgs/msg/String", text)

    def add_frame(self, frame: Frame, image_frame: str, arrived_ns: int) -> None:
        """Log a described frame's gaze rays, quality, flow and boxes, at its time of arrival."""
        for ray in frame.rays:
            look = ray_message(
                self._serialiser.parts, ray, frame.camera, self._settings.vehicle.base_frame
            )
            self._add(GAZE_RAYS, GAZE_SAMPLE_TYPE, look)
        self._add(IMAGE_QUALITY, IMAGE_QUALITY_TYPE, quality_message(self._serialiser.parts, frame))
        if frame.quality:
            self._add(OPTICAL_FLOW, OPTICAL_FLOW_TYPE, flow_message(self._serialiser.parts, frame))
        if frame.lane_marks is not None:
            marks = lane_marks_message(self._serialiser.parts, frame.stamp_ns, frame.lane_marks)
            self._add(LANE_MARKS, LANE_MARKS_TYPE, marks)
        # Unlike the published boxes, these hold all that the core was given, for every frame.
        boxes = detections_message(self._serialiser.parts, frame, image_frame)
        self._add(self._cameras[frame.source].detections, DETECTIONS_TYPE, boxes, arrived_ns)

    def add_results(self, messages: Mapping[str, Any]) -> None:
        """Log those of a result's messages that are our own."""
        for topic, kind in (OUTPUT_TYPES | OPTIONAL_TYPES).items():
            if topic in messages:
                self._add(topic, kind, messages[topic])

    def _add(self, topic: str, kind: str, message: Any, time_ns: int | None = None) -> None:
        self.recorder.add(topic, kind, self._serialiser.serialize(message), time_ns)


def _of_camera(role: str, name: str) -> str:
    return (
        f"{OUTPUT_NAMESPACE}{name}" if role == MAIN_CAMERA else f"{OUTPUT_NAMESPACE}{role}/{name}"
    )
