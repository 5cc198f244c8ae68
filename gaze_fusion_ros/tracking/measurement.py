"""What a road user's state predicts of each measurement, with the Jacobian.

A box is the outline of the cuboid. That one model holds every cue to range: the box's size and
growth, its contact with the ground, parallax, and the angle from which a vehicle is seen.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.tracking.state import (
    HEADING,
    HEIGHT,
    LENGTH,
    POSITION,
    SLOPE,
    STATES,
    WIDTH,
    X,
    Y,
)
from gaze_fusion_ros.tracking.view import View

LEFT, TOP, RIGHT, BOTTOM = range(4)

# The footprint's corners, in lengths and widths from its centre.
_ALONG, _ACROSS = np.array([0.5, 0.5, -0.5, -0.5]), np.array([0.5, -0.5, 0.5, -0.5])
# A corner beside or behind the camera is out of view. It is held here, to keep the edges finite.
_NEAREST_M = 0.5


@dataclass(frozen=True, slots=True, eq=False)
class Linearised:
    """Predicted measurements (..., m) and their derivatives by the state (..., m, STATES)."""

    value: Floats
    jacobian: Floats


def outline(states: Floats, view: View) -> Linearised:
    """Return the edges of the box round each cuboid."""
    flat = states.reshape(-1, STATES)
    centre = (flat[:, POSITION] - view.origin_m) @ view.axes
    heading = flat[:, HEADING, None] - view.yaw_rad
    cos, sin = np.cos(heading), np.sin(heading)
    along, across = flat[:, LENGTH, None] * _ALONG, flat[:, WIDTH, None] * _ACROSS
    ahead, aside = along * cos - across * sin, along * sin + across * cos
    depth = np.maximum(centre[:, :1] + ahead, _NEAREST_M)
    x = -(centre[:, 1:] + aside) / depth
    roof_y = (view.height_m - flat[:, HEIGHT, None]) / depth

    # Each edge touches one corner. From here on, the columns are edges and no longer corners.
    corner = np.array([x.argmin(1), roof_y.argmin(1), x.argmax(1), depth.argmin(1)]).T
    touching = corner + 4 * np.arange(len(flat))[:, None]
    ahead, aside, depth = ahead.take(touching), aside.take(touching), depth.take(touching)
    edges = x.take(touching)
    edges[:, TOP] = roof_y.take(touching[:, TOP])
    edges[:, BOTTOM] = view.height_m / depth[:, BOTTOM]

    by_ahead = (depth > _NEAREST_M) * -edges / depth
    by_aside = np.array([-1.0, 0, -1, 0]) / depth
    jacobian = np.zeros((len(flat), 4, STATES))
    for axis, (forward, left) in zip((X, Y), view.axes.tolist(), strict=True):
        jacobian[..., axis] = by_ahead * forward + by_aside * left
    jacobian[..., HEADING] = by_aside * ahead - by_ahead * aside
    jacobian[..., LENGTH] = (by_ahead * cos + by_aside * sin) * _ALONG[corner]
    jacobian[..., WIDTH] = (by_aside * cos - by_ahead * sin) * _ACROSS[corner]
    jacobian[:, TOP, HEIGHT] = -1 / depth[:, TOP]
    jacobian[:, TOP::2, SLOPE] = -1
    edges[:, TOP::2] -= flat[:, SLOPE, None]
    batch = states.shape[:-1]
    return Linearised(edges.reshape(*batch, 4), jacobian.reshape(*batch, 4, STATES))


def azimuth(states: Floats, view: View) -> Linearised:
    """Return the direction of the centre from the camera, which is what the gaze measures."""
    x, y = states[..., X, None] - view.origin_m[0], states[..., Y, None] - view.origin_m[1]
    squared_range = np.maximum(x**2 + y**2, _NEAREST_M**2)
    jacobian = np.zeros((*states.shape[:-1], 1, STATES))
    jacobian[..., X], jacobian[..., Y] = -y / squared_range, x / squared_range
    return Linearised(np.arctan2(y, x), jacobian)
