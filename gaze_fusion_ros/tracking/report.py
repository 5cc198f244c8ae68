"""From the filter's modes to the tracks that the other stages see, with their predicted paths."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.gaze_lock import gaze_spots
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.motion import TURNING_MPS, add_ellipse
from gaze_fusion_ros.tracking.state import (
    ACCELERATION,
    AGILITIES,
    AX,
    AY,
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

# A second beyond the earliest warning, so that a conflict is proven by the time that it is due.
STEPS, STEP_S = 11, 0.5
_SUBSTEPS = 2

# The present change of speed, and the present curvature, fade with these time constants.
_PEDAL_S, _STEERING_S = 9.4, 5.0
# An acceleration of this many standard deviations, along and across the course, counts half.
_DOUBTFUL_SIGMAS = np.array([0.55, 0.2])
# What a car's driver may yet decide to do: an unknown acceleration, if moving and if standing.
_MOVING_SIGMA_MPS2, _STANDING_SIGMA_MPS2 = 0.5, 0.1

# Errors that no number of frames removes: a detector's habit of drawing boxes too large or too
# small, as a share of the range, and the difference between a road user and a cuboid. Both grow
# with the detector's roughness.
_RANGE_BIAS_SHARE, _SHAPE_SIGMA_M = 0.011, 0.05
# A coasting road user with less than this share of its box in view has left the image.
_LEAST_IN_VIEW = 0.5


@compiled
def predict_path(state: Floats, covariance: Floats, path: Floats) -> None:
    """Set rows of [seconds ahead, x, y] along an arc. What brakes stops, and does not reverse."""
    x, y = state[X], state[Y]
    speed, course = math.hypot(state[VX], state[VY]), math.atan2(state[VY], state[VX])
    pedal = _believed(state, covariance, course, _DOUBTFUL_SIGMAS[0])
    sideways = _believed(state, covariance, course + math.pi / 2, _DOUBTFUL_SIGMAS[1])
    curvature, dt_s = sideways / (speed**2 + TURNING_MPS**2), STEP_S / _SUBSTEPS
    pedal_fade, steering_fade = math.exp(-dt_s / _PEDAL_S), math.exp(-dt_s / _STEERING_S)
    for step in range(STEPS):
        path[step, 0], path[step, 1], path[step, 2] = step * STEP_S, x, y
        for _ in range(_SUBSTEPS):
            before, speed = speed, max(speed + pedal * _PEDAL_S * (1 - pedal_fade), 0.0)
            travel_m = (before + speed) / 2 * dt_s
            chord = course + curvature * travel_m / 2
            x, y = x + travel_m * math.cos(chord), y + travel_m * math.sin(chord)
            course += curvature * travel_m
            pedal, curvature = pedal * pedal_fade, curvature * steering_fade


@compiled
def _believed(state: Floats, covariance: Floats, angle_rad: float, sigmas: float) -> float:
    """Return the acceleration in one direction, as far as it stands out from its noise."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    value = cos * state[AX] + sin * state[AY]
    variance = cos**2 * covariance[AX, AX] + sin**2 * covariance[AY, AY]
    variance += 2 * cos * sin * covariance[AX, AY]
    return float(value**3 / (value**2 + sigmas**2 * variance + 1e-12))


@compiled
def spread_path(covariance: Floats, label: int, standing: float, spreads: Floats) -> None:
    """Set the position's covariance at each time. `standing` is that mode's probability."""
    undecided = standing * _STANDING_SIGMA_MPS2**2 + (1 - standing) * _MOVING_SIGMA_MPS2**2
    for step in range(STEPS):
        time_s = step * STEP_S
        weights = (1.0, time_s, _PEDAL_S * (time_s + _PEDAL_S * math.expm1(-time_s / _PEDAL_S)))
        for i in range(2):
            for j in range(2):
                spread = undecided * (AGILITIES[label] * time_s**2 / 2) ** 2 if i == j else 0.0
                for a in range(3):
                    for b in range(3):
                        spread += weights[a] * weights[b] * covariance[2 * a + i, 2 * b + j]
                spreads[step, i, j] = spread


def report(table: TrackTable, view: View, noise_scale: float, gaze_state: GazeState) -> Tracks:
    """Return the tracks that are published."""
    (rows,) = table.reported.nonzero()
    states, covariances, edges, paths, spreads = estimates(
        table.filters, rows, view.point, noise_scale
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
        gaze_spots=gaze_spots(gaze_state, bounds),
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
    filters: Filters, rows: Ints, viewpoint: Viewpoint, noise_scale: float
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
        shape = (noise_scale * _SHAPE_SIGMA_M) ** 2
        # What is taller than its class, such as a van among cars, may well be taller still.
        oddness = max(state[HEIGHT] / SIZES_M[filters.labels[row], 2] - 1, 0.0)
        bias = ((noise_scale * _RANGE_BIAS_SHARE) ** 2 + oddness**2) * (x**2 + y**2)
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
