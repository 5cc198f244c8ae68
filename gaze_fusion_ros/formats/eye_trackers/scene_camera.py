"""The scene camera's intrinsics, and a recording's gaze as pixels and directions of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.eye_trackers.recording import Recording
from gaze_fusion_ros.formats.intrinsics import read_intrinsics
from gaze_fusion_ros.geometry.angles import azimuth_elevation
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.support.arrays import Floats

_SAME_SHAPE = 0.01  # Rounding moves the sides' ratio by less when a video is scaled.
_Model = Literal["plumb_bob", "equidistant"]
_FITTED_MODELS: dict[_Model, int] = {"plumb_bob": 5, "equidistant": 4}
"""With the number of their coefficients."""
_FITTED_SAMPLES, _FEWEST_PLACES = 2000, 20
_WIDEST_GAZE_DEG = 60
_LEAST_SPREAD_DEG = 1.0  # Some twenty pixels, against which their rounding does not count.
_WORST_MISS_RAD = math.radians(0.3)  # Well within any tracker's own error.


@dataclass(frozen=True, slots=True)
class SceneCamera:
    """Intrinsics, of the scene video's size where there is one."""

    intrinsics: Intrinsics
    source: str
    """A sentence that says where it comes from."""


def find_scene_camera(
    recording: Recording, calibration: Path | None = None, fov_deg: float | None = None
) -> SceneCamera:
    """Return the first of: its own intrinsics, the user's, what its angles imply, the nominal."""
    size = recording.scene_size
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
    elif not fov_deg and (implied := _implied_intrinsics(recording)):
        intrinsics, source = implied, "the lens that the file's own pixels and angles imply"
    elif not fov_deg and recording.clips and recording.unit == "degree":
        raise GazeFusionError(
            "The gaze is in degrees, and nothing says where those lie in the scene video. Give "
            "its lens with --scene-calibration FILE or --scene-fov DEG."
        )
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
        return _rays(recording.gaze)
    return unit(intrinsics.rays(gaze_pixels(recording, intrinsics)))


def stated_angles(recording: Recording) -> Floats:
    """Return what `gaze_angles` does with no lens, for a file that gives angles."""
    return _angles(_rays(recording.gaze if recording.angles_deg is None else recording.angles_deg))


def gaze_angles(recording: Recording, intrinsics: Intrinsics) -> Floats:
    """Return the gaze's azimuth to the left and its elevation, in radians, NaN where lost."""
    return _angles(gaze_rays(recording, intrinsics))


def _rays(angles_deg: Floats) -> Floats:
    right, up = np.radians(angles_deg).T
    return unit(np.column_stack([np.sin(right), -np.tan(up), np.cos(right)]))


def _angles(rays: Floats) -> Floats:
    right, down, forward = rays.T
    return azimuth_elevation(np.column_stack([forward, -right, -down]))


def _has_shape(intrinsics: Intrinsics, size: tuple[int, int]) -> bool:
    return math.isclose(
        intrinsics.width / intrinsics.height, size[0] / size[1], rel_tol=_SAME_SHAPE
    )


def _implied_intrinsics(recording: Recording) -> Intrinsics | None:
    """Fit a lens to the gaze that the file gives both ways, if that is spread and agrees."""
    if recording.angles_deg is None:
        return None
    rows = np.flatnonzero(np.abs(recording.angles_deg).max(axis=1) < _WIDEST_GAZE_DEG)
    rows = rows[:: len(rows) // _FITTED_SAMPLES + 1]
    angles_deg, places = recording.angles_deg[rows], recording.gaze[rows]
    if len(np.unique(places, axis=0)) < _FEWEST_PLACES:
        return None
    if angles_deg.std(axis=0).min() < _LEAST_SPREAD_DEG:
        return None
    size = recording.scene_size
    if recording.unit == "share":
        size = size or recording.nominal_intrinsics[0].size
        places = places * size
    rays = _rays(angles_deg)
    miss_rad, model, (fx, fy, cx, cy, k1) = min(_lens_fit(rays, places, m) for m in _FITTED_MODELS)
    width, height = size or (round(2 * cx), round(2 * cy))
    if miss_rad > _WORST_MISS_RAD or min(fx, fy, cx, cy, width - cx, height - cy) <= 1:
        return None
    distortion = np.pad([k1], (0, _FITTED_MODELS[model] - 1))
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return Intrinsics(width, height, matrix, model, distortion)


def _lens_fit(rays: Floats, pixels: Floats, model: _Model) -> tuple[float, _Model, list[float]]:
    """Return the median miss, and the focal lengths, centre and first radial coefficient."""
    from scipy.optimize import least_squares

    plane = rays[:, :2] / rays[:, 2:]
    if model == "equidistant":
        radii = np.hypot(*plane.T)[:, None] + 1e-12
        plane *= np.arctan(radii) / radii
    squares = (plane**2).sum(axis=1, keepdims=True)

    def misses_px(lens: Floats) -> Floats:
        return np.ravel(plane * (1 + lens[4] * squares) * lens[:2] + lens[2:4] - pixels)

    focal_px = pixels.std(axis=0) / plane.std(axis=0)
    start = [*focal_px, *(pixels.mean(axis=0) - focal_px * plane.mean(axis=0)), 0]
    fit = least_squares(misses_px, start, loss="soft_l1", x_scale="jac")
    return float(np.median(np.abs(fit.fun)) / max(fit.x[0], 1)), model, fit.x.tolist()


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
