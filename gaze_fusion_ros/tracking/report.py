"""From the filter's modes to the tracks that the other stages see."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats, Ints
from gaze_fusion_ros.compiled import compiled
from gaze_fusion_ros.results import Sight, Tracks
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.gaze_lock import gaze_spots
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.motion import add_ellipse
from gaze_fusion_ros.tracking.paths import STEPS, predict_path, spread_path
from gaze_fusion_ros.tracking.state import (
    ACCELERATION,
    AX,
    BOTTOM,
    HEADING,
    HEIGHT,
    LEFT,
    POSITION,
    RIGHT,
    SIZE,
    SIZES_M,
    STANDING,
    STATES,
    TOP,
    VELOCITY,
    VX,
    VY,
    Filters,
    X,
    Y,
)
from gaze_fusion_ros.tracking.table import TrackTable
from gaze_fusion_ros.tracking.view import View, Viewpoint

# Errors that no number of frames removes: a detector's habit of drawing boxes too large or too
# small, as a share of the range, and the difference between a road user and a cuboid. Both grow
# with the detector's roughness.
_RANGE_BIAS_SHARE, _SHAPE_SIGMA_M = 0.011, 0.05
# A coasting road user with less than this share of its box in view has left the image.
_LEAST_IN_VIEW = 0.5


def report(table: TrackTable, view: View, roughness: float, sight: Sight) -> Tracks:
    """Return the tracks that are published."""
    (rows,) = table.reported.nonzero()
    states, covariances, edges, paths, spreads = estimates(
        table.filters, rows, view.point, roughness
    )
    seen, scores = table.seen[rows], table.scores[rows]
    bounds = view.bounds(np.where(seen[:, None], table.edges[rows], edges))
    boxes = view.boxes(edges)
    settle_boxes(boxes, edges, view.clip(edges), table.boxes[rows], scores, seen)
    return Tracks(
        ids=table.ids[rows],
        labels=table.labels[rows],
        scores=scores,
        seen=seen,
        boxes=boxes,
        bounds=bounds,
        gaze_spots=gaze_spots(sight, bounds),
        positions_m=states[:, POSITION],
        velocities_mps=states[:, VELOCITY],
        accelerations_mps2=states[:, ACCELERATION],
        covariances=covariances[:, :AX, :AX],
        sizes_m=states[:, SIZE],
        headings_rad=states[:, HEADING],
        paths=paths,
        path_covariances=spreads,
    )


@compiled
def estimates(
    filters: Filters, rows: Ints, viewpoint: Viewpoint, roughness: float
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return these tracks' states over all modes, covariances, edges, paths and paths' spreads."""
    count = len(rows)
    states, covariances = np.zeros((count, STATES)), np.zeros((count, STATES, STATES))
    paths, spreads = np.zeros((count, STEPS, 3)), np.zeros((count, STEPS, 2, 2))
    edges, jacobian = np.zeros((count, 4)), np.zeros((4, STATES))
    for index, row in enumerate(rows):
        state, covariance, odds = states[index], covariances[index], filters.probabilities[row]
        kalman.blend(filters.means[row], filters.covariances[row], odds, state, covariance)
        x, y = state[X] - viewpoint.x_m, state[Y] - viewpoint.y_m
        shape = (roughness * _SHAPE_SIGMA_M) ** 2
        # What is taller than its class, such as a van among cars, may well be taller still.
        oddness = max(state[HEIGHT] / SIZES_M[filters.labels[row], 2] - 1, 0.0)
        bias = ((roughness * _RANGE_BIAS_SHARE) ** 2 + oddness**2) * (x**2 + y**2)
        add_ellipse(covariance, X, shape + bias, shape, math.atan2(y, x))
        outline(state, viewpoint, edges[index], jacobian)
        predict_path(state, covariance, paths[index])
        spread_path(covariance, filters.labels[row], odds[STANDING], spreads[index])
        # A box does not tell front from back, so the front is the end that leads.
        cos, sin = math.cos(state[HEADING]), math.sin(state[HEADING])
        sign = -1.0 if state[VX] * cos + state[VY] * sin < -1 else 1.0
        state[HEADING] = math.atan2(sign * sin, sign * cos)
    return states, covariances, edges, paths, spreads


@compiled
def settle_boxes(
    boxes: Floats, edges: Floats, visible: Floats, detected: Floats, scores: Floats, seen: Bools
) -> None:
    """Move each of the filter's boxes to its detection, as far as the score trusts that.

    One without a detection becomes NaN once too little of its `edges` is `visible`.
    """
    for row in range(len(boxes)):
        in_view = 1.0
        for low, high in ((LEFT, RIGHT), (TOP, BOTTOM)):
            in_view *= (visible[row, high] - visible[row, low]) / (
                edges[row, high] - edges[row, low]
            )
        has_left = in_view < _LEAST_IN_VIEW or math.isnan(boxes[row, LEFT])
        for edge in range(4):
            if seen[row]:
                shift = max(1 - scores[row], 0.0) * (boxes[row, edge] - detected[row, edge])
                boxes[row, edge] = detected[row, edge] + (0.0 if has_left else shift)
            elif has_left:
                boxes[row, edge] = math.nan
