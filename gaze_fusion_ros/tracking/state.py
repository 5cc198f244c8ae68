"""A road user's state, and what is known of each class before it is seen.

A road user is a cuboid on the ground. Its state is in the axes of `base_link` at the latest frame.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Floats, Ints

X, Y, VX, VY, AX, AY, HEADING, LENGTH, WIDTH, HEIGHT, SLOPE, BIAS = range(12)
"""SLOPE is the angle by which the ground under the road user lies above the vehicle's own plane.

From MISFIT on, each of the box's four edges has the detector's lasting error, as a share of the
box's side. A filter without them takes a box that stays too small for a second for a retreat.
"""
STATES = BIAS + 4
POSITION, VELOCITY, ACCELERATION = slice(X, Y + 1), slice(VX, VY + 1), slice(AX, AY + 1)
SIZE = slice(LENGTH, HEIGHT + 1)

LEFT, TOP, RIGHT, BOTTOM = range(4)
STANDING, CRUISING, MANOEUVRING = range(3)
MODES = 3

# Roads rise, fall and camber, and no mounting is exact.
SLOPE_SIGMA_RAD = 0.0105
# No side of a road user is shorter.
SMALLEST_M = 0.2


class Filters(NamedTuple):
    """Parallel arrays. The first axis is the track, and the second the mode."""

    means: Floats
    covariances: Floats
    probabilities: Floats
    labels: Ints


class Kind(NamedTuple):
    """The priors of one class."""

    size_m: tuple[float, float, float]
    """Length, width and height."""
    size_sigma_m: tuple[float, float, float]
    speed_sigma_mps: float
    agility: float
    """How abruptly it changes its velocity, relative to a car."""
    edge_noise: float
    """The jitter of a box's edge as a share of its size. Limbs make a box restless."""
    clutter: float
    """The factor on `tracking.clutter_score`. Poles and signs pass for people."""


KINDS = {
    Label.PERSON: Kind((0.7, 0.6, 1.75), (0.22, 0.3, 0.13), 1.2, 0.27, 0.025, 1.25),
    Label.CYCLIST: Kind((1.75, 0.6, 1.7), (0.5, 0.18, 0.09), 5.0, 0.65, 0.025, 1.0),
    Label.MOTORCYCLIST: Kind((2.1, 0.8, 1.65), (0.2, 0.15, 0.13), 10.0, 1.0, 0.025, 1.0),
    Label.CAR: Kind((4.1, 1.7, 1.5), (0.4, 0.125, 0.11), 10.0, 1.0, 0.015, 1.0),
    Label.TRUCK: Kind((6.0, 2.1, 2.4), (2.0, 0.3, 0.55), 10.0, 1.0, 0.02, 1.0),
    Label.BUS: Kind((11.0, 2.5, 3.1), (2.5, 0.2, 0.4), 10.0, 1.0, 0.02, 1.0),
}
SIZES_M, SIZE_SIGMAS_M, SPEED_SIGMAS_MPS, AGILITIES, EDGE_NOISES, CLUTTERS = map(
    np.array, zip(*KINDS.values(), strict=True)
)
"""The same priors as arrays by label."""
PERSON, CAR = Label.PERSON.value, Label.CAR.value
"""For compiled code. All labels from CAR on have four wheels or more."""
RIDERS = Label.CYCLIST.value, Label.MOTORCYCLIST.value
