"""What an infrared camera sees of an eye, from a little below it."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.simulation.pictures.light import mottle
from gaze_fusion_ros.simulation.pictures.mesh import circle

_SIZE_PX = 192
_EYEBALL_PX, _IRIS_PX, _HALF_SLIT_PX = 66.0, 35.0, 88.0
_SKIN, _SCLERA, _PUPIL, _LASH, _GLINT = 150, 190, 22, 45, 255
# A lamp's reflection in the cornea moves about half as far as the pupil.
_GLINTS_PX, _GLINT_SHARE = np.array([(-9.0, 9.0), (10.0, 10.0)]), 0.5
_FRACTION_BITS = 4
_RING, _ACROSS = circle(32), np.linspace(-1, 1, 25)


class Eye:
    """One person's eye, behind one fitting of the glasses."""

    def __init__(self, rng: Generator) -> None:
        self._centre_px = _SIZE_PX / 2 + rng.uniform(-5, 5, 2) + (0, 10)
        tilt_deg = rng.uniform((8, -5, -5), (14, 5, 5))
        self._camera_from_scene = Rotation.from_euler("xyz", tilt_deg, degrees=True).as_matrix()
        self._pupil_px, self._iris = rng.uniform(12, 16), rng.uniform(95, 120)
        self._lashes = np.column_stack([np.arange(3, 22), rng.uniform(7, 14, 19)])
        y, x = np.indices((_SIZE_PX, _SIZE_PX)) / _SIZE_PX - 0.5
        skin = _SKIN * (1.1 - 0.8 * (x**2 + y**2)) + 4 * mottle(rng, _SIZE_PX, 0.9)
        self._skin = skin.astype(np.uint8)

    def picture(self, direction: Floats, closure: float) -> Image:
        """Return the grey image of a look, in the scene camera's axes. A closure of 1 is shut."""
        axis = self._camera_from_scene @ direction
        sideways = unit(np.cross((0, 1, 0), axis))
        # The camera faces the eye, so right is left.
        ring = (_RING @ np.array([sideways, np.cross(axis, sideways)]))[:, :2] * (-1, 1)
        shift_px = _EYEBALL_PX * axis[:2] * (-1, 1)
        ball = np.full_like(self._skin, _SCLERA)
        discs = (
            (_IRIS_PX, self._iris - 18),
            (0.85 * _IRIS_PX, self._iris),
            (self._pupil_px, _PUPIL),
        )
        for radius_px, level in discs:
            self._fill(ball, shift_px + radius_px * ring, level)
        for place_px in _GLINTS_PX + _GLINT_SHARE * shift_px:
            self._fill(ball, place_px + 1.8 * _RING[::4], _GLINT)

        lower_px = 28 + 0.6 * shift_px[1]
        upper_px = (1 - closure) * (0.9 * shift_px[1] - 36) + closure * lower_px
        upper, lower = (
            np.column_stack([_HALF_SLIT_PX * _ACROSS, middle_px * (1 - _ACROSS**4)])
            for middle_px in (upper_px, lower_px)
        )
        slit = np.zeros_like(ball)
        self._fill(slit, np.vstack([upper, lower[::-1]]), 1)
        image = np.where(slit > 0, ball, self._skin)
        roots = upper[self._lashes[:, 0].astype(int)]
        outwards = np.column_stack(
            [roots[:, 0] / _HALF_SLIT_PX, np.full(len(roots), 2 * closure - 1)]
        )
        lashes = np.stack([roots, roots + self._lashes[:, 1:] * outwards], axis=1)
        for lines, level, width in (
            ([upper - (0, 16)], 115, 2),
            ([upper], 70, 2),
            (lashes, _LASH, 1),
        ):
            fixed = [self._fixed_point(line) for line in lines]
            is_closed = False
            cv2.polylines(image, fixed, is_closed, (level,), width, cv2.LINE_AA, _FRACTION_BITS)
        return np.asarray(cv2.GaussianBlur(image, (5, 5), 0.8), np.uint8)

    def _fill(self, image: Image, outline_px: Floats, level: float) -> None:
        cv2.fillPoly(image, [self._fixed_point(outline_px)], (level,), cv2.LINE_AA, _FRACTION_BITS)

    def _fixed_point(self, points_px: Floats) -> NDArray[np.int32]:
        return np.asarray(np.rint((points_px + self._centre_px) * 2**_FRACTION_BITS), np.int32)
