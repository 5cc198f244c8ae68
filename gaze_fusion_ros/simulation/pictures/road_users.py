"""The meshes of cars, and of people on foot and on bicycles."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gaze_fusion_ros.simulation.pictures.mesh import (
    UP,
    Mesh,
    ball,
    block,
    circle,
    fan,
    joined,
    loft,
    paint,
    patches,
    rod,
    turned,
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

_HEIGHT_M, _BICYCLE_M = 1.75, 1.75
"""The shapes are built at these sizes, and then stretched."""
_SKINS = np.array([(160, 186, 232), (126, 160, 210), (88, 122, 170), (56, 76, 112)])
_HAIRS = np.array([(24, 24, 28), (34, 48, 72), (90, 150, 186), (170, 170, 172)])
_TROUSERS = np.array([(96, 62, 40), (38, 34, 34), (140, 104, 72), (78, 76, 76), (116, 146, 164)])
_DARK = (26, 25, 25)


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


@dataclass(frozen=True, slots=True, eq=False)
class Outfit:
    """Colours."""

    skin: Floats
    hair: Floats
    top: Floats
    forearms: Floats
    trousers: Floats
    bicycle: Floats

    @staticmethod
    def any(rng: Generator) -> Outfit:
        """Return somebody's."""
        skin, hair, trousers = (rng.choice(each) for each in (_SKINS, _HAIRS, _TROUSERS))
        top, bicycle = rng.uniform(20, 235, (2, 3)) * rng.uniform(0.4, 1.05, (2, 1))
        return Outfit(skin, hair, top, top if rng.random() < 0.7 else skin, trousers, bicycle)


def person(outfit: Outfit, size_m: Floats, phase_rad: float) -> Mesh:
    """Return somebody who walks, or who stands at a phase of zero."""
    parts = list(_trunk(outfit, np.array([0, 0, 0.9]), np.array([0.02, 0, 1.47])))
    for side in (-1, 1):
        swing = side * math.sin(phase_rad)
        lift = max(side * math.cos(phase_rad), 0) * abs(swing)
        hip, knee = (0, side * 0.09, 0.92), (0.04 + 0.17 * swing + 0.1 * lift, side * 0.1, 0.5)
        ankle = (0.29 * swing - 0.1 * lift, side * 0.11, 0.07 + 0.12 * lift)
        shoulder, elbow = (0.02, side * 0.21, 1.43), (-0.11 * swing, side * 0.25, 1.13)
        hand = (0.06 - 0.22 * swing, side * 0.25, 0.86)
        parts += _limbs(outfit, np.array([hip, knee, ankle, shoulder, elbow, hand]))
    return joined(*parts).scaled([size_m[2] / _HEIGHT_M, size_m[1] / 0.6, size_m[2] / _HEIGHT_M])


def cyclist(outfit: Outfit, size_m: Floats, phase_rad: float) -> Mesh:
    """Return a bicycle and its rider."""
    parts = [
        *_bicycle(outfit),
        *_trunk(outfit, np.array([-0.24, 0, 0.96]), np.array([0.05, 0, 1.47])),
    ]
    for side in (-1, 1):
        ahead, up = side * 0.16 * math.cos(phase_rad), -side * 0.16 * math.sin(phase_rad)
        hip, knee = (-0.22, side * 0.1, 1.0), (0.1 + 0.4 * up, side * 0.15, 0.74 + 0.8 * up)
        ankle = (-0.12 + ahead, side * 0.14, 0.36 + up)
        shoulder, elbow = (0.04, side * 0.2, 1.42), (0.18, side * 0.26, 1.2)
        hand = (0.4, side * 0.26, 1.05)
        parts += _limbs(outfit, np.array([hip, knee, ankle, shoulder, elbow, hand]))
    return joined(*parts).scaled(size_m / (_BICYCLE_M, 0.6, _HEIGHT_M))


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


def _trunk(outfit: Outfit, hips: Floats, neck: Floats) -> Iterator[Mesh]:
    levels = ((-0.08, 0.11, 0.17), (0.1, 0.125, 0.19), (0.6, 0.13, 0.19), (0.92, 0.115, 0.22))
    rows = [
        (*(hips + share * (neck - hips)), *half) for share, *half in (*levels, (1.04, 0.06, 0.1))
    ]
    yield turned(rows, [outfit.trousers, outfit.top * 0.92, outfit.top, outfit.top])
    head = ball(neck + np.array([0.02, 0, 0.155]), (0.105, 0.09, 0.125), outfit.skin)
    _, _, up = head.normals.T
    head.colours[(up > 0.5) | ((head.normals[:, 0] < 0.2) & (up > -0.4))] = outfit.hair
    yield head


def _limbs(outfit: Outfit, joints: Floats) -> Iterator[Mesh]:
    hip, knee, ankle, shoulder, elbow, hand = joints
    yield rod(hip, knee, (0.1, 0.072), outfit.trousers)
    yield rod(knee, ankle, (0.072, 0.052), outfit.trousers)
    yield rod(ankle - (0.06, 0, 0.015), ankle + np.array([0.17, 0, -0.035]), (0.055, 0.035), _DARK)
    yield rod(shoulder, elbow, (0.06, 0.05), outfit.top * 0.9)
    yield rod(elbow, hand, (0.05, 0.038), outfit.forearms * 0.9)
    yield rod(hand, hand + 0.35 * (hand - elbow), (0.04, 0.03), outfit.skin)


def _bicycle(outfit: Outfit) -> Iterator[Mesh]:
    back, front, crank = (-0.53, 0, 0.345), (0.53, 0, 0.345), (-0.08, 0, 0.29)
    saddle, stem = (-0.24, 0, 0.88), (0.36, 0, 0.88)
    tubes = (back, crank), (back, saddle), (crank, saddle), (crank, stem), (saddle, stem)
    for start, end in (*tubes, (front, (0.33, 0, 1.04))):
        yield rod(start, end, (0.022, 0.022), outfit.bicycle)
    yield rod((0.38, -0.3, 1.04), (0.38, 0.3, 1.04), (0.018, 0.018), _DARK)
    spokes = np.insert(circle(14), 1, 0, axis=1)
    for hub in (back, front):
        outer, inner = hub + 0.35 * spokes, hub + 0.295 * spokes
        next_outer, next_inner = np.roll(outer, 1, axis=0), np.roll(inner, 1, axis=0)
        for side in (-1, 1):
            wall = np.stack([outer, next_outer, next_inner, inner], axis=1)
            yield paint(wall, (0, side, 0), _DARK)
        half = np.array([0, 0.025, 0])
        tread = np.stack([outer - half, next_outer - half, next_outer + half, outer + half], axis=1)
        yield paint(np.concatenate([tread, tread]), np.concatenate([spokes, -spokes]), _DARK)
