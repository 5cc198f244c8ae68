"""A video as the road camera: its stamped images, and a camera model where none is given."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.config import CameraSettings, path_of
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.intrinsics import read_intrinsics
from gaze_fusion_ros.formats.ros.rig import extrinsics_in_settings
from gaze_fusion_ros.formats.video.reader import Video
from gaze_fusion_ros.geometry.camera import Camera, Intrinsics

CAMERA_FRAME = "camera_optical"
UNDATED_START_NS = 10**18
"""Any time far from zero, which means "no stamp"."""
HEAD_WORN = (
    "The road camera is on the driver's head, so it gives the glances at road users, and little "
    "else that can be relied on. There are no times to collision and no warnings while the head "
    "turns or faces aside. Positions, speeds, turns, regions and eyes off the road are relative to "
    "the head, and ranges are rough. A camera on the vehicle, with --gaze, gives all of these."
)

_ASSUMED_FOV_DEG = 90.0
_WIDEST_PINHOLE_DEG = 120.0  # Hardly any wider lens keeps straight lines straight.
# Behind the windscreen of a car. Dash cameras are aimed by eye.
_ASSUMED_EXTRINSICS = CameraSettings(height_m=1.3, forward_m=1.9)
_ASSUMED_HEAD = CameraSettings(height_m=1.2, forward_m=1.3)
_ASSUMED_HORIZON_SIGMA_RAD = 0.15
_SAME_SHAPE = 0.01


def video_camera(video: Video, settings: CameraSettings) -> tuple[Camera, list[str]]:
    """Return the camera of the video as it is shown, and a sentence for each assumption."""
    intrinsics, assumptions = _intrinsics(video, settings)
    given = settings.given_extrinsics
    place = _ASSUMED_EXTRINSICS.model_copy(update=given)
    guesses = {
        "height_m": f"{place.height_m:g} m above the road",
        "forward_m": f"{place.forward_m:g} m ahead of the rear axle",
        "pitch_deg": "level until the video shows its angles",
    }
    if missing := [name for name in guesses if name not in given]:
        assumptions.append(
            f"The camera is taken to be {', and '.join(guesses[name] for name in missing)}. "
            f"The true mounting goes in {', '.join(f'camera.{name}' for name in missing)}."
        )
    # These two make a row of the image a range.
    is_known = given.keys() >= {"height_m", "pitch_deg"}
    sigma_rad = 0.0 if is_known else _ASSUMED_HORIZON_SIGMA_RAD
    return Camera(intrinsics, extrinsics_in_settings(place), sigma_rad), assumptions


def head_camera(lens: Intrinsics, settings: CameraSettings) -> Camera:
    """Return the glasses' scene camera as the road camera. Its angles are never known."""
    place = _ASSUMED_HEAD.model_copy(update=settings.given_extrinsics)
    return Camera(
        lens, extrinsics_in_settings(place), _ASSUMED_HORIZON_SIGMA_RAD, is_head_worn=True
    )


def _intrinsics(video: Video, settings: CameraSettings) -> tuple[Intrinsics, list[str]]:
    if settings.calibration_file and settings.fov_deg:
        raise GazeFusionError(
            "--fov (camera.fov_deg) and camera.calibration_file both give the lens. Leave one out."
        )
    if settings.calibration_file:
        return _calibrated(video, settings.calibration_file)
    width, height = video.shown_size
    if settings.fov_deg:
        return _of_fov(width, height, settings.fov_deg), []
    # A camera that is held upright has the same lens.
    half_width = math.tan(math.radians(_ASSUMED_FOV_DEG) / 2) * width / max(width, height)
    fov_deg = 2 * math.degrees(math.atan(half_width))
    assumed = (
        f"The lens is taken to cover {fov_deg:.0f} degrees across. Ranges and speeds depend on "
        "that, times to contact hardly. --fov DEG or camera.calibration_file gives the true lens."
    )
    return _of_fov(width, height, fov_deg), [assumed]


def _of_fov(width: int, height: int, fov_deg: float) -> Intrinsics:
    half_rad, is_fisheye = math.radians(fov_deg) / 2, fov_deg > _WIDEST_PINHOLE_DEG
    focal_px = width / 2 / (half_rad if is_fisheye else math.tan(half_rad))
    matrix = np.array([[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]])
    if is_fisheye:
        return Intrinsics(width, height, matrix, "equidistant", np.zeros(4))
    return Intrinsics(width, height, matrix, "plumb_bob", np.zeros(5))


def _calibrated(video: Video, file: str) -> tuple[Intrinsics, list[str]]:
    """Take a calibration of the pixels as they are stored or shown, or of the same shape."""
    given = read_intrinsics(path_of(file), rectified=False)
    sizes, size = (video.size, video.shown_size), (given.width, given.height)
    if size in sizes:
        return given.resized(*video.shown_size), []
    mismatch = (
        f"is {video.size[0]}x{video.size[1]}, and camera.calibration_file is for "
        f"{size[0]}x{size[1]}"
    )
    if not any(math.isclose(w / h, size[0] / size[1], rel_tol=_SAME_SHAPE) for w, h in sizes):
        raise GazeFusionError(
            f"{video.path} {mismatch}. Give a calibration of this video's size, or --fov DEG."
        )
    scaled = f"The video {mismatch}. It is taken to show the same view at another size."
    return given.resized(*video.shown_size), [scaled]
