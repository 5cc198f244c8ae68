"""From pixels to directions and back, in the optical frame: x right, y down, z forward.

The lens models are OpenCV's, which ROS calibrations follow. Their polynomials hold only as far
out as they keep growing: beyond that they fold back, and would put a point that lies far outside
the view inside the image. So the radial part is tabulated up to the fold, and inverted by look-up.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.polynomial.polynomial import polyval

from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.support.arrays import Floats

# Angles from the optical axis, close enough together to interpolate within 0.01 px.
_TABLE_ANGLES = np.radians(np.linspace(0, 89, 4096))
# Tangential distortion is a few pixels at most, and each pass removes nine tenths of it or more.
_TANGENTIAL_PASSES = 4
# 63 degrees from the axis. Further out a thin prism's shift is held, or it would fold the view too.
_PRISM_REACH = 2.0

BASE_FROM_OPTICAL: Floats = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
"""The rotation of a level camera that looks straight ahead (REP 103)."""


@dataclass(frozen=True, eq=False)
class Intrinsics:
    """A camera's intrinsic model, with the names and order of `sensor_msgs/CameraInfo`."""

    width: int
    height: int
    matrix: Floats
    model: Literal["plumb_bob", "rational_polynomial", "equidistant"]
    distortion: Floats

    def rays(self, pixels: Floats) -> Floats:
        """Return the direction (x, y, 1) of each row of pixels.

        A pixel beyond the reach of the lens model gets the outermost direction on its side.
        """
        plane = (pixels - self.centre_px) / self.focal_px
        rays = np.empty((len(pixels), 3))
        rays[:, :2] = self.undistorted(plane)
        rays[:, 2] = 1
        return rays

    def pixels(self, points: Floats) -> Floats:
        """Return the pixel of each row of points, or NaN for one that the lens cannot see."""
        depths = points[:, 2:]
        plane: Floats = points[:, :2] / np.where(depths > 0, depths, np.nan)
        return self.distorted(plane) * self.focal_px + self.centre_px

    def distorted(self, plane: Floats) -> Floats:
        """Return where the lens puts points of the plane z = 1, or NaN beyond its reach."""
        return self._distortion.apply(plane) if self._distortion else plane

    def undistorted(self, plane: Floats) -> Floats:
        """Return the points of that plane that the lens puts here."""
        return self._distortion.remove(plane) if self._distortion else plane

    def resized(self, width: int, height: int) -> Intrinsics:
        """Return the intrinsics of the same image at another size."""
        scale = np.array([width / self.width, height / self.height])
        matrix = self.matrix.astype(float)
        matrix[:2] *= scale[:, None]
        matrix[:2, 2] += (scale - 1) / 2  # Pixels are counted from the middle of the first.
        return replace(self, width=width, height=height, matrix=matrix)

    @cached_property
    def focal_px(self) -> Floats:
        """The focal length along x and y."""
        return self.matrix.diagonal()[:2].astype(float)

    @cached_property
    def centre_px(self) -> Floats:
        """The principal point."""
        return self.matrix[:2, 2].astype(float)

    @cached_property
    def _distortion(self) -> _Distortion | None:
        return _tabulate(self.model, tuple(self.distortion.tolist()))


@dataclass(frozen=True, slots=True, eq=False)
class Camera:
    """A camera's intrinsics (`lens`) and its extrinsics, which place it on the vehicle."""

    lens: Intrinsics
    base_from_camera: Rigid
    horizon_sigma_rad: float = 0.0
    """How uncertain its pitch is. Zero for one that has been measured."""
    bonnet_row_px: float = math.inf
    """The image row from which the bonnet, the dashboard or a black border hides the road."""
    is_head_worn: bool = False
    """It is on the driver's glasses, so its angles hold only while they face ahead."""

    @property
    def quarter_turns(self) -> int:
        """How often its images must be turned anticlockwise to stand most nearly upright."""
        up_x, up_y, _ = self.base_from_camera.rotation[2].tolist()
        return round(math.atan2(up_x, -up_y) / (math.pi / 2)) % 4

    def directions(self, pixels: Floats) -> Floats:
        """Return the direction of each row of pixels, in the axes of `base_link`."""
        return self.lens.rays(pixels) @ self.base_from_camera.rotation.T

    def pixels(self, directions: Floats) -> Floats:
        """Return the pixel of each direction in the axes of `base_link`, or NaN."""
        return self.lens.pixels(directions @ self.base_from_camera.rotation)


def shrink_within(spare: float) -> int:
    """Return the largest factor that a JPEG decoder can shrink by, up to this one."""
    return max(factor for factor in (1, 2, 4, 8) if factor <= max(spare, 1))


@dataclass(frozen=True, slots=True, eq=False)
class _Distortion:
    """Moves points on the plane z = 1 as the lens does."""

    angles: Floats
    radii: Floats
    """Where the lens puts a ray at each of `angles` from its axis."""
    decentring: Floats
    """OpenCV's p2 and p1."""
    prism: Floats | None
    """Its s1 to s4, as 2 x 2: a row for each of r^2 and r^4."""

    def apply(self, ideal: Floats) -> Floats:
        radius = np.hypot(ideal[:, :1], ideal[:, 1:])
        distorted = np.interp(np.arctan(radius), self.angles, self.radii, right=np.nan)
        radial: Floats = ideal * distorted / np.maximum(radius, 1e-12)
        return radial + self._tangential(ideal)

    def remove(self, distorted: Floats) -> Floats:
        ideal = self._remove_radial(distorted)
        is_radial = self.prism is None and not any(self.decentring.tolist())
        for _ in range(0 if is_radial else _TANGENTIAL_PASSES):
            ideal = self._remove_radial(distorted - self._tangential(ideal))
        return ideal

    def _remove_radial(self, distorted: Floats) -> Floats:
        radius = np.hypot(distorted[:, :1], distorted[:, 1:])
        angle = np.interp(radius, self.radii, self.angles)
        ideal: Floats = distorted / np.maximum(radius, 1e-12) * np.tan(angle)
        return ideal

    def _tangential(self, ideal: Floats) -> Floats:
        """Brown's decentring distortion, and that of a thin prism."""
        p, squares = self.decentring, (ideal**2).sum(1, keepdims=True)
        shift: Floats = 2 * ideal * (ideal @ p)[:, None] + p * squares
        if self.prism is not None:
            held = np.minimum(squares, _PRISM_REACH**2)
            shift += held * (self.prism[0] + held * self.prism[1])
        return shift


@lru_cache(maxsize=8)
def _tabulate(model: str, coefficients: tuple[float, ...]) -> _Distortion | None:
    """Return the lens's distortion up to its first fold or pole, or None for a pinhole."""
    padded = (*coefficients, *[0.0] * 12)
    if model == "equidistant":
        p1 = p2 = 0.0
        radii = _TABLE_ANGLES * polyval(_TABLE_ANGLES**2, (1, *padded[:4]))
    elif any(coefficients):
        k1, k2, p1, p2, k3, k4, k5, k6 = padded[:8]
        r = np.tan(_TABLE_ANGLES)
        radii = r * polyval(r**2, (1, k1, k2, k3)) / polyval(r**2, (1, k4, k5, k6))
    else:
        return None
    valid = 1 + np.logical_and.accumulate(np.diff(radii) > 0).sum()
    prism = np.reshape(padded[8:12], (2, 2)).T if any(padded[8:12]) else None
    return _Distortion(_TABLE_ANGLES[:valid], radii[:valid], np.array([p2, p1]), prism)
