"""What is known of the sensors: the camera's lens, and where each one sits on the vehicle."""

from __future__ import annotations

from typing import Any

import numpy as np

from gaze_fusion_ros.adapters.lens import Calibration, read_lens
from gaze_fusion_ros.adapters.mounting import mounting_in_settings, mounting_in_tree
from gaze_fusion_ros.adapters.roles import is_rectified
from gaze_fusion_ros.adapters.transforms import FrameTree, frame_name
from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.config import Settings, path_of
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.geometry.camera import Camera, Lens
from gaze_fusion_ros.geometry.rigid import Rigid


class Optics:
    """One camera's lens, from a file or its CameraInfo, and the names of its frame."""

    def __init__(self, name: str, file: str, *, rectified: bool) -> None:
        self.image_frame = ""
        self._name, self._file, self._rectified = name, file, rectified
        self._info_frame = ""
        self._calibration: Calibration | None = None
        self._doubt: BadMessageError | None = None
        self._lens = read_lens(path_of(file), rectified=rectified) if file else None

    @property
    def frames(self) -> list[str]:
        """The names under which the camera is known: in its CameraInfo and its images."""
        return [frame for frame in (self._info_frame, self.image_frame) if frame]

    def set_topic(self, topic: str) -> None:
        """Take in the name of the images' topic, which says whether they are rectified."""
        if (rectified := is_rectified(topic)) != self._rectified:
            if self._calibration:
                self._lens = self._calibration.lens(rectified=rectified)
            elif self._file:
                self._lens = read_lens(path_of(self._file), rectified=rectified)
            self._rectified = rectified

    def add_info(self, message: Any) -> None:
        """Take in a CameraInfo. A bad one raises and is left out. A doubtful one raises too."""
        frame, calibration = frame_name(message.header.frame_id), Calibration.of(message)
        if (frame, calibration) != (self._info_frame, self._calibration):
            self._lens = calibration.lens(rectified=self._rectified)
            self._doubt = calibration.doubt(rectified=self._rectified)
            self._info_frame, self._calibration = frame, calibration
        if self._doubt:
            raise BadMessageError(self._doubt.cause, f"{self._name}: {self._doubt.detail}")

    def lens(self) -> Lens:
        """Return the lens, or raise `BadMessageError`."""
        if self._lens is None:
            raise BadMessageError(f"no {self._name} model", f"the {self._name} has no CameraInfo")
        return self._lens


class Rig:
    """The settings, completed by CameraInfo and /tf_static as they arrive."""

    def __init__(self, settings: Settings, *, rectified: bool) -> None:
        self.unplaced_frames: set[str] = set()
        """Sensor frames that /tf_static lacks, and that were taken to be the base frame."""
        self.settings = settings
        self.gaze_map = settings.gaze.parsed_map
        self.scene = Optics("scene camera", settings.gaze.scene_calibration_file, rectified=False)
        self._road = Optics("camera", settings.camera.calibration_file, rectified=rectified)
        self._tree = FrameTree(settings.vehicle.base_frame)
        self._camera: Camera | None = None

    @property
    def camera_frames(self) -> list[str]:
        """The names under which the road camera is known."""
        return self._road.frames

    @property
    def camera_frame(self) -> str:
        """The first of those names, or nothing."""
        return next(iter(self._road.frames), "")

    @property
    def image_frame(self) -> str:
        """The name in its images."""
        return self._road.image_frame

    def add_camera_info(self, message: Any) -> None:
        """Take in the road camera's CameraInfo."""
        self._road.add_info(message)

    def add_transforms(self, message: Any) -> None:
        """Take in a message from /tf_static."""
        self._camera = None
        self._tree.add(message)

    def add_image_frame(self, frame_id: str) -> None:
        """Take in the frame that an image or its detections are stamped with."""
        if (frame := frame_name(frame_id)) != self.image_frame:
            self._road.image_frame, self._camera = frame, None

    def lens(self) -> Lens:
        """Return the road camera's lens, or raise `BadMessageError`."""
        return self._road.lens()

    def mounting(self) -> Rigid:
        """Return `base_from_camera`, or raise `BadMessageError`."""
        if self.settings.camera.height_m:
            return mounting_in_settings(self.settings.camera)
        return mounting_in_tree(self._tree, self.camera_frames)

    def camera(self) -> Camera:
        """Return the lens and the mounting as one, or raise `BadMessageError`."""
        if self._camera is None or self._camera.lens is not self.lens():
            self._camera = Camera(self.lens(), self.mounting())
        return self._camera

    def placed(self, frame_id: str) -> Rigid | None:
        """Return a frame's place, if /tf_static gives it."""
        return self._tree.base_from(frame_id)

    def base_from(self, frame_id: str) -> Rigid:
        """Return a motion sensor's place. One that /tf_static lacks is taken to be at the base."""
        if placed := self._tree.base_from(frame_id or self._tree.base_frame):
            return placed
        self.unplaced_frames.add(frame_name(frame_id))
        return Rigid.identity()

    def antenna_m(self, frame_id: str) -> Floats:
        """Return the GNSS antenna's place."""
        vehicle = self.settings.vehicle
        in_settings = np.array([vehicle.antenna_forward_m, vehicle.antenna_left_m, 0.0])
        # A driver that stamps its fixes with the base frame says nothing about the antenna.
        has_own_frame = frame_name(frame_id) != self._tree.base_frame
        if in_settings.any() and not (has_own_frame and self._tree.base_from(frame_id)):
            return in_settings
        return self.base_from(frame_id).translation
