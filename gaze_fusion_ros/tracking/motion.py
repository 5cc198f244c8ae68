"""The IMM's prediction step, with a mode each for standing, cruising and manoeuvring."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.geometry.angles import turned
from gaze_fusion_ros.results import EgoStep
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import bias_sigma
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import (
    AX,
    AY,
    BIAS,
    CRUISING,
    HEADING,
    LENGTH,
    MODES,
    PERSON,
    SIZES_M,
    SLOPE,
    STANDING,
    STATES,
    VX,
    VY,
    Filters,
    X,
    Y,
)


class Step(NamedTuple):
    """An `EgoStep` in plain numbers, for compiled code."""

    dt_s: float
    ahead_m: float
    aside_m: float
    turn_rad: float
    rise_ahead_rad: float
    rise_left_rad: float
    speed_known: bool
    turn_uncertainty: float
    speed_mps: float
    acceleration_mps2: float
    speed_sigma_mps: float
    has_speed: bool
    """However rough it is. Otherwise velocities are relative."""
    has_flow: bool = False

    @staticmethod
    def of(step: EgoStep, parameters: TrackingParameters, *, has_flow: bool) -> Step:
        """Return the same step. A guessed camera's speed is too rough to tell what stands."""
        travel = (step.dt_s, *step.shift_m.tolist(), step.turn_rad, *step.tilt_rad.tolist())
        if not (ego := step.state):
            rest = False, step.turn_uncertainty, 0.0, 0.0, parameters.ego_speed_sigma_mps, False
            return Step._make((*travel, *rest, has_flow))
        speed_mps, sigma_mps = float(ego.velocity_mps[0]), math.sqrt(ego.covariance[3, 3])
        least_mps, share = parameters.known_speed_sigmas
        is_known = ego.source != "camera" or sigma_mps <= least_mps + share * abs(speed_mps)
        rest = is_known, step.turn_uncertainty, speed_mps, ego.acceleration_mps2, sigma_mps, True
        return Step._make((*travel, *rest, has_flow))

    def after(self, earlier: Step) -> Step:
        """Return the travel of the two steps as one."""
        ahead_m, aside_m = turned(self.ahead_m, self.aside_m, earlier.turn_rad)
        return self._replace(
            dt_s=earlier.dt_s + self.dt_s,
            ahead_m=earlier.ahead_m + ahead_m,
            aside_m=earlier.aside_m + aside_m,
            turn_rad=earlier.turn_rad + self.turn_rad,
        )


@compiled
def predict(
    filters: Filters, step: Step, noise_scale: float, parameters: TrackingParameters
) -> None:
    """Move every filter on by one frame, and into the vehicle's new axes."""
    for row, label in enumerate(filters.labels):
        means, covariances = filters.means[row], filters.covariances[row]
        kalman.mix(
            means, covariances, filters.probabilities[row], _switching(means, step, parameters)
        )
        for mode in range(MODES):
            mean, covariance = means[mode], covariances[mode]
            matrix = transition(mean, mode, step, parameters)
            noise = _process_noise(mean, mode, label, step.dt_s, parameters)
            _add_ego_noise(noise, mean, mode, step, parameters)
            _add_markov_noise(
                noise, matrix, math.hypot(mean[X], mean[Y]), label, noise_scale, parameters
            )
            mean[X] -= step.ahead_m
            mean[Y] -= step.aside_m
            kalman.predict(mean, covariance, matrix, noise)
            for axis in range(3):
                size = LENGTH + axis
                mean[size] += (1 - matrix[size, size]) * SIZES_M[label, axis]
            rise_m = mean[X] * step.rise_ahead_rad + mean[Y] * step.rise_left_rad
            mean[SLOPE] += rise_m / max(math.hypot(mean[X], mean[Y]), 1.0)
            mean[HEADING] -= step.turn_rad
            if step.speed_known:
                mean[HEADING] += _alignment(mean, covariance, step.dt_s, parameters)
            if mode == CRUISING and label != PERSON:
                mean[AX] += _traffic_acceleration(mean, step, parameters)


@compiled
def transition(state: Floats, mode: int, step: Step, parameters: TrackingParameters) -> Floats:
    """Return the transition matrix at this state, with the turn of the vehicle's axes in it."""
    dt_s, matrix = step.dt_s, np.zeros((STATES, STATES))
    _put_turn(matrix, X, X, 1.0, -step.turn_rad)
    if mode != STANDING:
        lasts_s = parameters.acceleration_time_s[mode]
        fade = math.exp(-dt_s / lasts_s)
        gain_s = lasts_s * (1 - fade)
        if step.speed_known:
            # A sideways acceleration is a turn, which takes the heading and itself along.
            turning = dt_s / (state[VX] ** 2 + state[VY] ** 2 + parameters.turning_mps**2)
            matrix[HEADING, AX], matrix[HEADING, AY] = -state[VY] * turning, state[VX] * turning
        own_turn_rad = matrix[HEADING, AX] * state[AX] + matrix[HEADING, AY] * state[AY]
        _put_turn(matrix, X, VX, dt_s, -step.turn_rad)
        _put_turn(matrix, X, AX, lasts_s * (dt_s - gain_s), -step.turn_rad)
        _put_turn(matrix, VX, VX, 1.0, -step.turn_rad)
        _put_turn(matrix, VX, AX, gain_s, -step.turn_rad)
        _put_turn(matrix, AX, AX, fade, own_turn_rad - step.turn_rad)
    matrix[HEADING, HEADING] = 1.0
    for axis in range(3):
        matrix[LENGTH + axis, LENGTH + axis] = math.exp(-dt_s / parameters.size_time_s[axis])
    matrix[SLOPE, SLOPE] = math.exp(-dt_s / parameters.slope_time_s)
    for index in range(BIAS, STATES):
        matrix[index, index] = math.exp(-dt_s / parameters.bias_time_s)
    return matrix


@compiled
def _switching(means: Floats, step: Step, parameters: TrackingParameters) -> Floats:
    """Return the probability of going to (rows) from (columns) each mode."""
    switching = np.zeros((MODES, MODES))
    for mode in range(MODES):
        slow = math.exp(
            -(means[mode, VX] ** 2 + means[mode, VY] ** 2) / (2 * parameters.stopping_mps**2)
        )
        stays = 1.0
        for to in range(MODES):
            # Each chance levels off at a half, so that two of them never sum to more than one.
            rate = parameters.switch_rates_per_s[to][mode] * (
                1.0 if step.speed_known else parameters.relative_switch_factor
            )
            chance = -math.expm1(-2 * rate * max(step.dt_s, 1e-3)) / 2
            # Nothing can be known to stand while the vehicle's own speed is unknown.
            if to == STANDING:
                chance *= (slow + 1e-3) * (1.0 if step.speed_known else 1e-6)
            elif mode == STANDING and not step.speed_known:
                chance = 0.5 - 1e-6
            switching[to, mode] = chance
            stays -= chance
        switching[mode, mode] = stays
    return switching


@compiled
def _process_noise(
    state: Floats, mode: int, label: int, dt_s: float, parameters: TrackingParameters
) -> Floats:
    """Return the process noise of the road user's own motion."""
    noise, agility = np.zeros((STATES, STATES)), parameters.agility[label]
    add_ellipse(
        noise, X, parameters.position_noise_m**2 * dt_s, parameters.position_noise_m**2 * dt_s, 0.0
    )
    noise_mps = (
        parameters.pedestrian_velocity_noise_mps[mode]
        if label == PERSON
        else agility * parameters.velocity_noise_mps[mode]
    )
    add_ellipse(noise, VX, noise_mps**2 * dt_s, noise_mps**2 * dt_s, 0.0)
    squared_speed = state[VX] ** 2 + state[VY] ** 2
    rolling = squared_speed / (squared_speed + parameters.rolling_mps**2)
    longitudinal = (agility**2 * parameters.longitudinal_noise_mps2[mode]) ** 2 * dt_s
    lateral = (agility**2 * parameters.lateral_noise_mps2[mode]) ** 2 * dt_s * rolling
    add_ellipse(noise, AX, longitudinal, lateral, state[HEADING])
    noise[HEADING, HEADING] = parameters.heading_noise_rad[mode] ** 2 * dt_s
    return noise


@compiled
def _add_ego_noise(
    noise: Floats, state: Floats, mode: int, step: Step, parameters: TrackingParameters
) -> None:
    """Add what is not known of the vehicle's own motion."""
    noise[X, X] += (parameters.ego_travel_noise * step.ahead_m) ** 2 / max(step.dt_s, 1e-3)
    if not step.speed_known:
        noise[VX, VX] += parameters.relative_velocity_noise_mps[mode] ** 2 * step.dt_s
        noise[AX, AX] += parameters.relative_acceleration_noise_mps2[mode] ** 2 * step.dt_s
    # An error in the vehicle's own turn swings every road user round it.
    swing, bearing = (state[X] ** 2 + state[Y] ** 2) * step.dt_s, math.atan2(state[Y], state[X])
    yaw_noise_rad = max(
        parameters.ego_yaw_noise_rad, step.turn_uncertainty * parameters.unmeasured_yaw_noise_rad
    )
    add_ellipse(noise, X, 0.0, swing * yaw_noise_rad**2, bearing)
    add_ellipse(
        noise,
        VX,
        0.0,
        swing * (step.turn_uncertainty * parameters.unmeasured_yaw_rate_noise_rps) ** 2,
        bearing,
    )


@compiled
def _add_markov_noise(
    noise: Floats,
    matrix: Floats,
    range_m: float,
    label: int,
    noise_scale: float,
    parameters: TrackingParameters,
) -> None:
    """Keep the variance of size, slope and bias, which are Gauss-Markov states, stationary."""
    for index in range(LENGTH, STATES):
        if index < SLOPE:
            sigma = parameters.size_sigmas_m[label][index - LENGTH]
        elif index == SLOPE:
            sigma = parameters.slope_sigma_rad
        else:
            sigma = bias_sigma(label, index - BIAS, range_m, noise_scale, parameters)
        noise[index, index] = sigma**2 * (1 - matrix[index, index] ** 2)


@compiled
def _traffic_acceleration(state: Floats, step: Step, parameters: TrackingParameters) -> float:
    """Return what replaces the acceleration that has faded in this step."""
    apart = ((state[VX] - step.speed_mps) ** 2 + state[VY] ** 2) / parameters.platoon_mps**2
    faded = -math.expm1(-step.dt_s / parameters.acceleration_time_s[CRUISING])
    return faded * math.exp(-apart / 2) * step.acceleration_mps2


@compiled
def _alignment(
    state: Floats, covariance: Floats, dt_s: float, parameters: TrackingParameters
) -> float:
    """Return the turn of the length axis towards the direction of travel, if that is clear."""
    variance = covariance[VX, VX] + covariance[VY, VY] + parameters.stopping_mps**2
    squared_speed = state[VX] ** 2 + state[VY] ** 2
    clear = squared_speed / (squared_speed + parameters.alignment_sigmas**2 * variance)
    # The sine of twice the angle, because a box does not tell front from back.
    off = math.sin(2 * (math.atan2(state[VY], state[VX]) - state[HEADING])) / 2
    return float(-math.expm1(-dt_s / parameters.alignment_time_s) * clear * off)


@compiled
def add_ellipse(matrix: Floats, at: int, along: float, across: float, angle_rad: float) -> None:
    """Add variances along and across a direction to the 2x2 block at this index."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    matrix[at, at] += along * cos**2 + across * sin**2
    matrix[at + 1, at + 1] += along * sin**2 + across * cos**2
    matrix[at, at + 1] += (along - across) * cos * sin
    matrix[at + 1, at] += (along - across) * cos * sin


@compiled
def _put_turn(matrix: Floats, row: int, column: int, scale: float, angle_rad: float) -> None:
    cos, sin = scale * math.cos(angle_rad), scale * math.sin(angle_rad)
    matrix[row, column], matrix[row, column + 1] = cos, -sin
    matrix[row + 1, column], matrix[row + 1, column + 1] = sin, cos
