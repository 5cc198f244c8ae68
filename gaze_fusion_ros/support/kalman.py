"""The Kalman filter's equations, compiled. They change the mean and covariance that they are given.

They are Eq. 8 of the cooperative perception paper. Mixing is the interacting multiple model (IMM)
estimator of Blom and Bar-Shalom, which runs one filter for each way in which a target may move.
Plain loops compile many times faster than array expressions, and can skip a matrix's zeros.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled


class Gaussians(NamedTuple):
    """Means (..., n) and their covariances (..., n, n)."""

    mean: Floats
    covariance: Floats


@compiled
def predict(mean: Floats, covariance: Floats, transition: Floats, noise: Floats) -> None:
    """Set x = F x and P = F P F' + Q."""
    before, spread = mean.copy(), propagate(transition, covariance)
    for i in range(len(mean)):
        mean[i] = 0.0
        for j in range(len(mean)):
            mean[i] += transition[i, j] * before[j]
            covariance[i, j] = spread[i, j] + noise[i, j]


@compiled
def update(
    mean: Floats, covariance: Floats, innovation: Floats, jacobian: Floats, noise: Floats
) -> float:
    """Take a measurement. Return its log likelihood, up to a constant.

    Once the innovation is white, the gain is just its covariance with the state.
    """
    gains, white = _product(jacobian, covariance), innovation.copy()
    spread = propagate(jacobian, covariance)
    log_likelihood = -whiten(spread, noise, white, gains)
    for k in range(len(white)):
        log_likelihood -= white[k] ** 2 / 2
        for i in range(len(mean)):
            gain = gains[k, i]
            mean[i] += gain * white[k]
            for j in range(len(mean)):
                covariance[i, j] -= gain * gains[k, j]
    return log_likelihood


@compiled
def whiten(spread: Floats, noise: Floats, vector: Floats, rows: Floats) -> float:
    """Divide a vector and some rows by the Cholesky factor L of spread + noise. Return log |L|."""
    factor, log_determinant = np.zeros(spread.shape), 0.0
    for i in range(len(vector)):
        for j in range(i + 1):
            rest = spread[i, j] + noise[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest / factor[j, j] if j < i else math.sqrt(rest)
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
            for column in range(rows.shape[1]):
                rows[i, column] -= factor[i, k] * rows[k, column]
        vector[i] /= factor[i, i]
        for column in range(rows.shape[1]):
            rows[i, column] /= factor[i, i]
        log_determinant += math.log(factor[i, i])
    return log_determinant


@compiled
def propagate(matrix: Floats, covariance: Floats) -> Floats:
    """Return the covariance after a linear map: A P A'."""
    half = _product(matrix, covariance)
    turned = np.zeros((half.shape[1], half.shape[0]))
    for i in range(len(half)):
        for j in range(len(turned)):
            turned[j, i] = half[i, j]
    return _product(matrix, turned)


@compiled
def blend(
    means: Floats, covariances: Floats, weights: Floats, mean: Floats, covariance: Floats
) -> None:
    """Set `mean` and `covariance` to the moments of a mixture."""
    for i in range(len(mean)):
        mean[i] = 0.0
        for mode in range(len(weights)):
            mean[i] += weights[mode] * means[mode, i]
        for j in range(len(mean)):
            covariance[i, j] = 0.0
    for mode in range(len(weights)):
        weight = weights[mode]
        for i in range(len(mean)):
            offset = means[mode, i] - mean[i]
            for j in range(len(mean)):
                apart = offset * (means[mode, j] - mean[j])
                covariance[i, j] += weight * (covariances[mode, i, j] + apart)


@compiled
def mix(means: Floats, covariances: Floats, probabilities: Floats, switching: Floats) -> None:
    """Set each mode's starting point and probability. `switching` is (to, from)."""
    old_means, old_covariances, old = means.copy(), covariances.copy(), probabilities.copy()
    weights = np.zeros(len(old))
    for to in range(len(old)):
        probabilities[to] = 0.0
        for mode in range(len(old)):
            probabilities[to] += switching[to, mode] * old[mode]
        for mode in range(len(old)):
            weights[mode] = switching[to, mode] * old[mode] / probabilities[to]
        blend(old_means, old_covariances, weights, means[to], covariances[to])


@compiled
def reweigh(probabilities: Floats, log_likelihoods: Floats) -> None:
    """Set the modes' probabilities after a measurement, by Bayes' rule."""
    best, total = -math.inf, 0.0
    for log_likelihood in log_likelihoods:
        best = max(best, log_likelihood)
    for mode in range(len(probabilities)):
        probabilities[mode] *= math.exp(log_likelihoods[mode] - best)
        total += probabilities[mode]
    for mode in range(len(probabilities)):
        probabilities[mode] /= total


@compiled
def _product(sparse: Floats, dense: Floats) -> Floats:
    product = np.zeros((len(sparse), dense.shape[1]))
    for i in range(len(sparse)):
        for k in range(len(dense)):
            factor = sparse[i, k]
            if factor != 0:
                for j in range(dense.shape[1]):
                    product[i, j] += factor * dense[k, j]
    return product
