"""How road users move from frame to frame: standing, cruising or manoeuvring."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.results import EgoStep
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import bias_sigma
from gaze_fusion_ros.tracking.state import (
    AGILITIES,
    AX,
    AY,
    BIAS,
    CRUISING,
    HEADING,
    LENGTH,
    MODES,
    PERSON,
    SIZE_SIGMAS_M,
    SIZES_M,
    SLOPE,
    SLOPE_SIGMA_RAD,
    STANDING,
    STATES,
    VX,
    VY,
    Filters,
    X,
    Y,
)

# How long an acceleration lasts in each mode (Singer's model).
_ACCELERATION_S = np.array([1.0, 1.2, 2.2])
# The same for the ground's slope, and for the detector's error.
_SLOPE_S, _MISFIT_S = 35.0, 0.75
# Traffic moves as one: a road user that cruises at the vehicle's speed, to within about this, tends
# to share its acceleration.
_IN_STEP_MPS = 4.5
# No road user is quite a cuboid, so what was learnt of its size fades back to the class's.
_SIZE_S = np.array([2.1, 6.1, 40.0])

# The drifts and rates below are fitted to real drives and simulated conflicts (docs/tracking.md).
# Drift in one second, standing, cruising and manoeuvring. A car's pedals act along its length and
# its steering across it, and only as far as it rolls: fully from about this speed.
_VELOCITY_DRIFT_MPS = np.array([0.044, 0.28, 0.1])
_PEDAL_DRIFT_MPS2 = np.array([0.075, 0.2, 2.8])
_STEERING_DRIFT_MPS2 = np.array([0.075, 2.0, 2.0])
_ROLLING_MPS = 1.3
_HEADING_DRIFT_RAD = np.array([0.16, 0.061, 0.034])
# People set off and stop within a step, in any direction.
_WALKING_DRIFT_MPS = np.array([0.015, 0.077, 0.74])
_POSITION_DRIFT_M = 0.083

# Relative motion also holds whatever the vehicle's own driver does, up to an emergency stop.
_OWN_PEDAL_DRIFT_MPS, _OWN_PEDAL_DRIFT_MPS2 = np.array([0, 1.0, 4.0]), np.array([0, 1.0, 3.0])
# How fast the vehicle's own travel becomes uncertain, as a share of its speed.
_TRAVEL_DRIFT = 0.0048
# The same for its heading, with a measured turn and with none. `turn_doubt` goes between them.
_KNOWN_TURN_DRIFT_RAD, _UNKNOWN_TURN_DRIFT_RAD = 0.0015, 0.03
# Without one, the turn shows up as a sideways velocity, which drifts as the driver steers.
_OWN_STEERING_DRIFT_RPS = 0.08

# Switches a second, to (rows) from (columns) standing, cruising and manoeuvring.
_SWITCH_RATES = np.array([[0.0, 0.081, 1.3], [0.11, 0.0, 0.077], [0.15, 0.063, 0.0]])
# Relative motion switches this many times as often, since either driver may cause it.
_RESTLESSNESS = 5.0
# Only a road user slower than about this can come to a stand from one frame to the next.
_STOPPING_MPS = 3.0
# Below this speed a sideways acceleration is no turn.
TURNING_MPS = 3.0
# A road user that is clearly moving, by this many standard deviations, soon points that way.
_CLEAR_SIGMAS, _ALIGN_S = 1.1, 0.16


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

    @staticmethod
    def of(step: EgoStep) -> Step:
        """Return the same step."""
        ego, known = step.state, (step.state is not None, step.turn_uncertainty)
        travel = (step.dt_s, *step.shift_m.tolist(), step.turn_rad, *step.tilt_rad.tolist())
        rates = (float(ego.velocity_mps[0]), ego.acceleration_mps2) if ego else (0.0, 0.0)
        return Step._make((*travel, *known, *rates))


@compiled
def predict(filters: Filters, step: Step, noise_scale: float) -> None:
    """Move every filter on by one frame, and into the vehicle's new axes."""
    for row, label in enumerate(filters.labels):
        means, covariances = filters.means[row], filters.covariances[row]
        kalman.mix(means, covariances, filters.probabilities[row], _switching(means, step))
        for mode in range(MODES):
            mean, covariance = means[mode], covariances[mode]
            matrix = transition(mean, mode, step)
            noise = _own_noise(mean, mode, label, step.dt_s)
            _add_ego_noise(noise, mean, mode, step)
            _add_lasting_noise(noise, matrix, math.hypot(mean[X], mean[Y]), label, noise_scale)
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
                mean[HEADING] += _alignment(mean, covariance, step.dt_s)
            if mode == CRUISING and label != PERSON:
                mean[AX] += _traffic_acceleration(mean, step)


@compiled
def transition(state: Floats, mode: int, step: Step) -> Floats:
    """Return the transition matrix at this state, with the turn of the vehicle's axes in it."""
    dt_s, matrix = step.dt_s, np.zeros((STATES, STATES))
    _put_turn(matrix, X, X, 1.0, -step.turn_rad)
    if mode != STANDING:
        lasts_s = _ACCELERATION_S[mode]
        fade = math.exp(-dt_s / lasts_s)
        gain_s = lasts_s * (1 - fade)
        if step.speed_known:
            # A sideways acceleration is a turn, which takes the heading and itself along.
            turning = dt_s / (state[VX] ** 2 + state[VY] ** 2 + TURNING_MPS**2)
            matrix[HEADING, AX], matrix[HEADING, AY] = -state[VY] * turning, state[VX] * turning
        own_turn_rad = matrix[HEADING, AX] * state[AX] + matrix[HEADING, AY] * state[AY]
        _put_turn(matrix, X, VX, dt_s, -step.turn_rad)
        _put_turn(matrix, X, AX, lasts_s * (dt_s - gain_s), -step.turn_rad)
        _put_turn(matrix, VX, VX, 1.0, -step.turn_rad)
        _put_turn(matrix, VX, AX, gain_s, -step.turn_rad)
        _put_turn(matrix, AX, AX, fade, own_turn_rad - step.turn_rad)
    matrix[HEADING, HEADING] = 1.0
    for axis in range(3):
        matrix[LENGTH + axis, LENGTH + axis] = math.exp(-dt_s / _SIZE_S[axis])
    matrix[SLOPE, SLOPE] = math.exp(-dt_s / _SLOPE_S)
    for index in range(BIAS, STATES):
        matrix[index, index] = math.exp(-dt_s / _MISFIT_S)
    return matrix


@compiled
def _switching(means: Floats, step: Step) -> Floats:
    """Return the probability of going to (rows) from (columns) each mode."""
    switching = np.zeros((MODES, MODES))
    for mode in range(MODES):
        slow = math.exp(-(means[mode, VX] ** 2 + means[mode, VY] ** 2) / (2 * _STOPPING_MPS**2))
        stays = 1.0
        for to in range(MODES):
            # Each chance levels off at a half, so that two of them never sum to more than one.
            rate = _SWITCH_RATES[to, mode] * (1.0 if step.speed_known else _RESTLESSNESS)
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
def _own_noise(state: Floats, mode: int, label: int, dt_s: float) -> Floats:
    """Return the covariance of what the road user decides to do."""
    noise, agility = np.zeros((STATES, STATES)), AGILITIES[label]
    add_ellipse(noise, X, _POSITION_DRIFT_M**2 * dt_s, _POSITION_DRIFT_M**2 * dt_s, 0.0)
    drift_mps = _WALKING_DRIFT_MPS[mode] if label == PERSON else agility * _VELOCITY_DRIFT_MPS[mode]
    add_ellipse(noise, VX, drift_mps**2 * dt_s, drift_mps**2 * dt_s, 0.0)
    squared_speed = state[VX] ** 2 + state[VY] ** 2
    rolling = squared_speed / (squared_speed + _ROLLING_MPS**2)
    pedal = (agility**2 * _PEDAL_DRIFT_MPS2[mode]) ** 2 * dt_s
    steering = (agility**2 * _STEERING_DRIFT_MPS2[mode]) ** 2 * dt_s * rolling
    add_ellipse(noise, AX, pedal, steering, state[HEADING])
    noise[HEADING, HEADING] = _HEADING_DRIFT_RAD[mode] ** 2 * dt_s
    return noise


@compiled
def _add_ego_noise(noise: Floats, state: Floats, mode: int, step: Step) -> None:
    """Add what is not known of the vehicle's own motion."""
    noise[X, X] += (_TRAVEL_DRIFT * step.ahead_m) ** 2 / max(step.dt_s, 1e-3)
    if not step.speed_known:
        noise[VX, VX] += _OWN_PEDAL_DRIFT_MPS[mode] ** 2 * step.dt_s
        noise[AX, AX] += _OWN_PEDAL_DRIFT_MPS2[mode] ** 2 * step.dt_s
    # An error in the vehicle's own turn swings every road user round it.
    swing, bearing = (state[X] ** 2 + state[Y] ** 2) * step.dt_s, math.atan2(state[Y], state[X])
    turn_drift = max(_KNOWN_TURN_DRIFT_RAD, step.turn_uncertainty * _UNKNOWN_TURN_DRIFT_RAD)
    add_ellipse(noise, X, 0.0, swing * turn_drift**2, bearing)
    add_ellipse(
        noise, VX, 0.0, swing * (step.turn_uncertainty * _OWN_STEERING_DRIFT_RPS) ** 2, bearing
    )


@compiled
def _add_lasting_noise(
    noise: Floats, matrix: Floats, range_m: float, label: int, noise_scale: float
) -> None:
    """Give size, slope and misfit back as much variance as their fading takes."""
    for index in range(LENGTH, STATES):
        if index < SLOPE:
            sigma = SIZE_SIGMAS_M[label, index - LENGTH]
        elif index == SLOPE:
            sigma = SLOPE_SIGMA_RAD
        else:
            sigma = bias_sigma(label, index - BIAS, range_m, noise_scale)
        noise[index, index] = sigma**2 * (1 - matrix[index, index] ** 2)


@compiled
def _traffic_acceleration(state: Floats, step: Step) -> float:
    """Return what replaces the acceleration that has faded in this step."""
    apart = ((state[VX] - step.speed_mps) ** 2 + state[VY] ** 2) / _IN_STEP_MPS**2
    faded = -math.expm1(-step.dt_s / _ACCELERATION_S[CRUISING])
    return faded * math.exp(-apart / 2) * step.acceleration_mps2


@compiled
def _alignment(state: Floats, covariance: Floats, dt_s: float) -> float:
    """Return the turn of the length axis towards the direction of travel, if that is clear."""
    doubt = covariance[VX, VX] + covariance[VY, VY] + _STOPPING_MPS**2
    squared_speed = state[VX] ** 2 + state[VY] ** 2
    clear = squared_speed / (squared_speed + _CLEAR_SIGMAS**2 * doubt)
    # The sine of twice the angle, because a box does not tell front from back.
    off = math.sin(2 * (math.atan2(state[VY], state[VX]) - state[HEADING])) / 2
    return float(-math.expm1(-dt_s / _ALIGN_S) * clear * off)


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
