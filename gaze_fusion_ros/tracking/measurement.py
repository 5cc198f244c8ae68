"""What a road user's state predicts of each measurement, with the Jacobian.

A box is the outline of the cuboid. That one model holds every cue to range: the box's size and
growth, its contact with the ground, parallax, and the angle from which a vehicle is seen.
"""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP, Viewpoint
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.state import (
    BIAS,
    HEADING,
    HEIGHT,
    LENGTH,
    MODES,
    SLOPE,
    STATES,
    WIDTH,
    Filters,
    X,
    Y,
)

# The footprint's corners, in lengths and widths from its centre.
_CORNERS = ((0.5, 0.5), (0.5, -0.5), (-0.5, 0.5), (-0.5, -0.5))
# A corner beside or behind the camera is out of view. It is held here, to keep the edges finite.
_NEAREST_M = 0.5


@compiled
def outline(state: Floats, viewpoint: Viewpoint, edges: Floats, jacobian: Floats) -> None:
    """Set the edges of the box that the detector draws round a cuboid, and their derivatives."""
    cos_yaw, sin_yaw = math.cos(viewpoint.yaw_rad), math.sin(viewpoint.yaw_rad)
    x, y = state[X] - viewpoint.x_m, state[Y] - viewpoint.y_m
    heading = state[HEADING] - viewpoint.yaw_rad
    cos, sin = math.cos(heading), math.sin(heading)
    edges[LEFT] = edges[TOP] = math.inf
    edges[RIGHT] = edges[BOTTOM] = -math.inf
    for along, across in _CORNERS:
        ahead = along * state[LENGTH] * cos - across * state[WIDTH] * sin
        aside = along * state[LENGTH] * sin + across * state[WIDTH] * cos
        depth = max(x * cos_yaw + y * sin_yaw + ahead, _NEAREST_M)
        right = x * sin_yaw - y * cos_yaw - aside
        offsets = (right, viewpoint.height_m - state[HEIGHT], right, viewpoint.height_m)
        for edge in range(4):
            value = offsets[edge] / depth
            # Each edge touches the corner that lies furthest out on its side.
            if value < edges[edge] if edge < RIGHT else value > edges[edge]:
                edges[edge], row = value, jacobian[edge]
                by_ahead = -value / depth if depth > _NEAREST_M else 0.0
                by_aside = 0.0 if edge % 2 else -1 / depth
                for index in range(STATES):
                    row[index] = 0.0
                row[X] = by_ahead * cos_yaw - by_aside * sin_yaw
                row[Y] = by_ahead * sin_yaw + by_aside * cos_yaw
                row[HEADING] = by_aside * ahead - by_ahead * aside
                row[LENGTH] = (by_ahead * cos + by_aside * sin) * along
                row[WIDTH] = (by_aside * cos - by_ahead * sin) * across
                row[HEIGHT] = -1 / depth if edge == TOP else 0.0
    for edge in (TOP, BOTTOM):
        edges[edge] -= state[SLOPE]
        jacobian[edge, SLOPE] = -1.0
    _add_bias(state, edges, jacobian)


@compiled
def _add_bias(state: Floats, edges: Floats, jacobian: Floats) -> None:
    for low, high in ((LEFT, RIGHT), (TOP, BOTTOM)):
        side = edges[high] - edges[low]
        for index in range(BIAS):
            growth = jacobian[high, index] - jacobian[low, index]
            jacobian[low, index] += state[BIAS + low] * growth
            jacobian[high, index] += state[BIAS + high] * growth
        for edge in (low, high):
            edges[edge] += state[BIAS + edge] * side
            jacobian[edge, BIAS + edge] = side


@compiled
def expect_boxes(filters: Filters, viewpoint: Viewpoint) -> tuple[Floats, Floats]:
    """Return each track's edges and their covariance, over all its modes."""
    count = len(filters.labels)
    means, covariances = np.zeros((count, 4)), np.zeros((count, 4, 4))
    edges, mode_covariances, jacobian = (
        np.zeros((MODES, 4)),
        np.zeros((MODES, 4, 4)),
        np.zeros((4, STATES)),
    )
    for row in range(count):
        for mode in range(MODES):
            outline(filters.means[row, mode], viewpoint, edges[mode], jacobian)
            projected = kalman.propagate(jacobian, filters.covariances[row, mode])
            for i in range(4):
                for j in range(4):
                    mode_covariances[mode, i, j] = projected[i, j]
        kalman.blend(
            edges, mode_covariances, filters.probabilities[row], means[row], covariances[row]
        )
    return means, covariances


@compiled
def expect_azimuths(filters: Filters, viewpoint: Viewpoint) -> Floats:
    """Return the direction of each track's centre from the camera, over all its modes."""
    azimuths = np.zeros(len(filters.labels))
    for row in range(len(azimuths)):
        x, y = -viewpoint.x_m, -viewpoint.y_m
        for mode in range(MODES):
            x += filters.probabilities[row, mode] * filters.means[row, mode, X]
            y += filters.probabilities[row, mode] * filters.means[row, mode, Y]
        azimuths[row] = math.atan2(y, x)
    return azimuths


def azimuth(states: Floats, viewpoint: Viewpoint) -> tuple[Floats, Floats]:
    """Return each centre's direction from the camera, which the gaze measures, and its Jacobian."""
    x, y = states[..., X] - viewpoint.x_m, states[..., Y] - viewpoint.y_m
    squared_range = np.maximum(x**2 + y**2, _NEAREST_M**2)
    jacobian = np.zeros(states.shape)
    jacobian[..., X], jacobian[..., Y] = -y / squared_range, x / squared_range
    return np.arctan2(y, x), jacobian
