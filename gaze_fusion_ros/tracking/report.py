"""From the filter's modes to the tracks that the other stages see, with their predicted paths."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP, View, Viewpoint
from gaze_fusion_ros.results import GazeState, Tracks
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.gaze_lock import gaze_spots
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.motion import add_ellipse
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import (
    ACCELERATION,
    AX,
    AY,
    HEADING,
    HEIGHT,
    POSITION,
    SIZE,
    SIZES_M,
    STANDING,
    STATES,
    VELOCITY,
    VX,
    VY,
    Filters,
    X,
    Y,
)
from gaze_fusion_ros.tracking.table import TrackTable

# A second beyond the earliest warning, so that a conflict is confirmed by the time that it is due.
STEPS, STEP_S = 11, 0.5
_SUBSTEPS = 2


@compiled
def predict_path(
    state: Floats, covariance: Floats, path: Floats, parameters: TrackingParameters
) -> None:
    """Set rows of [seconds ahead, x, y] along an arc. What brakes stops, and does not reverse."""
    x, y = state[X], state[Y]
    speed, course = math.hypot(state[VX], state[VY]), math.atan2(state[VY], state[VX])
    acceleration = _shrunk_acceleration(
        state, covariance, course, parameters.path_shrinkage_sigmas[0]
    )
    sideways = _shrunk_acceleration(
        state, covariance, course + math.pi / 2, parameters.path_shrinkage_sigmas[1]
    )
    curvature, dt_s = sideways / (speed**2 + parameters.turning_mps**2), STEP_S / _SUBSTEPS
    acceleration_fade, curvature_fade = (
        math.exp(-dt_s / parameters.path_acceleration_time_s),
        math.exp(-dt_s / parameters.path_curvature_time_s),
    )
    for step in range(STEPS):
        path[step, 0], path[step, 1], path[step, 2] = step * STEP_S, x, y
        for _ in range(_SUBSTEPS):
            before, speed = (
                speed,
                max(
                    speed
                    + acceleration * parameters.path_acceleration_time_s * (1 - acceleration_fade),
                    0.0,
                ),
            )
            travel_m = (before + speed) / 2 * dt_s
            chord = course + curvature * travel_m / 2
            x, y = x + travel_m * math.cos(chord), y + travel_m * math.sin(chord)
            course += curvature * travel_m
            acceleration, curvature = acceleration * acceleration_fade, curvature * curvature_fade


@compiled
def _shrunk_acceleration(
    state: Floats, covariance: Floats, angle_rad: float, sigmas: float
) -> float:
    """Return the acceleration in one direction, as far as it stands out from its noise."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    value = cos * state[AX] + sin * state[AY]
    variance = cos**2 * covariance[AX, AX] + sin**2 * covariance[AY, AY]
    variance += 2 * cos * sin * covariance[AX, AY]
    return float(value**3 / (value**2 + sigmas**2 * variance + 1e-12))


@compiled
def _propagate_along_path(
    covariance: Floats,
    label: int,
    standing: float,
    path_covariances: Floats,
    parameters: TrackingParameters,
) -> None:
    """Set the position's covariance at each time. `standing` is that mode's probability."""
    undecided = (
        standing * parameters.standing_path_sigma_mps2**2
        + (1 - standing) * parameters.moving_path_sigma_mps2**2
    )
    for step in range(STEPS):
        time_s = step * STEP_S
        weights = (
            1.0,
            time_s,
            parameters.path_acceleration_time_s
            * (
                time_s
                + parameters.path_acceleration_time_s
                * math.expm1(-time_s / parameters.path_acceleration_time_s)
            ),
        )
        for i in range(2):
            for j in range(2):
                variance = (
                    undecided * (parameters.agility[label] * time_s**2 / 2) ** 2 if i == j else 0.0
                )
                for a in range(3):
                    for b in range(3):
                        variance += weights[a] * weights[b] * covariance[2 * a + i, 2 * b + j]
                path_covariances[step, i, j] = variance


def report(
    table: TrackTable,
    is_threat: Bools,
    view: View,
    noise_scale: float,
    gaze_state: GazeState,
    parameters: TrackingParameters,
) -> Tracks:
    """Return the tracks that are published."""
    (rows,) = table.published(is_threat).nonzero()
    states, covariances, edges, paths, path_covariances = estimates(
        table.filters, rows, view.point, noise_scale, parameters.record
    )
    seen, scores = table.seen[rows], table.scores[rows]
    bounds = view.bounds(np.where(seen[:, None], table.edges[rows], edges))
    boxes = view.boxes(edges)
    settle_boxes(boxes, edges, view.clip(edges), table.boxes[rows], scores, seen, parameters.record)
    if (is_carried := table.is_carried[rows]).any():
        boxes[is_carried] = table.boxes[rows[is_carried]]
        bounds[is_carried] = view.bounds(view.edges(boxes[is_carried]))
    return Tracks(
        ids=table.ids[rows],
        labels=table.labels[rows],
        scores=scores,
        existences=table.existences[rows],
        seen=seen,
        boxes=boxes,
        bounds=bounds,
        gaze_spots=gaze_spots(gaze_state, bounds, parameters),
        positions_m=states[:, POSITION],
        velocities_mps=states[:, VELOCITY],
        accelerations_mps2=states[:, ACCELERATION],
        covariances=covariances[:, :AX, :AX],
        sizes_m=states[:, SIZE],
        headings_rad=states[:, HEADING],
        paths=paths,
        path_covariances=path_covariances,
    )


@compiled
def estimates(
    filters: Filters,
    rows: Ints,
    viewpoint: Viewpoint,
    noise_scale: float,
    parameters: TrackingParameters,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return these tracks' blended states, covariances, edges, paths and path covariances."""
    count = len(rows)
    states, covariances = np.zeros((count, STATES)), np.zeros((count, STATES, STATES))
    paths, path_covariances = np.zeros((count, STEPS, 3)), np.zeros((count, STEPS, 2, 2))
    edges, jacobian = np.zeros((count, 4)), np.zeros((4, STATES))
    for index, row in enumerate(rows):
        state, covariance, odds = states[index], covariances[index], filters.probabilities[row]
        kalman.blend(filters.means[row], filters.covariances[row], odds, state, covariance)
        x, y = state[X] - viewpoint.x_m, state[Y] - viewpoint.y_m
        shape = (noise_scale * parameters.shape_sigma_m) ** 2
        # What is taller than its class, such as a van among cars, may well be taller still.
        oddness = max(state[HEIGHT] / SIZES_M[filters.labels[row], 2] - 1, 0.0)
        bias = ((noise_scale * parameters.range_bias_share) ** 2 + oddness**2) * (x**2 + y**2)
        add_ellipse(covariance, X, shape + bias, shape, math.atan2(y, x))
        outline(state, viewpoint, edges[index], jacobian)
        predict_path(state, covariance, paths[index], parameters)
        _propagate_along_path(
            covariance, filters.labels[row], odds[STANDING], path_covariances[index], parameters
        )
        # A box does not tell front from back, so the front is the end that leads.
        cos, sin = math.cos(state[HEADING]), math.sin(state[HEADING])
        sign = -1.0 if state[VX] * cos + state[VY] * sin < -1 else 1.0
        state[HEADING] = math.atan2(sign * sin, sign * cos)
    return states, covariances, edges, paths, path_covariances


@compiled
def settle_boxes(
    boxes: Floats,
    edges: Floats,
    visible: Floats,
    detected: Floats,
    scores: Floats,
    seen: Bools,
    parameters: TrackingParameters,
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
        has_left = in_view < parameters.least_share_in_view or math.isnan(boxes[row, LEFT])
        for edge in range(4):
            if seen[row]:
                shift = max(1 - scores[row], 0.0) * (boxes[row, edge] - detected[row, edge])
                boxes[row, edge] = detected[row, edge] + (0.0 if has_left else shift)
            elif has_left:
                boxes[row, edge] = math.nan
