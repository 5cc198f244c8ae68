"""The sun, the sky and the haze."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.simulation.pictures.mesh import UP, Mesh, paint
from gaze_fusion_ros.simulation.pictures.painter import View

_BLUE_SKY, _GREY_SKY = np.array([222.0, 158, 96]), np.array([196.0, 188, 182])
_HORIZON, _CLOUD = np.array([236.0, 224, 212]), 248.0
_GRASS = (74, 122, 96)
_SKY_COLUMNS = 120


def mottle(rng: Generator, size_px: int, roughness: float) -> Floats:
    """Return a square of noise that tiles, with a variance of 1. Rougher noise is finer."""
    frequency = np.hypot(np.fft.fftfreq(size_px)[:, None], np.fft.rfftfreq(size_px))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.standard_normal((size_px, size_px))) / frequency ** (2 - roughness)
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
        coarse = view.resized(_SKY_COLUMNS / view.lens.width)
        pixels = np.indices(coarse.size, float).T.reshape(-1, 2)
        rays = unit(coarse.lens.rays(pixels) @ view.world_from_camera.rotation.T)
        rays = rays.reshape(*coarse.size[::-1], 3).astype(np.float32)
        up = np.maximum(rays[..., 2:], 0)
        zenith = _GREY_SKY + self.sunshine * (_BLUE_SKY - _GREY_SKY)
        sky = zenith + (_HORIZON - zenith) * np.exp(-4 * up)
        overhead = 22 * rays[..., :2] / (up + 0.2)
        cover = cv2.remap(self.clouds, overhead, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        sky += (_CLOUD - sky) * (0.6 * cover[..., None] + 0.3 - 0.4 * self.sunshine).clip(0, 0.9)
        colours = (np.where(up > 0, sky, _GRASS) * self.tint).clip(0, 255).astype(np.uint8)
        return np.asarray(cv2.resize(colours, view.size), np.uint8)
