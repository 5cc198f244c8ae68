"""The scene camera's lens, and a recording's gaze as pixels and directions of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_fusion_ros.adapters.lens import read_lens
from gaze_fusion_ros.adapters.trackers.recording import Recording
from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.geometry.angles import azimuth_elevation
from gaze_fusion_ros.geometry.camera import Lens
from gaze_fusion_ros.geometry.rotations import unit

_SAME_SHAPE = 0.01  # Rounding moves the sides' ratio by less when a video is scaled.


@dataclass(frozen=True, slots=True)
class SceneCamera:
    """A lens, of the scene video's size where there is one."""

    lens: Lens
    source: str
    """A sentence that says where it comes from."""


def find_scene_camera(
    recording: Recording, calibration: Path | None = None, fov_deg: float | None = None
) -> SceneCamera:
    """Return the recording's own lens, or else the user's, or else the device's nominal one."""
    size = recording.clips[0].video.size if recording.clips else None
    own = [lens for lens in recording.lenses if not size or _has_shape(lens, size)]
    if own:
        lens = next((lens for lens in own if (lens.width, lens.height) == size), own[-1])
        source = "the recording's own calibration"
        if calibration or fov_deg:
            source += ", which overrules the options"
    elif calibration:
        lens, source = read_lens(calibration, rectified=False), str(calibration)
    else:
        lens, source = _nominal_lens(recording, size, fov_deg)
    if size and size != (lens.width, lens.height):
        # Nothing says whether gaze in pixels was scaled along with the video.
        if recording.unit == "pixel" or not _has_shape(lens, size):
            raise GazeFusionError(
                f"The scene video is {size[0]}x{size[1]}, and its calibration is for "
                f"{lens.width}x{lens.height}. Use the video and the calibration of one size."
            )
        lens = lens.resized(*size)
    return SceneCamera(lens, f"Scene camera, {lens.width}x{lens.height}: {source}.")


def gaze_pixels(recording: Recording, lens: Lens) -> Floats:
    """Return the gaze in pixels from the top left, NaN where lost."""
    if recording.unit == "degree":
        return lens.pixels(gaze_rays(recording, lens))
    return recording.gaze * ([lens.width, lens.height] if recording.unit == "share" else [1, 1])


def gaze_rays(recording: Recording, lens: Lens) -> Floats:
    """Return the gaze as unit vectors in the optical axes, NaN where lost."""
    if recording.unit == "degree":
        right, up = np.radians(recording.gaze).T
        rays = np.column_stack([np.sin(right), -np.tan(up), np.cos(right)])
    else:
        rays = lens.rays(gaze_pixels(recording, lens))
    return unit(rays)


def gaze_angles(recording: Recording, lens: Lens) -> Floats:
    """Return the gaze's azimuth to the left and its elevation, in radians, NaN where lost."""
    right, down, forward = gaze_rays(recording, lens).T
    return azimuth_elevation(np.column_stack([forward, -right, -down]))


def _has_shape(lens: Lens, size: tuple[int, int]) -> bool:
    return math.isclose(lens.width / lens.height, size[0] / size[1], rel_tol=_SAME_SHAPE)


def _nominal_lens(
    recording: Recording, size: tuple[int, int] | None, fov_deg: float | None
) -> tuple[Lens, str]:
    choices = recording.nominal_lenses
    device = next((each for each in choices if each.size == size), choices[0])
    width, height = size or device.size
    half_fov = math.radians(fov_deg or device.fov_deg) / 2
    focal_px = width / 2 / (half_fov if device.is_fisheye else math.tan(half_fov))
    matrix = np.array([[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]])
    if device.is_fisheye:
        lens = Lens(width, height, matrix, "equidistant", np.zeros(4))
    else:
        lens = Lens(width, height, matrix, "plumb_bob", np.zeros(5))
    if fov_deg:
        return lens, f"the given {fov_deg:g} degrees across"
    return lens, (
        f"the nominal {device.fov_deg:g} degrees across of {device.name}. "
        "--scene-calibration or --scene-fov gives the true lens"
    )
