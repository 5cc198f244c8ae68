"""The scene camera's intrinsics, and a recording's gaze as pixels and directions of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.intrinsics import read_intrinsics
from gaze_fusion_ros.geometry.angles import azimuth_elevation
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.support.arrays import Floats

_SAME_SHAPE = 0.01  # Rounding moves the sides' ratio by less when a video is scaled.


@dataclass(frozen=True, slots=True)
class SceneCamera:
    """Intrinsics, of the scene video's size where there is one."""

    intrinsics: Intrinsics
    source: str
    """A sentence that says where it comes from."""


def find_scene_camera(
    recording: Recording, calibration: Path | None = None, fov_deg: float | None = None
) -> SceneCamera:
    """Return the recording's own intrinsics, or else the user's, or else the device's nominal."""
    size = recording.clips[0].video.size if recording.clips else None
    own = [
        intrinsics
        for intrinsics in recording.intrinsics
        if not size or _has_shape(intrinsics, size)
    ]
    if own:
        intrinsics = next(
            (intrinsics for intrinsics in own if (intrinsics.width, intrinsics.height) == size),
            own[-1],
        )
        source = "the recording's own calibration"
        if calibration or fov_deg:
            source += ", which overrules the options"
    elif calibration:
        intrinsics, source = read_intrinsics(calibration, rectified=False), str(calibration)
    else:
        intrinsics, source = _nominal_intrinsics(recording, size, fov_deg)
    if size and size != (intrinsics.width, intrinsics.height):
        # Nothing says whether gaze in pixels was scaled along with the video.
        if recording.unit == "pixel" or not _has_shape(intrinsics, size):
            raise GazeFusionError(
                f"The scene video is {size[0]}x{size[1]}, and its calibration is for "
                f"{intrinsics.width}x{intrinsics.height}. "
                "Use the video and the calibration of one size."
            )
        intrinsics = intrinsics.resized(*size)
    return SceneCamera(
        intrinsics, f"Scene camera, {intrinsics.width}x{intrinsics.height}: {source}."
    )


def gaze_pixels(recording: Recording, intrinsics: Intrinsics) -> Floats:
    """Return the gaze in pixels from the top left, NaN where lost."""
    if recording.unit == "degree":
        return intrinsics.pixels(gaze_rays(recording, intrinsics))
    return recording.gaze * (
        [intrinsics.width, intrinsics.height] if recording.unit == "share" else [1, 1]
    )


def gaze_rays(recording: Recording, intrinsics: Intrinsics) -> Floats:
    """Return the gaze as unit vectors in the optical axes, NaN where lost."""
    if recording.unit == "degree":
        right, up = np.radians(recording.gaze).T
        rays = np.column_stack([np.sin(right), -np.tan(up), np.cos(right)])
    else:
        rays = intrinsics.rays(gaze_pixels(recording, intrinsics))
    return unit(rays)


def gaze_angles(recording: Recording, intrinsics: Intrinsics) -> Floats:
    """Return the gaze's azimuth to the left and its elevation, in radians, NaN where lost."""
    right, down, forward = gaze_rays(recording, intrinsics).T
    return azimuth_elevation(np.column_stack([forward, -right, -down]))


def _has_shape(intrinsics: Intrinsics, size: tuple[int, int]) -> bool:
    return math.isclose(
        intrinsics.width / intrinsics.height, size[0] / size[1], rel_tol=_SAME_SHAPE
    )


def _nominal_intrinsics(
    recording: Recording, size: tuple[int, int] | None, fov_deg: float | None
) -> tuple[Intrinsics, str]:
    choices = recording.nominal_intrinsics
    device = next((each for each in choices if each.size == size), choices[0])
    width, height = size or device.size
    half_fov = math.radians(fov_deg or device.fov_deg) / 2
    focal_px = width / 2 / (half_fov if device.is_fisheye else math.tan(half_fov))
    matrix = np.array([[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]])
    if device.is_fisheye:
        intrinsics = Intrinsics(width, height, matrix, "equidistant", np.zeros(4))
    else:
        intrinsics = Intrinsics(width, height, matrix, "plumb_bob", np.zeros(5))
    if fov_deg:
        return intrinsics, f"the given {fov_deg:g} degrees across"
    return intrinsics, (
        f"the nominal {device.fov_deg:g} degrees across of {device.name}. "
        "--scene-calibration or --scene-fov gives the true lens"
    )
