"""Cars: saloons, hatchbacks and estates, in the colours that sell."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gaze_fusion_ros.simulation.pictures.mesh import (
    UP,
    Mesh,
    block,
    circle,
    fan,
    joined,
    loft,
    paint,
    patches,
)
from gaze_fusion_ros.support.arrays import Floats

_SIZE_M = np.array([4.2, 1.76, 1.5])
"""The shape is built at this size, and then stretched."""
_PAINTS = np.array(
    [
        *((238, 238, 236), (190, 186, 182), (128, 122, 118), (58, 54, 52), (36, 32, 30)),
        *((38, 36, 176), (40, 34, 112), (150, 84, 36), (92, 52, 30), (70, 92, 48), (140, 172, 190)),
    ]
)
# Where the cabin ends at the waist and at the roof.
_TAILS_M = ((-1.55, -0.9), (-1.98, -1.4), (-2.0, -1.7))
_BLACK, _TRIM, _PLATE = (16, 15, 15), (42, 40, 40), (240, 240, 235)
_GLASS, _SKY_IN_GLASS = np.array([44, 38, 32]), np.array([46, 38, 30])
_WHEEL_M, _AXLES_M = 0.33, (1.3, -1.25)
# The sides of an outline.
_FRONT, _LEFT, _BACK, _RIGHT, _SIDES = 0, 2, 4, 6, 8


def car(rng: Generator, size_m: Floats) -> Mesh:
    """Return a car of this length, width and height."""
    colour = (rng.choice(_PAINTS) * rng.uniform(0.85, 1.1) + rng.normal(0, 5, 3)).clip(8, 245)
    ground = paint(fan(_outline(2.05, -2.05, 0.88, 0.25, 0, 0)), UP, (26, 25, 25))
    tyres = (_tyre(x, side) for x in _AXLES_M for side in (-1, 1))
    wheels = (_wheel(x, side) for x in _AXLES_M for side in (-1, 1))
    shell = joined(ground, *tyres, _body(rng, colour), *wheels, _cabin(rng, colour))
    mirrors = (
        block((0.7, y - 0.07, 0.98), (0.8, y + 0.07, 1.1), colour * 0.7) for y in (-0.86, 0.86)
    )
    return joined(shell.as_one_part(), *mirrors).scaled(size_m / _SIZE_M)


def _outline(
    front: float, back: float, half: float, corner: float, front_z: float, back_z: float
) -> Floats:
    """Return a rectangle with cut corners, anticlockwise from the right end of its front."""
    left = [(front, half - corner), (front - corner, half), (back + corner, half)]
    left.append((back, half - corner))
    x, y = np.roll([*left, *((x, -y) for x, y in reversed(left))], 1, axis=0).T
    return np.column_stack([x, y, np.interp(x, (back, front), (back_z, front_z))])


def _body(rng: Generator, colour: Floats) -> Mesh:
    outlines = (
        (2.0, -1.98, 0.84, 0.2, 0.2, 0.24),
        (2.08, -2.08, 0.87, 0.2, 0.3, 0.38),
        (2.1, -2.1, 0.88, 0.2, 0.54, 0.64),
        (2.04, -2.05, 0.87, 0.22, 0.74, 0.93),
        (1.8, -1.99, 0.81, 0.22, 0.88, 1.03),
    )
    # Paint mirrors the road low down, and the sky on top.
    bands = np.array([_TRIM, colour * 0.8, colour * 0.95, colour * 0.88 + (44, 38, 32)])
    body = loft([_outline(*row) for row in outlines], bands)
    bumper, lamps = _SIDES, 2 * _SIDES
    lamp, red = rng.uniform(0.16, 0.26), (30, 26, rng.uniform(150, 240))
    pair = [(0, lamp, 0.35, 0.95), (1 - lamp, 1, 0.35, 0.95)]
    plate = (bumper if rng.random() < 0.4 else lamps) + _BACK
    seams = [(u, u + 0.005, 0, 1) for u in (0.27, 0.52, 0.75)]
    handles = [(u, u + 0.04, 0.7, 0.82) for u in (0.42, 0.56)]
    marks: tuple[tuple[int, ArrayLike, ArrayLike], ...] = (
        (lamps + _FRONT, pair, (250, 248, 240)),
        (lamps + _FRONT, (lamp + 0.03, 0.97 - lamp, 0.15, 0.85), _BLACK),
        (bumper + _FRONT, [(0.2, 0.8, 0, 0.6), (0, 0.13, 0.15, 0.5), (0.87, 1, 0.15, 0.5)], _BLACK),
        (bumper + _FRONT, (0.33, 0.67, 0.45, 0.9), _PLATE),
        (lamps + _BACK, pair, red),
        (lamps + _BACK, (0, 1, 0, 0.07), colour * 0.35),
        (plate, (0.28, 0.72, 0.15, 0.8), colour * 0.45),
        (plate, (0.32, 0.68, 0.22, 0.65), _PLATE),
        (plate, [(u, u + 0.035, 0.32, 0.55) for u in np.arange(0.35, 0.64, 0.053)], _TRIM),
        *((lamps + side, (0, 1, 0.4, 0.95), (235, 232, 226)) for side in (1, 7)),
        *((lamps + side, (0, 1, 0.35, 0.95), red) for side in (3, 5)),
        *((lamps + side, seams + handles, colour * 0.5) for side in (_LEFT, _RIGHT)),
        *((bumper + side, seams, colour * 0.45) for side in (_LEFT, _RIGHT)),
    )
    return joined(body, *(patches(body, *mark) for mark in marks))


def _cabin(rng: Generator, colour: Floats) -> Mesh:
    waist_m, roof_m = _TAILS_M[rng.integers(len(_TAILS_M))]
    outlines = (
        (1.15, waist_m, 0.81, 0.1, 0.91, 1.01),
        (0.4, roof_m, 0.64, 0.08, 1.43, 1.43),
        (0.1, roof_m + 0.2, 0.52, 0.08, 1.5, 1.5),
    )
    cabin = loft([_outline(*row) for row in outlines], [colour * 0.95, colour * 0.88 + 34])
    glass = _GLASS * rng.uniform(0.6, 1.4)
    strips = np.linspace(0.1, 0.93, 5)
    gleam = glass + np.linspace(0, rng.uniform(0.4, 1.6), 4)[:, None] * _SKY_IN_GLASS
    spans = np.column_stack([[0.02] * 4, [0.98] * 4, strips[:-1], strips[1:]])
    windows = (patches(cabin, side, spans, gleam) for side in (_FRONT, _LEFT, _BACK, _RIGHT))
    pillars = (patches(cabin, side, (0.47, 0.52, 0.1, 0.93), _BLACK) for side in (_LEFT, _RIGHT))
    seats = [(u, u + 0.17, 0.1, 0.6) for u in (0.18, 0.65)]
    headrests = (patches(cabin, side, seats, glass * 0.7) for side in (_FRONT, _BACK))
    return joined(cabin, *windows, *pillars, *headrests)


def _disc(x: float, y: float, radius_m: float) -> Floats:
    along, up = radius_m * circle(12).T
    return np.column_stack([x + along, np.full(12, y), _WHEEL_M - 0.01 + up])


def _tyre(x: float, side: int) -> Mesh:
    return loft([_disc(x, side * y, _WHEEL_M) for y in (0.62, 0.86)], _BLACK)


def _wheel(x: float, side: int) -> Mesh:
    """Return the arch, the tyre's wall, the rim and its gaps, as paint on the car's side."""
    y, outwards = side * 0.88, (0, side, 0)
    arch = _disc(x, y, 0.39)
    arch[:, 2] = np.maximum(arch[:, 2], 0.22)
    rings = ((_WHEEL_M, (34, 33, 33)), (0.21, (186, 184, 182)))
    rim, hub = _disc(x, y, 0.18), _disc(x, y, 0.06)
    gaps = np.stack([hub[::2], rim[::2], rim[1::2], hub[1::2]], axis=1)
    discs = (paint(fan(_disc(x, y, radius_m)), outwards, colour) for radius_m, colour in rings)
    return joined(paint(fan(arch), outwards, _BLACK), *discs, paint(gaps, outwards, _TRIM))
