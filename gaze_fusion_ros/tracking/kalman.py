"""The Kalman filter's equations, for any number of filters at once along the leading axes.

They are Eq. 8 of the cooperative perception paper. Mixing is the interacting multiple model (IMM)
estimator of Blom and Bar-Shalom, which runs one filter for each way in which a target may move.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Gaussians:
    """Means (..., n) and their covariances (..., n, n)."""

    mean: Floats
    covariance: Floats


def transform(matrices: Floats, vectors: Floats) -> Floats:
    """Return each matrix times its vector."""
    product: Floats = (matrices @ vectors[..., None])[..., 0]
    return product


def transpose(matrices: Floats) -> Floats:
    """Return each matrix transposed, as a copy, which NumPy multiplies faster than a view."""
    return matrices.swapaxes(-1, -2).copy()


def propagate(matrices: Floats, covariances: Floats) -> Floats:
    """Return the covariances after a linear map: A P A'."""
    return matrices @ covariances @ transpose(matrices)


def predict(prior: Gaussians, transition: Floats, noise: Floats) -> Gaussians:
    """Return x = F x and P = F P F' + Q."""
    mean = transform(transition, prior.mean)
    return Gaussians(mean, propagate(transition, prior.covariance) + noise)


def update(
    prior: Gaussians, innovation: Floats, jacobian: Floats, noise: Floats
) -> tuple[Gaussians, Floats]:
    """Return the posterior, and the innovation's log likelihood up to a constant."""
    cross = jacobian @ prior.covariance
    spread = cross @ transpose(jacobian) + noise
    precision = np.linalg.inv(spread)
    gain = transpose(cross) @ precision
    covariance = prior.covariance - gain @ cross
    posterior = Gaussians(
        prior.mean + transform(gain, innovation), (covariance + covariance.swapaxes(-1, -2)) / 2
    )
    distance = (innovation * transform(precision, innovation)).sum(-1)
    return posterior, -(distance + np.linalg.slogdet(spread)[1]) / 2


def blend(modes: Gaussians, weights: Floats) -> Gaussians:
    """Return Gaussians with the moments of mixtures: one for each row of (..., rows, modes)."""
    *batch, count, size = modes.mean.shape
    # Second moments are taken about the first mode, which keeps them small and so exact.
    offsets = modes.mean - modes.mean[..., :1, :]
    moments = modes.covariance + outer(offsets)
    offset = weights @ offsets
    moment = weights @ moments.reshape(*batch, count, size * size)
    covariance = moment.reshape(*offset.shape, size) - outer(offset)
    return Gaussians(modes.mean[..., :1, :] + offset, covariance)


def mix(modes: Gaussians, probabilities: Floats, switching: Floats) -> tuple[Gaussians, Floats]:
    """Return each mode's starting point and probability. `switching` is (to, from)."""
    joint = switching * probabilities[..., None, :]
    predicted = joint.sum(-1)
    return blend(modes, joint / predicted[..., None]), predicted


def reweigh(probabilities: Floats, log_likelihoods: Floats) -> Floats:
    """Return the modes' probabilities after a measurement, by Bayes' rule."""
    weights = probabilities * np.exp(log_likelihoods - log_likelihoods.max(-1, keepdims=True))
    posterior: Floats = weights / weights.sum(-1, keepdims=True)
    return posterior


def outer(vectors: Floats) -> Floats:
    """Return each vector times its own transpose."""
    product: Floats = np.einsum("...i,...j->...ij", vectors, vectors)
    return product


def merge(modes: Gaussians, probabilities: Floats) -> Gaussians:
    """Return the one Gaussian that stands for all modes."""
    merged = blend(modes, probabilities[..., None, :])
    return Gaussians(merged.mean[..., 0, :], merged.covariance[..., 0, :, :])
