"""A road user's first state, from one box and what is known of its class."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.box_noise import edge_covariance
from gaze_fusion_ros.tracking.measurement import BOTTOM, LEFT, RIGHT, TOP, outline
from gaze_fusion_ros.tracking.state import (
    AX,
    AY,
    CRUISING,
    HEADING,
    MANOEUVRING,
    MODES,
    POSITION,
    SIZE,
    SLOPE,
    SLOPE_SIGMA_RAD,
    STATES,
    VX,
    VY,
    Y,
    prior,
)
from gaze_fusion_ros.tracking.view import Sightings, View

# A new road user stands, or goes with the traffic, or does anything at all. Which is
# likeliest depends on whether it is in the vehicle's own lane.
_IN_LANE, _OFF_LANE = np.array([0.25, 0.45, 0.3]), np.array([0.55, 0.1, 0.35])
_HALF_LANE_M = 2.0
# Going with the traffic is moving like the vehicle itself, within this share of the class's speeds.
_TRAFFIC_SHARE = np.array([0.4, 0.2])
# A cyclist beside fast traffic does not keep up: no speed exceeds this many of the class's sigmas.
_FASTEST_SIGMAS = 3.0

# The headings to choose from, and how unlikely each is: most vehicles line up with the road or
# stand across it.
_HEADINGS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75, 90])
_HEADING_COSTS = np.array([0, 2, 2, 4, 4, 5, 5, 5, 5, 4.5, 4.5, 3])
_HEADING_SIGMA_RAD = 0.1
# How well a box's width agrees with the class's usual size, as a share of that width.
_WIDTH_SHARE = 0.13
# A tall vehicle tends to be long and wide too.
_SIZE_CORRELATION = 0.4 + 0.6 * np.eye(3)
# A share of the range: so wide that the box alone decides.
_GUESS_SHARE = 0.4
_ACCELERATION_SIGMA_MPS2 = 0.5


def first_states(
    sightings: Sightings, sigmas: Floats, view: View, ego_speed_mps: float
) -> kalman.Gaussians:
    """Return the state of each new road user in each mode."""
    guess = _guess(sightings, view)
    start = kalman.Gaussians(guess, _prior_covariance(guess, sightings, view))
    noise = edge_covariance(sigmas)
    state = start
    # The iterated EKF: a second pass linearises about a state that already fits the box.
    for _ in range(2):
        model = outline(state.mean, view)
        innovation = sightings.edges - model.value
        innovation -= kalman.transform(model.jacobian, guess - state.mean)
        state, _ = kalman.update(start, innovation, model.jacobian, noise)
    mean = np.repeat(state.mean[:, None], MODES, axis=1)
    covariance = np.repeat(state.covariance[:, None], MODES, axis=1)
    speed = prior("speed_sigma_mps", sightings.labels)
    riding = sightings.labels != Label.PERSON
    mean[:, CRUISING, VX] = riding * np.minimum(ego_speed_mps, _FASTEST_SIGMAS * speed)
    shares = np.where(riding[:, None], _TRAFFIC_SHARE, 1)
    covariance[:, CRUISING, [VX, VY], [VX, VY]] = (shares * speed[:, None]) ** 2
    covariance[:, MANOEUVRING, [VX, VY], [VX, VY]] = speed[:, None] ** 2
    acceleration = _ACCELERATION_SIGMA_MPS2 * prior("agility", sightings.labels)
    covariance[:, CRUISING:, AX, AX] = covariance[:, CRUISING:, AY, AY] = acceleration[:, None] ** 2
    return kalman.Gaussians(mean, covariance)


def mode_prior(means: Floats) -> Floats:
    """Return each new road user's probability of being in each mode."""
    return np.where(np.abs(means[:, :1, Y]) < _HALF_LANE_M, _IN_LANE, _OFF_LANE)


def _guess(sightings: Sightings, view: View) -> Floats:
    """Place a cuboid of the usual size behind each box, at the heading that fits its width."""
    edges, size = sightings.edges, prior("size_m", sightings.labels)
    length, width, height = size.T[..., None]
    near = height / (edges[:, BOTTOM, None] - edges[:, TOP, None])
    # A box that is cut at the bottom is at most as far as the ground at the image's border.
    ground = view.height_m / np.maximum(edges[:, BOTTOM, None], 1e-3)
    near = np.where(sightings.cut[:, BOTTOM, None], np.minimum(near, 0.9 * ground), near)
    cos, sin = np.cos(_HEADINGS - view.yaw_rad), np.sin(_HEADINGS - view.yaw_rad)
    depth = near + (length * np.abs(cos) + width * np.abs(sin)) / 2

    # The centre's place across the view if the cuboid touches the left edge, or the right one.
    x = edges[:, [LEFT, RIGHT]].T[..., None]
    reach = (length * np.abs(sin + x * cos) + width * np.abs(cos - x * sin)) / 2
    from_left, from_right = x[0] * depth + reach[0], x[1] * depth - reach[1]
    misfit = (from_left - from_right) / (_WIDTH_SHARE * (reach[0] + reach[1]))
    cut_left, cut_right = sightings.cut[:, LEFT, None], sightings.cut[:, RIGHT, None]
    misfit = np.where(cut_left | cut_right, np.minimum(misfit, 0), misfit)
    misfit[sightings.labels == Label.PERSON] = 0
    best = (misfit**2 + _HEADING_COSTS).argmin(axis=1)
    right = (from_left + from_right + (from_right - from_left) * (1.0 * cut_left - cut_right)) / 2

    rows = np.arange(len(sightings))
    guess = np.zeros((len(sightings), STATES))
    guess[:, POSITION] = np.array([depth[rows, best], -right[rows, best]]).T @ view.axes.T
    guess[:, POSITION] += view.origin_m
    guess[:, HEADING], guess[:, SIZE] = _HEADINGS[best], size
    return guess


def _prior_covariance(guess: Floats, sightings: Sightings, view: View) -> Floats:
    range_m = np.hypot(*(guess[:, POSITION] - view.origin_m).T)
    covariance = np.zeros((len(guess), STATES, STATES))
    covariance[:, POSITION, POSITION] = (_GUESS_SHARE * range_m[:, None, None]) ** 2 * np.eye(2)
    covariance[:, HEADING, HEADING] = _HEADING_SIGMA_RAD**2
    size_sigmas = prior("size_sigma_m", sightings.labels)
    covariance[:, SIZE, SIZE] = kalman.outer(size_sigmas) * _SIZE_CORRELATION
    covariance[:, SLOPE, SLOPE] = SLOPE_SIGMA_RAD**2
    return covariance
