"""What the driver's glasses see of the cabin and the eye, and how the head moves."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.eye.calibration.fit import marker_picture
from gaze_fusion_ros.geometry.camera import Intrinsics
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.simulation.driver import GAZE_STEP_S
from gaze_fusion_ros.simulation.pictures.mesh import Mesh, circle, fan, joined, paint
from gaze_fusion_ros.simulation.pictures.painter import mottle
from gaze_fusion_ros.simulation.vehicle import CAMERA
from gaze_fusion_ros.support.arrays import Floats, Image

HEAD_M: Floats = np.array([1.25, 0.36, 1.32])
"""The driver's eyes and the scene camera: 0.6 m from the road camera."""
_PLASTIC, _LINING, _DIAL = (52, 49, 48), (132, 136, 138), (20, 19, 19)

_SIZE_PX = 192
_EYEBALL_PX, _IRIS_PX, _HALF_SLIT_PX = 66.0, 35.0, 88.0
_SKIN, _SCLERA, _PUPIL, _LASH, _GLINT = 150, 190, 22, 45, 255
# A lamp's reflection in the cornea moves about half as far as the pupil.
_GLINTS_PX, _GLINT_SHARE = np.array([(-9.0, 9.0), (10.0, 10.0)]), 0.5
_FRACTION_BITS = 4
_RING, _ACROSS = circle(32), np.linspace(-1, 1, 25)

SCENE_INTRINSICS = Intrinsics(
    640, 360, np.array([[330.0, 0, 320], [0, 330, 180], [0, 0, 1]]), "plumb_bob", np.zeros(5)
)
# The head takes this share of a look sideways and up, through two lags of this length.
_HEAD_SHARES, _HEAD_LAG_S = np.array([0.6, 0.45]), 0.12
_MARKER_S, _MARKER_TURNS, _MARKER_REACH_RAD = 5.0, 4, np.radians([28.0, 18.0])
_MARKER_WIDTH, _WALL = 0.2, (150, 160, 165)


@cache
def cabin() -> Mesh:
    """Return the faces in the order in which to draw them for the driver."""
    bonnet = [(3.6, -0.75, 0.85), (3.6, 0.75, 0.85), (2.6, 0.85, 1.0), (2.6, -0.85, 1.0)]
    roof = [(1.85, -0.65, 1.56), (1.85, 0.65, 1.56), (0, 0.8, 1.56), (0, -0.8, 1.56)]
    shelf = [(2.6, -0.85, 1.0), (2.6, 0.85, 1.0), (2.05, 0.85, 1.02), (2.05, -0.85, 1.02)]
    doors, pillars = [], []
    for y in (-1, 1):
        doors.append([(2.6, 0.85 * y, 1), (0, 0.85 * y, 1), (0, 0.85 * y, 0), (2.6, 0.85 * y, 0)])
        foot, head = np.array([2.6, 0.83 * y, 0.98]), np.array([1.85, 0.63 * y, 1.57])
        back = np.array([-0.12, 0.03 * y, 0])
        pillars.append([foot, head, head + back, foot + back])
    outer, inner = (_disc(1.85, 0.36, 0.92, radius_m) for radius_m in (0.19, 0.16))
    rim = np.stack([outer, np.roll(outer, 1, 0), np.roll(inner, 1, 0), inner], axis=1)
    keys = [_panel(2.04, y, y + 0.035, 0.78, 0.81) for y in np.arange(-0.19, 0.1, 0.05)]
    dials = [_disc(2.04, y, 0.94, 0.06) for y in (0.29, 0.43)]
    return joined(
        _faces(bonnet, (120, 78, 48)),
        _faces(doors, np.multiply(_PLASTIC, 1.3)),
        _faces(roof, _LINING),
        _faces(pillars, _LINING),
        _faces(shelf, np.multiply(_PLASTIC, 1.2)),
        _faces(_panel(2.05, -0.85, 0.85, 0, 1.02), _PLASTIC),
        _faces([_panel(2.04, y, y + 0.14, 0.9, 0.97) for y in (-0.75, -0.42, 0.64)], _DIAL),
        _faces(_panel(2.04, -0.19, 0.1, 0.84, 0.99), (150, 104, 52)),
        _faces(keys, _LINING),
        *(_faces(fan(dial), (170, 172, 170)) for dial in dials),
        _faces(
            [*rim, _panel(1.85, 0.19, 0.53, 0.86, 0.92), *fan(_disc(1.85, 0.36, 0.89, 0.07))], _DIAL
        ),
        _faces(_panel(1.85, -0.13, 0.13, 1.44, 1.52), _DIAL),
    )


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


def head_angles(gaze_rad: Floats) -> Floats:
    """Return the head's azimuth and elevation for each sample of the gaze."""
    share = 1 - math.exp(-GAZE_STEP_S / _HEAD_LAG_S)
    angles: Floats = gaze_rad * _HEAD_SHARES
    for _ in range(2):
        for row in range(1, len(angles)):
            angles[row] = angles[row - 1] + share * (angles[row] - angles[row - 1])
    return angles


def base_from_scene(head_rad: Floats) -> Floats:
    """Return the scene camera's rotation for each row of the head's azimuth and elevation."""
    turns: Floats = Rotation.from_euler("ZY", head_rad * (1, -1)).as_matrix()
    return turns @ CAMERA.base_from_camera.rotation


def marker_looks() -> Iterator[tuple[float, Floats]]:
    """Yield times and head rotations of a driver who circles the head before a marker ahead."""
    times_s = np.arange(1, _MARKER_S / GAZE_STEP_S) * GAZE_STEP_S
    done = np.sqrt(times_s / _MARKER_S)[:, None]  # This covers the field evenly.
    phases = math.tau * _MARKER_TURNS * done + (0, math.pi / 2)
    yield from zip(times_s, base_from_scene(done * _MARKER_REACH_RAD * np.sin(phases)), strict=True)


class MarkerWall:
    """The printed marker on a wall straight ahead."""

    def __init__(self) -> None:
        self._sheet = cv2.resize(marker_picture(), (96, 96), interpolation=cv2.INTER_AREA)
        scale, middle = _MARKER_WIDTH / len(self._sheet), (len(self._sheet) - 1) / 2
        self._base_from_sheet = np.array(
            [[0, 0, 1], [-scale, 0, scale * middle], [0, -scale, scale * middle]]
        )

    def picture(self, rotation: Floats) -> Image:
        """Return what the scene camera sees at this rotation."""
        warp = SCENE_INTRINSICS.matrix @ rotation.T @ self._base_from_sheet
        size = SCENE_INTRINSICS.width, SCENE_INTRINSICS.height
        return np.asarray(cv2.warpPerspective(self._sheet, warp, size, borderValue=_WALL), np.uint8)


def _panel(x: float, right: float, left: float, low: float, high: float) -> Floats:
    return np.array([(x, right, low), (x, left, low), (x, left, high), (x, right, high)])


def _disc(x: float, y: float, z: float, radius_m: float) -> Floats:
    return np.insert((y, z) + radius_m * circle(16), 0, x, axis=1)


def _faces(quads: ArrayLike, colour: ArrayLike) -> Mesh:
    corners = np.reshape(quads, (-1, 4, 3))
    return paint(corners, unit(HEAD_M - corners.mean(axis=1)), colour)
