"""Where each road user will be, and how sure that is."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.compiled import compiled
from gaze_fusion_ros.tracking.motion import TURNING_MPS
from gaze_fusion_ros.tracking.state import AGILITIES, AX, AY, VX, VY, X, Y

# A second beyond the earliest warning, so that a conflict is proven by the time that it is due.
STEPS, STEP_S = 11, 0.5
_SUBSTEPS = 2

# The present change of speed, and the present curvature, fade with these time constants.
_PEDAL_S, _STEERING_S = 9.4, 5.0
# An acceleration of this many standard deviations, along and across the course, counts half.
_DOUBTFUL_SIGMAS = np.array([0.55, 0.2])
# What a car's driver may yet decide to do: an unknown acceleration, if moving and if standing.
_MOVING_SIGMA_MPS2, _STANDING_SIGMA_MPS2 = 0.5, 0.1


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
