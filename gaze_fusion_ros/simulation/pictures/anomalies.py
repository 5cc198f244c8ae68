"""Things that do not belong in a street."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from gaze_fusion_ros.simulation.pictures.mesh import Mesh, ball, block, joined, rod, turned
from gaze_fusion_ros.support.arrays import Floats


def anomaly(rng: Generator) -> Mesh:
    """Return one of them at the origin, in any colour and turned any way."""
    shape = (_crate, _barrel, _beach_ball, _sofa, _animal)[rng.integers(5)](rng.uniform(20, 235, 3))
    return shape.scaled(np.full(3, rng.uniform(0.9, 1.4))).placed(0, 0, rng.uniform(0, math.tau))


def _crate(colour: Floats) -> Mesh:
    return block((-0.5, -0.45, 0), (0.5, 0.45, 0.9), colour)


def _barrel(colour: Floats) -> Mesh:
    levels = [(0, 0, z, 0.38, 0.38) for z in (0, 0.35, 0.65, 1)]
    return turned(levels, [colour, 255 - colour, colour])


def _beach_ball(colour: Floats) -> Mesh:
    return ball((0, 0, 0.5), (0.5, 0.5, 0.5), [colour, 255 - colour] * 2, corners=12)


def _sofa(colour: Floats) -> Mesh:
    arms = (block((-0.25, y, 0), (0.45, y + 0.2, 0.65), colour * 0.85) for y in (-0.9, 0.7))
    back = block((-0.45, -0.9, 0), (-0.25, 0.9, 0.95), colour * 0.85)
    return joined(block((-0.25, -0.7, 0), (0.45, 0.7, 0.45), colour), back, *arms)


def _animal(colour: Floats) -> Mesh:
    legs = (
        rod((x, y, 0), (x, y, 0.65), (0.05, 0.08), colour * 0.8)
        for x in (-0.45, 0.45)
        for y in (-0.15, 0.15)
    )
    body = ball((0, 0, 0.82), (0.7, 0.28, 0.28), colour)
    return joined(*legs, body, ball((0.78, 0, 1.1), (0.24, 0.13, 0.16), colour * 0.9))
