"""How road users move from frame to frame: standing, cruising or manoeuvring."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.arrays import Floats, Ints
from gaze_fusion_ros.geometry.angles import turn
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.ego import EgoStep
from gaze_fusion_ros.tracking.state import (
    ACCELERATION,
    AX,
    CRUISING,
    HEADING,
    MANOEUVRING,
    MODES,
    POSITION,
    SIZE,
    SLOPE,
    SLOPE_SIGMA_RAD,
    STANDING,
    STATES,
    VELOCITY,
    VX,
    VY,
    X,
    Y,
    prior,
)

# How long an acceleration lasts (Singer's model), and how long the ground's slope stays the same.
_ACCELERATION_S = 3.0
_SLOPE_S = 12.0
# Drift in one second, for a car in each mode. Manoeuvring is braking or pulling away: it adds
# drift along the length axis only, or the precise sideways measurements would always vote it down.
_POSITION_DRIFT_M = 0.05
_VELOCITY_DRIFT_MPS = np.array([0.05, 0.3, 0.3])
_ACCELERATION_DRIFT_MPS2 = np.array([0.075, 0.75, 0.75])
_HEADING_DRIFT_RAD = np.array([0.02, 0.05, 0.05])
_PEDAL_DRIFT_MPS2 = 2.8
# Relative motion also holds whatever the vehicle's own driver does, up to an emergency stop.
_OWN_PEDAL_DRIFT_MPS, _OWN_PEDAL_DRIFT_MPS2 = 3.0, 3.0
# No road user is quite a cuboid, so what was learnt of its size fades back to the class's.
_SIZE_S = np.array([5.0, 5.0, 30.0])
# How fast the vehicle's own heading becomes uncertain, with and without a measured turn.
_KNOWN_TURN_DRIFT_RAD, _UNKNOWN_TURN_DRIFT_RAD = 0.003, 0.03
# Without one, the turn shows up as a sideways velocity, which drifts as the driver steers.
_STEERING_DRIFT_RPS = 0.08
# Switches a second, to (rows) from (columns) standing, cruising and manoeuvring.
_SWITCH_RATES = np.array([[0.0, 0.075, 0.3], [0.01, 0.0, 0.5], [0.025, 0.4, 0.0]])
# Only a road user slower than about this can come to a stand from one frame to the next.
_STOPPING_MPS = 1.0
# A road user that is clearly moving, by this many standard deviations, soon points that way.
_CLEAR_SIGMAS, _STEER_S = 2.0, 0.3
_DIAGONAL = np.arange(STATES)


def predict(
    modes: kalman.Gaussians, probabilities: Floats, labels: Ints, step: EgoStep
) -> tuple[kalman.Gaussians, Floats]:
    """Return each mode's state in the vehicle's new axes, and the modes' probabilities."""
    if step.velocity_offset_mps is not None:
        modes.mean[..., VELOCITY] += step.velocity_offset_mps
    mixed, probabilities = kalman.mix(modes, probabilities, _switching(modes.mean, step))
    noise = _noise(mixed.mean, labels, step)
    predicted = kalman.predict(mixed, transition(step.dt_s, step.turn_rad), noise)
    predicted.mean[..., POSITION] -= step.shift_m @ turn(step.turn_rad)
    predicted.mean[..., HEADING] -= step.turn_rad
    places_m = predicted.mean[..., POSITION]
    ranges_m = np.maximum(np.hypot(places_m[..., 0], places_m[..., 1]), 1)
    predicted.mean[..., SLOPE] += places_m @ step.tilt_rad / ranges_m
    if step.state is not None:
        predicted.mean[..., HEADING] += _steer(predicted, step.dt_s)
    predicted.mean[..., SIZE] += -np.expm1(-step.dt_s / _SIZE_S) * prior("size_m", labels)[:, None]
    return predicted, probabilities


def travel(times_s: Floats, lasting_s: float) -> Floats:
    """Return how far a unit acceleration that fades with this time constant carries."""
    distance: Floats = lasting_s * (times_s + lasting_s * np.expm1(-times_s / lasting_s))
    return distance


def transition(dt_s: float, turn_rad: float) -> Floats:
    """Return each mode's transition matrix, with the turn of the vehicle's axes in it."""
    fade = math.exp(-dt_s / _ACCELERATION_S)
    gain_s = _ACCELERATION_S * (1 - fade)
    axis = np.zeros((MODES, 3, 3))
    axis[STANDING, 0, 0] = 1
    axis[[CRUISING, MANOEUVRING]] = [
        [1, dt_s, _ACCELERATION_S * (dt_s - gain_s)],
        [0, 1, gain_s],
        [0, 0, fade],
    ]
    matrices = np.zeros((MODES, STATES, STATES))
    planar = np.einsum("mij,ab->miajb", axis, turn(-turn_rad))
    matrices[:, :HEADING, :HEADING] = planar.reshape(MODES, HEADING, HEADING)
    matrices[:, _DIAGONAL[HEADING:], _DIAGONAL[HEADING:]] = 1
    matrices[:, SLOPE, SLOPE] = math.exp(-dt_s / _SLOPE_S)
    matrices[:, SIZE, SIZE] *= np.exp(-dt_s / _SIZE_S)
    return matrices


def _steer(modes: kalman.Gaussians, dt_s: float) -> Floats:
    """Return the turn of each length axis towards the direction of travel, if that is clear."""
    vx, vy = modes.mean[..., VX], modes.mean[..., VY]
    doubt = modes.covariance[..., VX, VX] + modes.covariance[..., VY, VY] + _STOPPING_MPS**2
    squared_speed = vx**2 + vy**2
    clear = squared_speed / (squared_speed + _CLEAR_SIGMAS**2 * doubt)
    # The sine of twice the angle, because a box does not tell front from back.
    off = np.sin(2 * (np.arctan2(vy, vx) - modes.mean[..., HEADING])) / 2
    steer: Floats = -math.expm1(-dt_s / _STEER_S) * clear * off
    return steer


def _switching(means: Floats, step: EgoStep) -> Floats:
    """Return the probability of going to (rows) from (columns) each mode, for each track."""
    # Each chance levels off at a half, so that two of them never sum to more than one.
    chances = -np.expm1(-2 * _SWITCH_RATES * max(step.dt_s, 1e-3)) / 2
    switching = np.repeat(chances[None], len(means), axis=0)
    slow = np.exp(-(means[..., VX] ** 2 + means[..., VY] ** 2) / (2 * _STOPPING_MPS**2))
    switching[:, STANDING] *= slow + 1e-3
    if step.state is None:
        # Nothing can be known to stand while the vehicle's own speed is unknown.
        switching[:, STANDING] *= 1e-6
        switching[:, CRUISING:, STANDING] = 0.5 - 1e-6
    switching[:, _DIAGONAL[:MODES], _DIAGONAL[:MODES]] = 1 - switching.sum(axis=1)
    return switching


def _noise(means: Floats, labels: Ints, step: EgoStep) -> Floats:
    drift = np.empty((*means.shape[:-1], STATES))
    agility = prior("agility", labels)[:, None, None]
    drift[..., POSITION] = _POSITION_DRIFT_M
    drift[..., VELOCITY] = agility * _VELOCITY_DRIFT_MPS[:, None]
    drift[..., ACCELERATION] = agility**2 * _ACCELERATION_DRIFT_MPS2[:, None]
    drift[..., HEADING] = _HEADING_DRIFT_RAD
    drift[..., SIZE] = prior("size_sigma_m", labels)[:, None] * np.sqrt(2 / _SIZE_S)
    drift[..., SLOPE] = SLOPE_SIGMA_RAD * math.sqrt(2 / _SLOPE_S)
    noise = np.zeros((*means.shape, STATES))
    noise[..., _DIAGONAL, _DIAGONAL] = drift**2 * step.dt_s
    heading = means[:, MANOEUVRING, HEADING]
    pedal = np.array([np.cos(heading), np.sin(heading)]).T * agility[:, 0] ** 2 * _PEDAL_DRIFT_MPS2
    noise[:, MANOEUVRING, ACCELERATION, ACCELERATION] += kalman.outer(pedal) * step.dt_s
    if step.state is None:
        noise[:, MANOEUVRING, VX, VX] += _OWN_PEDAL_DRIFT_MPS**2 * step.dt_s
        noise[:, MANOEUVRING, AX, AX] += _OWN_PEDAL_DRIFT_MPS2**2 * step.dt_s
    # An error in the vehicle's own turn swings every road user round it.
    swing = kalman.outer(means[..., [Y, X]] * (-1, 1)) * step.dt_s
    turn_drift = _KNOWN_TURN_DRIFT_RAD if step.turn_known else _UNKNOWN_TURN_DRIFT_RAD
    noise[..., POSITION, POSITION] += swing * turn_drift**2
    if not step.turn_known:
        noise[..., VELOCITY, VELOCITY] += swing * _STEERING_DRIFT_RPS**2
    return noise
