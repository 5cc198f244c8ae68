"""Lights faces, projects them through a pinhole camera, and adds a sensor's noise."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import Rigid, unit
from gaze_fusion_ros.simulation.pictures.mesh import UP, Mesh, paint
from gaze_fusion_ros.support.arrays import Floats, Image, Ints

_BLUE_SKY, _GREY_SKY = np.array([222.0, 158, 96]), np.array([196.0, 188, 182])
_HORIZON, _CLOUD = np.array([236.0, 224, 212]), 248.0
_GRASS = (74, 122, 96)
_SKY_COLUMNS = 120

_NEAREST_M = 0.2
_FRACTION_BITS = 4
_SMALLEST_RADIUS_PX = 1.2

_OFFSETS = 4096


def mottle(rng: Generator, size_px: int, noise_scale: float) -> Floats:
    """Return a square of noise that tiles, with a variance of 1. Rougher noise is finer."""
    frequency = np.hypot(np.fft.fftfreq(size_px)[:, None], np.fft.rfftfreq(size_px))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((size_px, size_px))) / frequency ** (
        2 - noise_scale
    )
    noise = np.fft.irfft2(spectrum)
    return np.asarray(noise / noise.std(), np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Light:
    """One moment's weather."""

    to_sun: Floats
    sunshine: float
    """From 0 under a closed sky to 1."""
    tint: Floats
    """The camera's gain in each colour."""
    visibility_m: float
    clouds: Floats

    @staticmethod
    def fair(rng: Generator) -> Light:
        """Return a clear day, with the sun behind a vehicle that heads east."""
        azimuth = math.pi + rng.choice([-1, 1]) * rng.uniform(0.4, 0.8)
        return Light(unit_vector(azimuth, 0.85), 0.9, np.ones(3), 700, mottle(rng, 128, 0.3))

    @staticmethod
    def any(rng: Generator) -> Light:
        """Return anything from a dull evening to a bright noon."""
        to_sun = unit_vector(rng.uniform(0, math.tau), rng.uniform(0.35, 1.2))
        tint = rng.uniform(0.7, 1.15) * (1 + rng.normal(0, 0.05) * np.array([-1, 0, 1]))
        sunshine = min(rng.uniform(0, 1.4), 1)
        return Light(to_sun, sunshine, tint, rng.uniform(300, 1000), mottle(rng, 128, 0.3))

    @property
    def shade(self) -> float:
        """The share of its light that the ground keeps in a shadow."""
        return 1 - 0.42 * self.sunshine

    def colours(self, mesh: Mesh, view: View) -> Floats:
        """Return how each face looks: Lambert's law, light from the sky, and haze."""
        sky = 0.8 - 0.18 * self.sunshine + 0.14 * mesh.normals[:, 2]
        sun = 0.46 * self.sunshine * np.maximum(mesh.normals @ self.to_sun, 0)
        ranges_m = np.linalg.norm(mesh.quads[:, 0] - view.world_from_camera.translation, axis=1)
        clear = np.exp(-ranges_m / self.visibility_m)[:, None]
        lit = mesh.colours * (sky + sun)[:, None]
        colours: Floats = (clear * lit + (1 - clear) * _HORIZON) * self.tint
        return colours

    def shadows(self, mesh: Mesh) -> Mesh:
        """Return the shadows on the ground, as faces."""
        quads = mesh.quads[mesh.solid & (mesh.normals @ self.to_sun > 0)]
        return paint(quads - quads[..., 2:] * self.to_sun / self.to_sun[2], UP, 0)

    def backdrop(self, view: View) -> Image:
        """Return the sky and the bare land. Both are smooth, so they are worked out coarsely."""
        coarse = view.resized(_SKY_COLUMNS / view.intrinsics.width)
        pixels = np.indices(coarse.size, float).T.reshape(-1, 2)
        rays = unit(coarse.intrinsics.rays(pixels) @ view.world_from_camera.rotation.T)
        rays = rays.reshape(*coarse.size[::-1], 3).astype(np.float32)
        up = np.maximum(rays[..., 2:], 0)
        zenith = _GREY_SKY + self.sunshine * (_BLUE_SKY - _GREY_SKY)
        sky = zenith + (_HORIZON - zenith) * np.exp(-4 * up)
        overhead = 22 * rays[..., :2] / (up + 0.2)
        cover = cv2.remap(self.clouds, overhead, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        sky += (_CLOUD - sky) * (0.6 * cover[..., None] + 0.3 - 0.4 * self.sunshine).clip(0, 0.9)
        colours = (np.where(up > 0, sky, _GRASS) * self.tint).clip(0, 255).astype(np.uint8)
        return np.asarray(cv2.resize(colours, view.size), np.uint8)


def resized(intrinsics: Intrinsics, factor: float) -> Intrinsics:
    """Return the same view with this many times the pixels each way."""
    matrix = intrinsics.matrix * [[factor], [factor], [1]]
    matrix[:2, 2] += (factor - 1) / 2  # The first pixel's centre stays at zero.
    size = round(intrinsics.width * factor), round(intrinsics.height * factor)
    return Intrinsics(*size, matrix, intrinsics.model, intrinsics.distortion)


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A camera without distortion, somewhere in the world."""

    intrinsics: Intrinsics
    world_from_camera: Rigid

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.intrinsics.width, self.intrinsics.height

    def resized(self, factor: float) -> View:
        """Return the same view with this many times the pixels each way."""
        return View(resized(self.intrinsics, factor), self.world_from_camera)

    def seen(self, mesh: Mesh) -> Mesh:
        """Return the faces that are in view, turned to the camera and large enough to show."""
        centres, radii = mesh.spheres
        offsets = centres - self.world_from_camera.translation
        x, y, z = (offsets @ self.world_from_camera.rotation).T
        focal_px = self.intrinsics.matrix[0, 0]
        shows = (np.einsum("ij,ij->i", offsets, mesh.normals) < 0) & (z + radii > _NEAREST_M)
        shows &= radii * focal_px > _SMALLEST_RADIUS_PX * z
        for across, length_px in zip((x, y), self.size, strict=True):
            slope = length_px / 2 / focal_px
            shows &= np.abs(across) - slope * z < radii * np.hypot(1, slope)
        return mesh[np.flatnonzero(shows)]

    def far_to_near(self, mesh: Mesh, further_m: Floats) -> Mesh:
        """Return the faces in the order of drawing, each counting as this much further off."""
        eye = self.world_from_camera.translation
        parts_m, things_m = (
            np.linalg.norm(at - eye, axis=1) for at in (mesh.anchors, mesh.origins)
        )
        return mesh[np.lexsort([-parts_m, -things_m - further_m])]

    def outlines(self, quads: Floats) -> list[Ints]:
        """Return the corners of what is ahead of the camera, in fixed-point pixels."""
        points = self.world_from_camera.inverse().apply(quads.reshape(-1, 3)).reshape(-1, 4, 3)
        outlines = list(self._fixed_point(points))
        for row in np.flatnonzero((points[..., 2] < _NEAREST_M).any(axis=1)):
            outlines[row] = self._fixed_point(_ahead(points[row]))
        return outlines

    def fill(self, image: Image, quads: Floats, colours: Floats) -> None:
        """Draw the faces in their order."""
        for outline, colour in zip(self.outlines(quads), colours.tolist(), strict=True):
            if len(outline):
                cv2.fillConvexPoly(image, outline, colour, cv2.LINE_8, _FRACTION_BITS)

    def box(self, mesh: Mesh) -> Floats | None:
        """Return the box round a shape's silhouette, cut to the image, or None outside it."""
        outlines = self.outlines(self.seen(mesh).quads)
        corners = np.concatenate([np.empty((0, 2)), *outlines]) / 2**_FRACTION_BITS
        if not len(corners):
            return None
        box: Floats = np.hstack([corners.min(axis=0), corners.max(axis=0)]).clip(0, self.size * 2)
        return box if (box[2:] > box[:2]).all() else None

    def _fixed_point(self, points: Floats) -> Ints:
        plane = points[..., :2] / np.maximum(points[..., 2:], _NEAREST_M)
        pixels = plane * self.intrinsics.matrix.diagonal()[:2] + self.intrinsics.matrix[:2, 2]
        fixed: Ints = np.rint(pixels * 2**_FRACTION_BITS).astype(np.int32)
        return fixed


class Sensor:
    """Adds noise. Without it, the image of a standing vehicle would pass for a frozen camera."""

    def __init__(self, rng: Generator, sigma: float) -> None:
        self._rng, self._sigma = rng, sigma
        self._noise = np.empty(0, np.uint8)

    def expose(self, image: Image) -> Image:
        """Return one exposure of a picture."""
        # Drawing the noise costs more than the picture, so each image takes a slice of one draw.
        if len(self._noise) != image.size + _OFFSETS:
            draws = self._rng.standard_normal(image.size + _OFFSETS, np.float32)
            self._noise = np.rint(128 + self._sigma * draws).astype(np.uint8)
        noise = self._noise[self._rng.integers(_OFFSETS) :][: image.size].reshape(image.shape)
        return np.asarray(cv2.addWeighted(image, 1, noise, 1, -128), np.uint8)


def _ahead(corners: Floats) -> Floats:
    """Cut off what is behind the nearest plane (Sutherland and Hodgman, 1974)."""
    kept = []
    for start, end in zip(corners[[-1, 0, 1, 2]], corners, strict=True):
        if (start[2] < _NEAREST_M) != (end[2] < _NEAREST_M):
            kept.append(start + (end - start) * (_NEAREST_M - start[2]) / (end[2] - start[2]))
        if end[2] >= _NEAREST_M:
            kept.append(end)
    return np.reshape(kept, (-1, 3))
