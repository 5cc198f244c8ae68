"""A road user's first state, from one box and what is known of its class."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Bools, Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import bias_sigma, edge_covariance
from gaze_fusion_ros.tracking.measurement import outline
from gaze_fusion_ros.tracking.motion import Step, add_ellipse
from gaze_fusion_ros.tracking.state import (
    AGILITIES,
    AX,
    BIAS,
    BOTTOM,
    CRUISING,
    HEADING,
    LEFT,
    LENGTH,
    MODES,
    PERSON,
    RIGHT,
    SIZE_SIGMAS_M,
    SIZES_M,
    SLOPE,
    SLOPE_SIGMA_RAD,
    SMALLEST_M,
    SPEED_SIGMAS_MPS,
    STANDING,
    STATES,
    TOP,
    VX,
    Filters,
    X,
    Y,
)
from gaze_fusion_ros.tracking.view import Measurements, Viewpoint

# A new road user stands, or goes with the traffic, or does anything at all. The odds depend on
# whether it is on foot, and else on whether it is in the vehicle's own lane.
_ON_FOOT = np.array([0.09, 0.68, 0.23])
_IN_LANE, _OFF_LANE = np.array([0.17, 0.7, 0.13]), np.array([0.71, 0.03, 0.26])
_HALF_LANE_M = 2.0
# Only what is near must keep the vehicle's pace. Beyond this range that is ever less sure.
_FOLLOWING_M = 30.0
# Without the vehicle's speed, what stands is just one more that does anything at all.
_RELATIVE = np.array([0.01, 0.39, 0.6])
# Going with the traffic is moving like the vehicle itself, within these shares of the class's
# speeds along and across the road.
_TRAFFIC_SHARES = (0.18, 0.15)
# A cyclist beside fast traffic does not keep up: no speed exceeds this many of the class's sigmas.
_FASTEST_SIGMAS = 3.0

# The headings to choose from, and how unlikely each is: most vehicles line up with the road or
# stand across it.
_HEADINGS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75, 90])
_HEADING_COSTS = np.array([0, 2, 2, 4, 4, 5, 5, 5, 5, 4.5, 4.5, 3])
_HEADING_SIGMA_RAD = 0.14
# How well a box's width agrees with the class's usual size, as a share of that width.
_WIDTH_SHARE = 0.13
# A tall vehicle tends to be long and wide too.
_SIZE_CORRELATION = 0.43
# A share of the range: so wide that the box alone decides.
_GUESS_SHARE = 0.4
_ACCELERATION_SIGMA_MPS2 = 0.47


@compiled
def start(
    filters: Filters,
    rows: Ints,
    measurements: Measurements,
    sigmas: Floats,
    viewpoint: Viewpoint,
    step: Step,
    noise_scale: float,
) -> None:
    """Set the filters in these rows, each from one sighting."""
    for box, row in enumerate(rows):
        label = filters.labels[row] = measurements.labels[box]
        guess = _guess(measurements.edges[box], measurements.cut[box], label, viewpoint)
        doubt = _prior_covariance(guess, label, viewpoint, noise_scale)
        mean, covariance = _fit(guess, doubt, measurements.edges[box], sigmas[box], viewpoint)
        odds = _odds(mean, label, step)
        for mode in range(MODES):
            filters.probabilities[row, mode] = odds[mode] / (odds[0] + odds[1] + odds[2])
            for i in range(STATES):
                filters.means[row, mode, i] = mean[i]
                for j in range(STATES):
                    filters.covariances[row, mode, i, j] = covariance[i, j]
            if mode != STANDING:
                moving = filters.means[row, mode], filters.covariances[row, mode]
                _set_off(*moving, mode, label, step)


@compiled
def _odds(state: Floats, label: int, step: Step) -> Floats:
    odds = _IN_LANE if abs(state[Y]) < _HALF_LANE_M else _OFF_LANE
    odds = _ON_FOOT if label == PERSON else odds
    odds = (odds if step.speed_known else _RELATIVE).copy()
    odds[CRUISING] /= _remoteness(state)
    return odds


@compiled
def _remoteness(state: Floats) -> float:
    return float(max(state[X] / _FOLLOWING_M, 1.0))


@compiled
def _guess(edges: Floats, cut: Bools, label: int, viewpoint: Viewpoint) -> Floats:
    """Place a cuboid of the usual size behind a box, at the heading that fits its width."""
    guess, least_cost = np.zeros(STATES), math.inf
    for axis in range(3):
        guess[LENGTH + axis] = SIZES_M[label, axis]
    length, width, height = guess[LENGTH], guess[LENGTH + 1], guess[LENGTH + 2]
    near = height / (edges[BOTTOM] - edges[TOP])
    if cut[BOTTOM]:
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
        misfit = (from_left - from_right) / (_WIDTH_SHARE * (to_left + to_right))
        if cut[LEFT] or cut[RIGHT]:
            misfit = min(misfit, 0.0)
        cost = _HEADING_COSTS[choice] + (0.0 if label == PERSON else misfit**2)
        if cost < least_cost:
            trust_right = (1.0 + cut[LEFT] - cut[RIGHT]) / 2
            across = from_left + trust_right * (from_right - from_left)
            guess[X] = viewpoint.x_m + depth * cos_yaw + across * sin_yaw
            guess[Y] = viewpoint.y_m + depth * sin_yaw - across * cos_yaw
            guess[HEADING], least_cost = heading, cost
    return guess


@compiled
def _prior_covariance(
    guess: Floats, label: int, viewpoint: Viewpoint, noise_scale: float
) -> Floats:
    covariance = np.zeros((STATES, STATES))
    range_m = math.hypot(guess[X] - viewpoint.x_m, guess[Y] - viewpoint.y_m)
    covariance[X, X] = covariance[Y, Y] = (_GUESS_SHARE * range_m) ** 2
    covariance[HEADING, HEADING] = _HEADING_SIGMA_RAD**2
    for i in range(3):
        for j in range(3):
            product = SIZE_SIGMAS_M[label, i] * SIZE_SIGMAS_M[label, j]
            covariance[LENGTH + i, LENGTH + j] = product * (1.0 if i == j else _SIZE_CORRELATION)
    covariance[SLOPE, SLOPE] = SLOPE_SIGMA_RAD**2
    for edge in range(4):
        sigma = bias_sigma(label, edge, range_m, noise_scale)
        covariance[BIAS + edge, BIAS + edge] = sigma**2
    return covariance


@compiled
def _fit(
    guess: Floats, doubt: Floats, edges: Floats, sigmas: Floats, viewpoint: Viewpoint
) -> tuple[Floats, Floats]:
    """The iterated EKF: a second pass linearises about a state that already fits the box."""
    mean, covariance, innovation, jacobian = guess, doubt, np.zeros(4), np.zeros((4, STATES))
    for _ in range(2):
        outline(mean, viewpoint, innovation, jacobian)
        for edge in range(4):
            innovation[edge] = edges[edge] - innovation[edge]
            for i in range(STATES):
                innovation[edge] -= jacobian[edge, i] * (guess[i] - mean[i])
        mean, covariance = guess.copy(), doubt.copy()
        kalman.update(mean, covariance, innovation, jacobian, edge_covariance(sigmas))
    # No cuboid on the ground fits, say, a small box just ahead. The fit would turn it inside out.
    if min(mean[LENGTH], mean[LENGTH + 1], mean[LENGTH + 2]) < SMALLEST_M:
        return guess, doubt
    return mean, covariance


@compiled
def _set_off(mean: Floats, covariance: Floats, mode: int, label: int, step: Step) -> None:
    speed = SPEED_SIGMAS_MPS[label]
    if mode == CRUISING and label != PERSON:
        along, across = _TRAFFIC_SHARES[0] * _remoteness(mean), _TRAFFIC_SHARES[1]
        add_ellipse(covariance, VX, (along * speed) ** 2, (across * speed) ** 2, 0.0)
        mean[VX] = min(step.speed_mps, _FASTEST_SIGMAS * speed)
    else:
        add_ellipse(covariance, VX, speed**2, speed**2, 0.0)
    variance = (_ACCELERATION_SIGMA_MPS2 * AGILITIES[label]) ** 2
    add_ellipse(covariance, AX, variance, variance, 0.0)
