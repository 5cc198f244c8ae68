"""What goes into a recorded drive, and in which order, so that a replay repeats it exactly."""

from __future__ import annotations

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from gaze_fusion_ros.adapters.drive_record import (
    DRIVE_RECORD,
    GAZE_RAYS,
    DriveRecord,
    calibration_sha256,
)
from gaze_fusion_ros.adapters.gaze_messages import ray_message
from gaze_fusion_ros.adapters.live.inbox import Arrival
from gaze_fusion_ros.adapters.live.outlets import Wire
from gaze_fusion_ros.adapters.live.recorder import Recorder
from gaze_fusion_ros.adapters.outputs import OPTIONAL_TYPES, OUTPUT_TYPES
from gaze_fusion_ros.adapters.recorded_quality import (
    IMAGE_QUALITY,
    IMAGE_QUALITY_TYPE,
    quality_message,
)
from gaze_fusion_ros.adapters.roles import (
    DETECTIONS_TYPE,
    GAZE_SAMPLE_TYPE,
    OUTPUT_NAMESPACE,
    TYPES,
    is_rectified,
)
from gaze_fusion_ros.adapters.settings_file import dotted
from gaze_fusion_ros.adapters.standard_outputs import DETECTIONS, camera_info_message
from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.detection.detector import DetectorInfo
from gaze_fusion_ros.eye.calibration.model import Calibration
from gaze_fusion_ros.geometry.camera import Camera, Lens
from gaze_fusion_ros.samples import Frame


class DriveLog:
    """Inputs are logged as the core takes them, and each frame's boxes in the frame's place."""

    def __init__(self, settings: Settings, wire: Wire) -> None:
        self.recorder = Recorder(path_of(settings.recording.folder))
        self._settings, self._wire = settings, wire
        self._camera_topic = self._info_topic = ""
        self._described: tuple[str, DetectorInfo | None, Calibration | None] | None = None

    @property
    def _detections_topic(self) -> str:
        # The name tells a replay which lens the boxes belong to.
        return f"{DETECTIONS}_rect" if is_rectified(self._camera_topic) else DETECTIONS

    def begin(self, camera_topic: str, lens_from_file: Lens | None) -> None:
        """Note the camera. A calibration file is logged, as it may be gone by the replay."""
        self._camera_topic = camera_topic
        if lens_from_file:
            info = camera_info_message(self._wire.parts, lens_from_file)
            self._info_topic = f"{OUTPUT_NAMESPACE}camera_info"
            self._add(self._info_topic, TYPES["camera_info"][0], info)

    def add_image(self, arrival: Arrival) -> None:
        """Log a camera message on its arrival, whether or not it will be processed."""
        if self._settings.recording.images:
            topic = arrival.topic
            self.recorder.add_image(topic.name, topic.type, arrival.data, arrival.arrived_ns)

    def add_input(self, arrival: Arrival) -> None:
        """Log any other message, as the core takes it."""
        if arrival.role == "camera_info":
            self._info_topic = arrival.topic.name
        self.recorder.add(arrival.topic.name, arrival.topic.type, arrival.data, arrival.arrived_ns)

    def describe(
        self, camera: Camera, detector: DetectorInfo | None, gaze: Calibration | None
    ) -> None:
        """Log the settings and the checksums, at first and whenever they change."""
        described = calibration_sha256(camera), detector, gaze
        if described != self._described:
            self._described = described
            record = DriveRecord(
                software_version=version("gaze_fusion_ros"),
                settings=dotted(self._settings),
                camera_topic=self._camera_topic,
                camera_info_topic=self._info_topic,
                detections_topic=self._detections_topic,
                detector=asdict(detector) if detector else None,
                calibration_sha256=described[0],
                gaze_calibration=gaze,
            )
            text = self._wire.parts["std_msgs/String"](data=record.model_dump_json())
            self._add(DRIVE_RECORD, "std_msgs/msg/String", text)

    def add_outputs(self, frame: Frame, messages: dict[str, Any], arrived_ns: int) -> None:
        """Log a frame's looks, quality, boxes and results, at the time of the frame's arrival."""
        for ray in frame.rays:
            look = ray_message(
                self._wire.parts, ray, frame.camera, self._settings.vehicle.base_frame
            )
            self._add(GAZE_RAYS, GAZE_SAMPLE_TYPE, look)
        self._add(IMAGE_QUALITY, IMAGE_QUALITY_TYPE, quality_message(self._wire.parts, frame))
        self._add(self._detections_topic, DETECTIONS_TYPE, messages[DETECTIONS], arrived_ns)
        for topic, kind in (OUTPUT_TYPES | OPTIONAL_TYPES).items():
            if topic in messages:
                self._add(topic, kind, messages[topic])

    def _add(self, topic: str, kind: str, message: Any, time_ns: int | None = None) -> None:
        self.recorder.add(topic, kind, self._wire.serialize(message), time_ns)
