"""Gaze, pupils and eye images: from messages to samples, and back.

Each function that reads raises `BadMessageError` for a message that it cannot use.
"""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.frozen import Repeats, is_same_picture
from gaze_fusion_ros.formats.images import decode_image
from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.transform_wait import TransformWait
from gaze_fusion_ros.formats.ros.transforms import frame_name, vector_of
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid, unit
from gaze_fusion_ros.samples import GazePoint, GazeRay, HeadGaze, Input, Pupil, PupilSample
from gaze_fusion_ros.support.arrays import Floats

_FARTHEST_PX = 1e5  # Beyond 89 degrees off the axis of any usual lens.
_NORMALISED = 3.0  # Nobody looks at the image's very corner.
_LONGEST, _CABIN_M, _VAGUEST_DEG = 1e9, 30.0, 90.0
UNKNOWN_GAZE_FRAME = "gaze in an unknown frame"

# A frozen picture would pass for a steady look, once it has lasted about this long.
_FROZEN_S = 0.1


class GazeReader:
    """Reads PointStamped and GazeSample. A look in a frame that moves waits for its transform."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.wait = TransformWait(rig.tree, _ray_of, UNKNOWN_GAZE_FRAME)

    def read(self, message: Any, stamp_ns: int) -> list[Input]:
        """Return the samples that are ready."""
        frame = frame_name(message.header.frame_id)
        if hasattr(message, "point"):
            return [_from_pixel(_pixel(message.point), frame, stamp_ns, self._rig)]
        if frame not in self._rig.scene.frames:
            return self.wait.add(message, stamp_ns)
        if not message.is_valid:
            return [HeadGaze(stamp_ns, None)]
        return [HeadGaze(stamp_ns, _direction_of(message), message.sigma_deg)]


def mapped(point: GazePoint, gaze_map: tuple[float, ...]) -> GazePoint:
    """Take a point in the scene camera to the road camera, by `gaze.fixed_map`."""
    (left, top, scale), px = gaze_map, point.pixel
    return GazePoint(point.stamp_ns, px and ((px[0] - left) * scale, (px[1] - top) * scale))


def ray_message(parts: Parts, ray: GazeRay, camera: Camera, base_frame: str) -> Any:
    """Return the `GazeSample` from which `GazeReader` gives this ray again."""
    origin_m = camera.base_from_camera.translation if ray.origin_m is None else ray.origin_m
    return parts["gaze_fusion_msgs/GazeSample"](
        header=parts.header(ray.stamp_ns, base_frame),
        is_valid=ray.direction is not None,
        origin=parts.point(*origin_m),
        direction=parts.vector(*(() if ray.direction is None else ray.direction)),
        sigma_deg=float(ray.sigma_deg),
    )


def pupil_of(message: Any, stamp_ns: int) -> PupilSample:
    """Convert a Pupil."""
    (x, y), (length, width) = message.center_px.tolist(), message.axes_px.tolist()
    is_sane = math.hypot(x, y, length, width, message.angle_deg) <= _FARTHEST_PX
    if message.eye > 1 or not (is_sane and 0 <= message.confidence <= 1):
        raise BadMessageError(
            "unusable pupil",
            f"eye {message.eye} at ({x}, {y}), of {length} by {width} px at {message.angle_deg} "
            f"degrees, with confidence {message.confidence}",
        )
    pupil = Pupil((x, y), (length, width), message.angle_deg, message.confidence)
    size = tuple(message.image_size_px.tolist())
    return PupilSample(stamp_ns, message.eye, size, pupil if message.is_found else None)


def pupil_message(parts: Parts, sample: PupilSample, frame: str) -> Any:
    """Return the `Pupil` from which `pupil_of` gives this sample again."""
    pupil = sample.pupil or Pupil((0, 0), (0, 0), 0, 0)
    return parts["gaze_fusion_msgs/Pupil"](
        header=parts.header(sample.stamp_ns, frame),
        eye=sample.eye,
        image_size_px=np.array(sample.image_size, np.uint32),
        is_found=sample.pupil is not None,
        center_px=np.array(pupil.center_px, float),
        axes_px=np.array(pupil.axes_px, float),
        angle_deg=float(pupil.angle_deg),
        confidence=float(pupil.confidence),
    )


class EyeCamera:
    """The first (0) or the second (1)."""

    def __init__(self, eye: int) -> None:
        # Imported here, as its compiled code takes a while to load and most drives need none.
        from gaze_fusion_ros.eye.pupil.tracker import PupilTracker

        self._eye, self._tracker = eye, PupilTracker()
        self._repeats = Repeats(is_same_picture)

    def read(self, message: Any, stamp_ns: int) -> PupilSample:
        """Track the pupil into this image, or raise `BadMessageError`."""
        grey = np.asarray(
            cv2.cvtColor(decode_image(message, None, 1), cv2.COLOR_BGR2GRAY), np.uint8
        )
        if self._repeats.take(stamp_ns, grey) > _FROZEN_S:
            raise BadMessageError("frozen eye image", "the camera repeats one picture")
        height, width = grey.shape
        return PupilSample(
            stamp_ns, self._eye, (width, height), self._tracker.update(stamp_ns, grey)
        )


def _pixel(point: Any) -> tuple[float, float] | None:
    x, y = point.x, point.y
    distance = math.hypot(x, y)
    if 0 < distance < _NORMALISED:
        raise BadMessageError(
            "gaze not in pixels", f"({x:.3g}, {y:.3g}) looks like shares of the image's size"
        )
    return (x, y) if 0 < distance <= _FARTHEST_PX else None  # Some write zeros for NaN.


def _from_pixel(
    pixel: tuple[float, float] | None, frame: str, stamp_ns: int, rig: Rig
) -> GazePoint | HeadGaze:
    if rig.gaze_map:
        return mapped(GazePoint(stamp_ns, pixel), rig.gaze_map)
    if not frame or frame in rig.camera_frames:
        if frame in rig.scene.frames or (rig.scene.frames and not frame):
            raise BadMessageError(
                "gaze in either camera",
                f"its frame {frame!r} could be the road or the scene camera; give each a frame_id "
                "of its own, or for road pixels set topics.scene to none",
            )
        return GazePoint(stamp_ns, pixel)
    if frame in rig.scene.frames:
        intrinsics = rig.scene.intrinsics()
        return HeadGaze(
            stamp_ns, None if pixel is None else unit(intrinsics.rays(np.array([pixel]))[0])
        )
    raise BadMessageError(
        "gaze in another camera",
        f"its frame is {frame!r}, and the road camera's is {rig.camera_frame!r}",
    )


def _ray_of(message: Any, stamp_ns: int, base_from_frame: Rigid) -> list[Input]:
    if not message.is_valid:
        return [GazeRay(stamp_ns, None)]
    direction = base_from_frame.rotation @ _direction_of(message)
    origin = vector_of(message.origin, _LONGEST)
    origin_m = None if origin is None else base_from_frame.apply(origin)
    if origin_m is None or math.hypot(*origin_m) > _CABIN_M:
        raise BadMessageError("unusable gaze", "its origin is not in the vehicle")
    return [GazeRay(stamp_ns, direction, message.sigma_deg, origin_m=origin_m)]


def _direction_of(message: Any) -> Floats:
    direction = vector_of(message.direction, _LONGEST)
    has_length = direction is not None and abs(direction).max() > 1 / _LONGEST
    if direction is None or not has_length or not 0 <= message.sigma_deg <= _VAGUEST_DEG:
        raise BadMessageError("unusable gaze", "its direction or its sigma_deg is zero or absurd")
    return unit(direction)
