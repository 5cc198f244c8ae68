"""People on foot and on bicycles. A phase is the angle through one stride or turn of the pedals."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.simulation.pictures.mesh import Mesh, ball, circle, joined, paint, rod, turned
from gaze_fusion_ros.support.arrays import Floats

_HEIGHT_M, _BICYCLE_M = 1.75, 1.75
"""The shapes are built at these sizes, and then stretched."""
_SKINS = np.array([(160, 186, 232), (126, 160, 210), (88, 122, 170), (56, 76, 112)])
_HAIRS = np.array([(24, 24, 28), (34, 48, 72), (90, 150, 186), (170, 170, 172)])
_TROUSERS = np.array([(96, 62, 40), (38, 34, 34), (140, 104, 72), (78, 76, 76), (116, 146, 164)])
_DARK = (26, 25, 25)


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
