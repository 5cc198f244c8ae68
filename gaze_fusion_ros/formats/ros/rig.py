"""What is known of the sensors: the cameras' intrinsics, and where each sits on the vehicle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.config import CAMERAS, EXTRINSICS, CameraSettings, Settings, path_of
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.intrinsics import Calibration, read_intrinsics
from gaze_fusion_ros.formats.ros.topics import is_rectified
from gaze_fusion_ros.formats.ros.transforms import TransformTree, frame_name
from gaze_fusion_ros.geometry.angles import yaw_of
from gaze_fusion_ros.geometry.camera import BASE_FROM_OPTICAL, Camera, Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.support.arrays import Floats

# REP 103: a body frame is x forward, y left, z up; an optical one x right, y down, z forward.
_BODY_FROM_OPTICAL = Rigid(BASE_FROM_OPTICAL, np.zeros(3))
# The upward part of a frame's z axis. An optical frame looks between 60 degrees down and 30 up,
# and a body frame is within 30 degrees of level.
_OPTICAL_Z = (-math.sin(math.radians(60)), math.sin(math.radians(30)))
_BODY_Z = math.cos(math.radians(30))
_LOWEST_M = 0.1
_NO_EXTRINSICS = "no camera mounting"


class Rig:
    """The settings, completed by CameraInfo and /tf_static as they arrive."""

    def __init__(self, settings: Settings, *, rectified: bool) -> None:
        self.unplaced_frames: set[str] = set()
        """Sensor frames that /tf_static lacks, and that were taken to be the base frame."""
        self.settings = settings
        self.gaze_map = settings.gaze.parsed_map
        self.scene = Optics("scene camera", settings.gaze.scene_calibration_file, rectified=False)
        self.tree = TransformTree(settings.vehicle.base_frame)
        self._road = MountedCamera("camera", settings.camera, self.tree, rectified=rectified)
        self.cameras = {"camera": self._road} | {
            role: MountedCamera(
                role, getattr(settings, role), self.tree, rectified=is_rectified(topic)
            )
            for role in CAMERAS[1:]
            if (topic := getattr(settings.topics, role)) not in ("", "none")
        }
        """By role: the main camera, and the further ones that the settings name."""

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

    def add_transforms(self, message: Any) -> None:
        """Take in a message from /tf_static. Unusable transforms raise, once the others are in."""
        for camera in self.cameras.values():
            camera.forget_place()
        self._add(message, static=True)

    def add_moving_transforms(self, message: Any) -> None:
        """Take in a message from /tf, in the same way."""
        self._add(message, static=False)

    def _add(self, message: Any, *, static: bool) -> None:
        if unusable := self.tree.add(message, static=static):
            raise BadMessageError(
                "unusable transform", f"no finite, unit transform for {', '.join(unusable)}"
            )

    def add_image_frame(self, frame_id: str) -> None:
        """Take in the frame that an image or its detections are stamped with."""
        self._road.add_image_frame(frame_id)

    def intrinsics(self) -> Intrinsics:
        """Return the road camera's intrinsics, or raise `BadMessageError`."""
        return self._road.intrinsics()

    def extrinsics(self) -> Rigid:
        """Return `base_from_camera`, or raise `BadMessageError`."""
        return self._road.extrinsics()

    def camera(self) -> Camera:
        """Return the intrinsics and the extrinsics as one, or raise `BadMessageError`."""
        return self._road.camera()

    def placed(self, frame_id: str) -> Rigid | None:
        """Return a frame's place, if /tf_static gives it."""
        return self.tree.base_from(frame_id)

    def base_from(self, frame_id: str) -> Rigid:
        """Return a motion sensor's place. One that /tf_static lacks is taken to be at the base."""
        if placed := self.tree.base_from(frame_id or self.tree.base_frame):
            return placed
        self.unplaced_frames.add(frame_name(frame_id))
        return Rigid.identity()

    def antenna_m(self, frame_id: str) -> Floats:
        """Return the GNSS antenna's place."""
        vehicle = self.settings.vehicle
        in_settings = np.array([vehicle.antenna_forward_m, vehicle.antenna_left_m, 0.0])
        # A driver that stamps its fixes with the base frame says nothing about the antenna.
        has_own_frame = frame_name(frame_id) != self.tree.base_frame
        if in_settings.any() and not (has_own_frame and self.tree.base_from(frame_id)):
            return in_settings
        return self.base_from(frame_id).translation


class Optics:
    """One camera's intrinsics, from a file or its CameraInfo, and the names of its frame."""

    def __init__(self, name: str, file: str, *, rectified: bool) -> None:
        self.image_frame = ""
        self._name, self._file, self._rectified = name, file, rectified
        self._info_frame = ""
        self._calibration: Calibration | None = None
        self._mismatch: BadMessageError | None = None
        self._intrinsics = read_intrinsics(path_of(file), rectified=rectified) if file else None

    @property
    def frames(self) -> list[str]:
        """The names under which the camera is known: in its CameraInfo and its images."""
        return [frame for frame in (self._info_frame, self.image_frame) if frame]

    def set_topic(self, topic: str) -> None:
        """Take in the name of the images' topic, which says whether they are rectified."""
        if (rectified := is_rectified(topic)) != self._rectified:
            if self._calibration:
                self._intrinsics = self._calibration.intrinsics(rectified=rectified)
            elif self._file:
                self._intrinsics = read_intrinsics(path_of(self._file), rectified=rectified)
            self._rectified = rectified

    def add_info(self, message: Any) -> None:
        """Take in a CameraInfo. A bad one raises and is left out. A mismatched one raises too."""
        frame, calibration = frame_name(message.header.frame_id), Calibration.of(message)
        if (frame, calibration) != (self._info_frame, self._calibration):
            self._intrinsics = calibration.intrinsics(rectified=self._rectified)
            self._mismatch = calibration.mismatch(rectified=self._rectified)
            self._info_frame, self._calibration = frame, calibration
        if self._mismatch:
            raise BadMessageError(self._mismatch.cause, f"{self._name}: {self._mismatch.detail}")

    def intrinsics(self) -> Intrinsics:
        """Return the intrinsics, or raise `BadMessageError`."""
        if self._intrinsics is None:
            raise BadMessageError(f"no {self._name} model", f"the {self._name} has no CameraInfo")
        return self._intrinsics


class MountedCamera(Optics):
    """A camera on the vehicle. Its section of the settings overrules the tree."""

    def __init__(
        self, role: str, settings: CameraSettings, tree: TransformTree, *, rectified: bool
    ) -> None:
        super().__init__(role, settings.calibration_file, rectified=rectified)
        self._settings, self._tree = settings, tree
        self._camera: Camera | None = None

    def forget_place(self) -> None:
        """Look it up again when it is next needed."""
        self._camera = None

    def add_image_frame(self, frame_id: str) -> None:
        """Take in the frame that an image or its detections are stamped with."""
        if (frame := frame_name(frame_id)) != self.image_frame:
            self.image_frame, self._camera = frame, None

    def extrinsics(self) -> Rigid:
        """Return `base_from_camera`, or raise `BadMessageError`."""
        settings = self._settings
        try:
            in_tree = extrinsics_in_tree(self._tree, self.frames)
        except BadMessageError as error:
            if not settings.height_m:
                raise BadMessageError(f"no {self._name} mounting", error.detail) from None
            return extrinsics_in_settings(settings)
        if not (given := settings.given_extrinsics):
            return in_tree
        return extrinsics_in_settings(settings.model_copy(update=settings_of(in_tree) | given))

    def camera(self) -> Camera:
        """Return the intrinsics and the extrinsics as one, or raise `BadMessageError`."""
        if self._camera is None or self._camera.lens is not self.intrinsics():
            self._camera = Camera(self.intrinsics(), self.extrinsics())
        return self._camera


def extrinsics_in_settings(camera: CameraSettings) -> Rigid:
    """Return `base_from_camera` for the optical frame."""
    angles = np.radians([camera.roll_deg, camera.pitch_deg, camera.yaw_deg])
    roll, pitch, yaw = (cv2.Rodrigues(turn)[0] for turn in np.diag(angles))
    place = np.array([camera.forward_m, camera.left_m, camera.height_m])
    return Rigid(np.asarray(yaw @ pitch @ roll, dtype=float), place) @ _BODY_FROM_OPTICAL


def extrinsics_in_tree(tree: TransformTree, frames: Sequence[str]) -> Rigid:
    """Return `base_from_camera` by the first of the camera's names that the tree can place.

    Many drivers stamp images with the camera's body frame. Its z axis points at the sky, or at
    the ground, as no road camera does, so it is recognised and turned into the optical frame.
    """
    for frame in frames:
        if base_from_frame := tree.base_from(frame):
            break
    else:
        known = f"has {', '.join(tree.static_frames)}" if tree.static_frames else "is missing"
        raise BadMessageError(
            _NO_EXTRINSICS,
            f"nothing joins {tree.base_frame} to the camera's frame "
            f"{frames[0] if frames else ''!r} (/tf_static {known})",
        )
    height_m, z_upward = base_from_frame.translation[2], base_from_frame.rotation[2, 2]
    if height_m < _LOWEST_M:
        raise BadMessageError(
            _NO_EXTRINSICS,
            f"/tf_static puts {frame} {height_m:.2f} m above {tree.base_frame}, which must be on "
            "the ground",
        )
    # An optical frame that looks at the ground has its x axis across the vehicle.
    is_upside_down = z_upward < -_BODY_Z and base_from_frame.rotation[0, 0] > _BODY_Z
    if z_upward > _BODY_Z or is_upside_down:
        return base_from_frame @ _BODY_FROM_OPTICAL
    if not _OPTICAL_Z[0] < z_upward < _OPTICAL_Z[1]:
        raise BadMessageError(
            _NO_EXTRINSICS,
            f"{frame} is neither an optical frame (z along the view) nor a body frame (z up)",
        )
    return base_from_frame


def settings_of(base_from_camera: Rigid) -> dict[str, float]:
    """Return the six values from which `extrinsics_in_settings` gives these extrinsics again."""
    body = base_from_camera.rotation @ _BODY_FROM_OPTICAL.rotation.T
    angles = math.atan2(body[2, 1], body[2, 2]), -math.asin(body[2, 0]), yaw_of(body)
    values = *base_from_camera.translation.tolist(), *map(math.degrees, angles)
    return dict(zip(EXTRINSICS, values, strict=True))
