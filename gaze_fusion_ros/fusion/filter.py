"""The filter behind an object list: an IMM of standing, cruising and manoeuvring points.

A state is position, velocity and acceleration in the frame of `poses`. Measurements are scalars
along the axes of their noise, taken one by one, which needs no matrix inverse and no allocation.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled

POSITION, VELOCITY, ACCELERATION, STATES = 0, 2, 4, 6
"""Where each pair of x and y begins."""
STANDING, CRUISING, MANOEUVRING, MODES = range(4)
X, Y, ANGLE, ALONG, ACROSS = range(5)
"""A measured vector's row: its value, its noise's first axis, and the variances on the two axes."""

# By mode, and over one second. The centre of a cluster wanders as other sides come into view.
_POSITION_NOISE_M = (0.07, 0.07, 0.07)
_VELOCITY_NOISE_MPS = (0.05, 0.2, 0.6)
# A manoeuvre reaches an emergency stop's deceleration within about a second.
_ACCELERATION_NOISE_MPS2 = (0.1, 0.3, 3.5)
_ACCELERATION_LASTS_S = (1.0, 1.0, 3.0)
# From (rows) and to (columns). What stands sets off by a manoeuvre, and stops by one.
_SWITCH_RATES_PER_S = np.array([[0.0, 0.02, 0.1], [0.02, 0.0, 0.15], [0.2, 0.5, 0.0]])
_BIRTH_ODDS = (0.5, 0.4, 0.1)
_BIRTH_SIGMAS_MPS2 = (0.1, 0.3, 1.5)
# An acceleration is reported as far as it stands out from this many standard deviations.
_SHRINKAGE_SIGMAS = 0.7


class ImmFilters(NamedTuple):
    """Parallel arrays. The first axis is the track, and the second the mode."""

    means: Floats
    covariances: Floats
    probabilities: Floats


@compiled
def start(positions: Floats, velocities: Floats, speed_sigmas_mps: Floats) -> ImmFilters:
    """Return a filter for each measurement. A velocity of NaN is not known."""
    count = len(positions)
    filters = ImmFilters(
        np.zeros((count, MODES, STATES)),
        np.zeros((count, MODES, STATES, STATES)),
        np.zeros((count, MODES)),
    )
    for row in range(count):
        for mode in range(MODES):
            speed_mps = _VELOCITY_NOISE_MPS[mode] if mode == STANDING else speed_sigmas_mps[row]
            for axis in range(2):
                filters.means[row, mode, axis] = positions[row, axis]
                for at, sigma in enumerate((100.0, speed_mps, _BIRTH_SIGMAS_MPS2[mode])):
                    filters.covariances[row, mode, 2 * at + axis, 2 * at + axis] = sigma**2
            filters.probabilities[row, mode] = _BIRTH_ODDS[mode]
    correct(filters, np.arange(count), positions, velocities)
    return filters


@compiled
def predict(filters: ImmFilters, dt_s: float, travel_sigma_m: float) -> None:
    """Move on in time. `travel_sigma_m` is the error of the vehicle's own travel meanwhile."""
    switching = np.zeros((MODES, MODES))
    for source in range(MODES):
        switching[source, source] = 1.0
        for to in range(MODES):
            share = -math.expm1(-_SWITCH_RATES_PER_S[source, to] * dt_s) / 2
            switching[to, source] += share
            switching[source, source] -= share
    for row in range(len(filters.means)):
        means, covariances = filters.means[row], filters.covariances[row]
        kalman.mix(means, covariances, filters.probabilities[row], switching)
        for mode in range(MODES):
            kept = 0.0 if mode == STANDING else 1.0
            fade = kept * math.exp(-dt_s / _ACCELERATION_LASTS_S[mode])
            _advance(means[mode], covariances[mode], kept * dt_s, kept, fade)
            for axis in range(2):
                position, velocity, acceleration = axis, VELOCITY + axis, ACCELERATION + axis
                covariance = covariances[mode]
                covariance[position, position] += (
                    _POSITION_NOISE_M[mode] ** 2 * dt_s + travel_sigma_m**2
                )
                covariance[velocity, velocity] += _VELOCITY_NOISE_MPS[mode] ** 2 * dt_s
                covariance[acceleration, acceleration] += _ACCELERATION_NOISE_MPS2[mode] ** 2 * dt_s


@compiled
def correct(filters: ImmFilters, rows: Ints, positions: Floats, velocities: Floats) -> None:
    """Give each of these rows its measurement. One for a row of -1 is left out."""
    gains, log_likelihoods = np.zeros(STATES), np.zeros(MODES)
    for index, row in enumerate(rows):
        if row < 0:
            continue
        for mode in range(MODES):
            mean, covariance = filters.means[row, mode], filters.covariances[row, mode]
            log_likelihoods[mode] = _measure(mean, covariance, POSITION, positions[index], gains)
            if not math.isnan(velocities[index, X]):
                log_likelihoods[mode] += _measure(
                    mean, covariance, VELOCITY, velocities[index], gains
                )
        kalman.reweigh(filters.probabilities[row], log_likelihoods)


@compiled
def blended(filters: ImmFilters, ahead_s: float) -> tuple[Floats, Floats]:
    """Return each track's state and covariance over all modes, so long after the filter's time."""
    count = len(filters.means)
    states, covariances = np.zeros((count, STATES)), np.zeros((count, STATES, STATES))
    for row in range(count):
        state, covariance = states[row], covariances[row]
        kalman.blend(
            filters.means[row],
            filters.covariances[row],
            filters.probabilities[row],
            state,
            covariance,
        )
        square = state[ACCELERATION] ** 2 + state[ACCELERATION + 1] ** 2
        variance = covariance[ACCELERATION, ACCELERATION] + covariance[-1, -1]
        share = square / (square + _SHRINKAGE_SIGMAS**2 * variance / 2)
        state[ACCELERATION] *= share
        state[ACCELERATION + 1] *= share
        _advance(state, covariance, ahead_s, 1.0, 1.0)
    return states, covariances


@compiled
def _advance(mean: Floats, covariance: Floats, dt_s: float, kept: float, fade: float) -> None:
    """Set x = F x and P = F P F', for an F that keeps these shares of velocity and acceleration."""
    for axis in range(2):
        p, v, a = axis, VELOCITY + axis, ACCELERATION + axis
        mean[p] += (mean[v] + mean[a] * dt_s / 2) * dt_s
        mean[v], mean[a] = kept * mean[v] + mean[a] * dt_s, fade * mean[a]
        for i in range(STATES):
            covariance[p, i] += (covariance[v, i] + covariance[a, i] * dt_s / 2) * dt_s
            covariance[v, i] = kept * covariance[v, i] + covariance[a, i] * dt_s
            covariance[a, i] *= fade
        for i in range(STATES):
            covariance[i, p] += (covariance[i, v] + covariance[i, a] * dt_s / 2) * dt_s
            covariance[i, v] = kept * covariance[i, v] + covariance[i, a] * dt_s
            covariance[i, a] *= fade


@compiled
def _measure(mean: Floats, covariance: Floats, at: int, vector: Floats, gains: Floats) -> float:
    """Take a measurement of one pair of states. Return its log likelihood, up to a constant."""
    cos, sin = math.cos(vector[ANGLE]), math.sin(vector[ANGLE])
    chi2, determinant = 0.0, 1.0
    for variance in (vector[ALONG], vector[ACROSS]):
        for i in range(STATES):
            gains[i] = cos * covariance[at, i] + sin * covariance[at + 1, i]
        spread = cos * gains[at] + sin * gains[at + 1] + variance
        innovation = cos * (vector[X] - mean[at]) + sin * (vector[Y] - mean[at + 1])
        for i in range(STATES):
            gain = gains[i] / spread
            mean[i] += gain * innovation
            for j in range(STATES):
                covariance[i, j] -= gain * gains[j]
        chi2, determinant = chi2 + innovation**2 / spread, determinant * spread
        cos, sin = -sin, cos
    return -(chi2 + math.log(determinant)) / 2
