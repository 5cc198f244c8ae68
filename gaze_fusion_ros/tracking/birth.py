"""A road user's first state, from one box and what is known of its class."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, TOP, Measurements, Viewpoint
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import bias_sigma, edge_covariance
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.motion import Step, add_ellipse
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import (
    AX,
    BIAS,
    CAR,
    CRUISING,
    HEADING,
    HEIGHT,
    LENGTH,
    MANOEUVRING,
    MODES,
    PERSON,
    SIZES_M,
    SLOPE,
    SMALLEST_M,
    STANDING,
    STATES,
    VX,
    Filters,
    X,
    Y,
)

# The headings to choose from, in the order of `heading_costs`.
_HEADINGS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75, 90])
# The position's prior as a share of the range: so wide that the box alone decides.
_GUESS_SHARE = 0.4


@compiled
def start(
    filters: Filters,
    rows: Ints,
    measurements: Measurements,
    sigmas: Floats,
    viewpoint: Viewpoint,
    step: Step,
    noise_scale: float,
    parameters: TrackingParameters,
) -> None:
    """Set the filters in these rows, each from one measurement."""
    for box, row in enumerate(rows):
        label = filters.labels[row] = measurements.labels[box]
        guess = _guess(measurements.edges[box], measurements.cut[box], label, viewpoint, parameters)
        prior = _prior_covariance(guess, label, viewpoint, noise_scale, parameters)
        prior[SLOPE, SLOPE] += _ground_misfit(guess, measurements.edges[box], viewpoint, parameters)
        if label == PERSON and _may_be_child(measurements, box, viewpoint, parameters):
            prior[HEIGHT, HEIGHT] = parameters.child_sigma_m**2
        mean, covariance = _fit(
            guess, prior, measurements.edges[box], sigmas[box], viewpoint, parameters
        )
        odds = _odds(mean, label, step, parameters)
        for mode in range(MODES):
            filters.probabilities[row, mode] = odds[mode] / (odds[0] + odds[1] + odds[2])
            for i in range(STATES):
                filters.means[row, mode, i] = mean[i]
                for j in range(STATES):
                    filters.covariances[row, mode, i, j] = covariance[i, j]
            if mode != STANDING:
                moving = filters.means[row, mode], filters.covariances[row, mode]
                _set_off(*moving, mode, label, step, parameters)


@compiled
def _odds(state: Floats, label: int, step: Step, parameters: TrackingParameters) -> Floats:
    odds = (
        parameters.in_lane_odds
        if abs(state[Y]) < parameters.half_lane_m
        else parameters.off_lane_odds
    )
    odds = parameters.pedestrian_odds if label == PERSON else odds
    odds = odds if step.speed_known else parameters.relative_odds
    cruising = odds[CRUISING] / _remoteness(state, parameters)
    return np.array([odds[STANDING], cruising, odds[MANOEUVRING]])


@compiled
def _remoteness(state: Floats, parameters: TrackingParameters) -> float:
    return float(max(state[X] / parameters.following_range_m, 1.0))


@compiled
def _guess(
    edges: Floats, cut: Bools, label: int, viewpoint: Viewpoint, parameters: TrackingParameters
) -> Floats:
    """Place a cuboid of the usual size behind a box, at the heading that fits its width."""
    guess, least_cost = np.zeros(STATES), math.inf
    for axis in range(3):
        guess[LENGTH + axis] = SIZES_M[label, axis]
    length, width, height = guess[LENGTH], guess[LENGTH + 1], guess[LENGTH + 2]
    near = height / (edges[BOTTOM] - edges[TOP])
    if cut[BOTTOM] and not viewpoint.horizon_sigma_rad:
        # Such a box is at most as far as the ground at the image's border.
        near = min(near, 0.9 * viewpoint.height_m / max(edges[BOTTOM], 1e-3))
    cos_yaw, sin_yaw = math.cos(viewpoint.yaw_rad), math.sin(viewpoint.yaw_rad)
    for choice, heading in enumerate(_HEADINGS):
        cos, sin = math.cos(heading - viewpoint.yaw_rad), math.sin(heading - viewpoint.yaw_rad)
        depth = near + (length * abs(cos) + width * abs(sin)) / 2
        # The centre's place across the view if the cuboid touches the left edge, or the right one.
        left, right = edges[LEFT], edges[RIGHT]
        to_left = (length * abs(sin + left * cos) + width * abs(cos - left * sin)) / 2
        to_right = (length * abs(sin + right * cos) + width * abs(cos - right * sin)) / 2
        from_left, from_right = left * depth + to_left, right * depth - to_right
        residual = (from_left - from_right) / (parameters.width_sigma_share * (to_left + to_right))
        if cut[LEFT] or cut[RIGHT]:
            residual = min(residual, 0.0)
        cost = parameters.heading_costs[choice] + (0.0 if label == PERSON else residual**2)
        if cost < least_cost:
            trust_right = (1.0 + cut[LEFT] - cut[RIGHT]) / 2
            across = from_left + trust_right * (from_right - from_left)
            guess[X] = viewpoint.x_m + depth * cos_yaw + across * sin_yaw
            guess[Y] = viewpoint.y_m + depth * sin_yaw - across * cos_yaw
            guess[HEADING], least_cost = heading, cost
    return guess


@compiled
def _prior_covariance(
    guess: Floats,
    label: int,
    viewpoint: Viewpoint,
    noise_scale: float,
    parameters: TrackingParameters,
) -> Floats:
    covariance = np.zeros((STATES, STATES))
    range_m = math.hypot(guess[X] - viewpoint.x_m, guess[Y] - viewpoint.y_m)
    covariance[X, X] = covariance[Y, Y] = (_GUESS_SHARE * range_m) ** 2
    covariance[HEADING, HEADING] = parameters.heading_sigma_rad**2
    for i in range(3):
        for j in range(3):
            product = parameters.size_sigmas_m[label][i] * parameters.size_sigmas_m[label][j]
            covariance[LENGTH + i, LENGTH + j] = product * (
                1.0 if i == j else parameters.size_correlation
            )
    covariance[SLOPE, SLOPE] = parameters.slope_sigma_rad**2 + viewpoint.horizon_sigma_rad**2
    for edge in range(4):
        sigma = bias_sigma(label, edge, range_m, noise_scale, parameters)
        covariance[BIAS + edge, BIAS + edge] = sigma**2
    return covariance


@compiled
def _may_be_child(
    measurements: Measurements, box: int, viewpoint: Viewpoint, parameters: TrackingParameters
) -> bool:
    """Tell whether a whole person on the road would be short. It takes a calibrated camera."""
    edges, cut = measurements.edges[box], measurements.cut[box]
    if viewpoint.horizon_sigma_rad or cut[TOP] or cut[BOTTOM] or edges[BOTTOM] <= 0:
        return False
    height_m = viewpoint.height_m * (edges[BOTTOM] - edges[TOP]) / edges[BOTTOM]
    return bool(height_m < parameters.child_height_m)


@compiled
def _ground_misfit(
    guess: Floats, edges: Floats, viewpoint: Viewpoint, parameters: TrackingParameters
) -> float:
    """Return more variance for the slope, if the box is too far from the road to stand on it.

    Then the horizon is wrong, or there is a hill, and the range is left to the box's size.
    """
    expected = np.zeros(4)
    outline(guess, viewpoint, expected, np.zeros((4, STATES)))
    off = min(abs(edges[TOP] - expected[TOP]), abs(edges[BOTTOM] - expected[BOTTOM]))
    explained = 3 * parameters.slope_sigma_rad + 0.2 * (edges[BOTTOM] - edges[TOP])
    return float(max(off**2 - explained**2, 0.0))


@compiled
def _fit(
    guess: Floats,
    prior: Floats,
    edges: Floats,
    sigmas: Floats,
    viewpoint: Viewpoint,
    parameters: TrackingParameters,
) -> tuple[Floats, Floats]:
    """The iterated EKF: a second pass linearises about a state that already fits the box."""
    mean, covariance, innovation, jacobian = guess, prior, np.zeros(4), np.zeros((4, STATES))
    for _ in range(2):
        outline(mean, viewpoint, innovation, jacobian)
        for edge in range(4):
            innovation[edge] = edges[edge] - innovation[edge]
            for i in range(STATES):
                innovation[edge] -= jacobian[edge, i] * (guess[i] - mean[i])
        mean, covariance = guess.copy(), prior.copy()
        kalman.update(mean, covariance, innovation, jacobian, edge_covariance(sigmas, parameters))
    # No cuboid on the ground fits, say, a small box just ahead. The fit would turn it inside out.
    if min(mean[LENGTH], mean[LENGTH + 1], mean[LENGTH + 2]) < SMALLEST_M:
        return guess, prior
    return mean, covariance


@compiled
def _set_off(
    mean: Floats,
    covariance: Floats,
    mode: int,
    label: int,
    step: Step,
    parameters: TrackingParameters,
) -> None:
    speed = parameters.speed_sigma_mps[label]
    if label == PERSON and mode == MANOEUVRING and step.has_flow:
        speed = parameters.unseen_machine_speed_mps
    if label < CAR and not step.speed_known:
        covariance[VX, VX] += step.speed_sigma_mps**2
    if mode == CRUISING and label != PERSON:
        along, across = (
            parameters.cruising_speed_shares[0] * _remoteness(mean, parameters),
            parameters.cruising_speed_shares[1],
        )
        add_ellipse(covariance, VX, (along * speed) ** 2, (across * speed) ** 2, 0.0)
        mean[VX] = min(step.speed_mps, parameters.fastest_sigmas * speed)
    else:
        add_ellipse(covariance, VX, speed**2, speed**2, 0.0)
    if label < CAR and not step.has_speed:
        mean[VX] = -parameters.unknown_ego_speed_mps
    variance = (parameters.acceleration_sigma_mps2 * parameters.agility[label]) ** 2
    add_ellipse(covariance, AX, variance, variance, 0.0)
