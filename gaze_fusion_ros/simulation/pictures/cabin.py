"""The inside of our vehicle, in the axes of `base_link`."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.rotations import unit
from gaze_fusion_ros.simulation.pictures.mesh import Mesh, circle, fan, joined, paint

HEAD_M: Floats = np.array([1.25, 0.36, 1.32])
"""The driver's eyes and the scene camera: 0.6 m from the road camera."""
_PLASTIC, _LINING, _DIAL = (52, 49, 48), (132, 136, 138), (20, 19, 19)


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


def _panel(x: float, right: float, left: float, low: float, high: float) -> Floats:
    return np.array([(x, right, low), (x, left, low), (x, left, high), (x, right, high)])


def _disc(x: float, y: float, z: float, radius_m: float) -> Floats:
    return np.insert((y, z) + radius_m * circle(16), 0, x, axis=1)


def _faces(quads: ArrayLike, colour: ArrayLike) -> Mesh:
    corners = np.reshape(quads, (-1, 4, 3))
    return paint(corners, unit(HEAD_M - corners.mean(axis=1)), colour)
