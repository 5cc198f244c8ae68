"""The camera's rotation and direction of travel between two images, from the flow of static points.

Once the rotation is taken out, a static point moves along the great circle away from the focus of
expansion (Longuet-Higgins and Prazdny, 1980). What is left across that circle, or against the way
of travel, is the error, which Gauss-Newton minimises under a robust loss of shrinking scale.
All is in axes whose x points roughly the way of travel, halfway between the two images.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

ROLL, PITCH, YAW, LEFT, UP = range(5)
"""The parameters: a rotation vector in radians, then the direction of travel (1, left, up)."""
ROTATION, DIRECTION = slice(ROLL, YAW + 1), slice(LEFT, UP + 1)

# The loss's scale at each iteration, in standard deviations of a point.
_SCALES, _COARSE_ITERATIONS = (30.0, 14.0, 7.0, 4.0, 3.0, 2.0, 2.0), 3
# A weak prior, which keeps the equations solvable where the points say nothing.
_ROTATION_SIGMA_RAD = 0.03
# This close to the focus of expansion, the great circle through a point is poorly defined.
_LEAST_SINE = 0.03


class Bearings(NamedTuple):
    """Tracked points on the unit sphere, one in each row."""

    middles: Floats
    flows: Floats
    sigmas_rad: Floats


class EpipolarFit(NamedTuple):
    """One explanation of the flow."""

    parameters: Floats
    covariance: Floats
    """As if the points' errors were independent."""
    weights: Floats
    """From 1, for a point that is explained, to 0."""
    parallaxes_rad: Floats
    """How far each point has moved away from the focus of expansion."""
    gear: int
    """1 forwards, -1 backwards, and 0 for a rotation alone."""
    support: float
    """The sum of the weights."""


def fit_motion(
    points: Bearings, start: Floats, gear: int, direction_sigma: float, *, is_near: bool = False
) -> EpipolarFit:
    """Fit from these parameters, with a prior that the way of travel is x.

    A start that `is_near` needs no coarse iterations, which could lead away from it.
    """
    parameters, covariance, scratch = start.copy(), np.empty((5, 5)), np.empty((2, 5))
    weights, parallaxes_rad = np.empty((2, len(points.middles)))
    outputs = parameters, covariance, scratch, weights, parallaxes_rad
    for scale in _SCALES[_COARSE_ITERATIONS * is_near :]:
        _iterate(*points, gear, direction_sigma, scale, *outputs)
    return EpipolarFit(parameters, covariance, weights, parallaxes_rad, gear, float(weights.sum()))


@cache
def load_compiled_code() -> None:
    """Run the loops once, so that the first real frame does not wait for numba."""
    fit_motion(Bearings(np.eye(3), np.zeros((3, 3)), np.ones(3)), np.zeros(5), 1, 1.0)


@compiled
def _iterate(
    middles: Floats,
    flows: Floats,
    sigmas: Floats,
    gear: int,
    direction_sigma: float,
    scale: float,
    parameters: Floats,
    matrix: Floats,
    scratch: Floats,
    weights: Floats,
    parallaxes: Floats,
) -> None:
    """Take one step, in place. `matrix` is first the information, and then its inverse."""
    gradient, row = scratch[0], scratch[1]
    for i in range(5):
        for j in range(5):
            matrix[i, j] = 0.0
        matrix[i, i] = 1 / (_ROTATION_SIGMA_RAD if i < LEFT else direction_sigma) ** 2
        gradient[i] = parameters[i] * matrix[i, i]
    wx, wy, wz = parameters[ROLL], parameters[PITCH], parameters[YAW]
    tx = 1 / math.sqrt(1 + parameters[LEFT] ** 2 + parameters[UP] ** 2)
    ty, tz = parameters[LEFT] * tx, parameters[UP] * tx
    for k in range(len(sigmas)):
        x, y, z = middles[k, 0], middles[k, 1], middles[k, 2]
        fx = flows[k, 0] + wy * z - wz * y
        fy = flows[k, 1] + wz * x - wx * z
        fz = flows[k, 2] + wx * y - wy * x
        # n points across the great circle, and u along it.
        nx, ny, nz = y * tz - z * ty, z * tx - x * tz, x * ty - y * tx
        sine = math.sqrt(nx * nx + ny * ny + nz * nz) + 1e-12
        nx, ny, nz = nx / sine, ny / sine, nz / sine
        ux, uy, uz = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
        across, along = fx * nx + fy * ny + fz * nz, fx * ux + fy * uy + fz * uz
        against = along if along * gear <= 0 else 0.0
        variance = sigmas[k] * sigmas[k]
        share = 1 / (1 + (across * across + against * against) / (variance * scale * scale))
        weights[k], parallaxes[k] = share * share, along  # Geman and McClure's loss.
        lever = (along - against) / (sine + _LEAST_SINE)
        row[0], row[1], row[2], row[3], row[4] = ux, uy, uz, lever * ny, lever * nz
        _accumulate(matrix, gradient, row, across, weights[k] / variance)
        if against != 0:
            row[0], row[1], row[2], row[3], row[4] = -nx, -ny, -nz, 0.0, 0.0
            _accumulate(matrix, gradient, row, against, weights[k] / variance)
    _invert(matrix)
    for i in range(5):
        for j in range(5):
            parameters[i] -= matrix[i, j] * gradient[j]


@compiled
def _accumulate(matrix: Floats, gradient: Floats, row: Floats, error: float, weight: float) -> None:
    for i in range(5):
        weighted = weight * row[i]
        gradient[i] += weighted * error
        for j in range(5):
            matrix[i, j] += weighted * row[j]


@compiled
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan in place, which needs no pivoting for a positive definite matrix."""
    for k in range(5):
        pivot, matrix[k, k] = matrix[k, k], 1.0
        for j in range(5):
            matrix[k, j] /= pivot
        for i in range(5):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(5):
                    matrix[i, j] -= factor * matrix[k, j]
