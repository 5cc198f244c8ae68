"""A road user's state, and each class's usual size.

A road user is a cuboid on the ground. Its state is in the axes of `base_link` at the latest frame.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.support.arrays import Floats, Ints

X, Y, VX, VY, AX, AY, HEADING, LENGTH, WIDTH, HEIGHT, SLOPE, BIAS = range(12)
"""SLOPE is the angle by which the ground under the road user lies above the vehicle's own plane.

From BIAS on, each of the box's four edges has the detector's lasting error, as a share of the
box's side. A filter without them takes a box that stays too small for a second for a retreat.
"""
STATES = BIAS + 4
POSITION, VELOCITY, ACCELERATION = slice(X, Y + 1), slice(VX, VY + 1), slice(AX, AY + 1)
SIZE = slice(LENGTH, HEIGHT + 1)

STANDING, CRUISING, MANOEUVRING = range(3)
MODES = 3

# No side of a road user is shorter.
SMALLEST_M = 0.2


SIZES_M: Floats = np.array(
    [
        (0.7, 0.6, 1.75),  # person
        (1.75, 0.6, 1.7),  # cyclist
        (2.1, 0.8, 1.65),  # motorcyclist
        (4.1, 1.7, 1.5),  # car
        (6.0, 2.1, 2.4),  # truck
        (11.0, 2.5, 3.1),  # bus
    ]
)
"""The usual length, width and height, by `Label`."""
PERSON, CAR = Label.PERSON.value, Label.CAR.value
"""For compiled code. All labels from CAR on have four wheels or more."""
RIDERS = Label.CYCLIST.value, Label.MOTORCYCLIST.value


class Filters(NamedTuple):
    """Parallel arrays. The first axis is the track, and the second the mode."""

    means: Floats
    covariances: Floats
    probabilities: Floats
    labels: Ints
