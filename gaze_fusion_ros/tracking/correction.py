"""The filter's measurement updates."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.geometry.angles import wrap
from gaze_fusion_ros.geometry.view import BOTTOM, LEFT, RIGHT, Viewpoint
from gaze_fusion_ros.support import kalman
from gaze_fusion_ros.support.arrays import Floats, Ints
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.box_noise import softened_covariance
from gaze_fusion_ros.tracking.gaze_lock import GazeBearing
from gaze_fusion_ros.tracking.measurement import azimuth, outline
from gaze_fusion_ros.tracking.parameters import TrackingParameters
from gaze_fusion_ros.tracking.state import (
    ACCELERATION,
    HEADING,
    HEIGHT,
    LENGTH,
    MODES,
    SLOPE,
    SMALLEST_M,
    STATES,
    Filters,
)


@compiled
def is_hidden(own: Floats, edge: int, boxes: Floats, parameters: TrackingParameters) -> bool:
    """Return whether an edge abuts a box that stands nearer, which is lower in the image."""
    if edge not in (LEFT, RIGHT, BOTTOM):
        return False
    opposite, start, end = (edge + 2) % 4, (edge + 1) % 2, (edge + 1) % 2 + 2
    outside, inside = parameters.occluder_reach[0], parameters.occluder_reach[1]
    side = own[opposite] - own[edge]
    for other in boxes:
        overlap = (other[opposite] - own[edge]) / side
        reaches_out = (other[edge] - own[edge]) / side < 0
        if other[BOTTOM] > own[BOTTOM] and reaches_out and -outside < overlap < inside:
            spanned = min(own[end], other[end]) - max(own[start], other[start])
            if spanned > parameters.occluder_span * (own[end] - own[start]):
                return True
    return False


@compiled
def with_boxes(
    filters: Filters,
    expected: kalman.Gaussians,
    rows: Ints,
    boxes: Ints,
    edges: Floats,
    sigmas: Floats,
    viewpoint: Viewpoint,
    freshness: float,
    parameters: TrackingParameters,
) -> None:
    """Update the tracks in `rows`, each with its own one of the `boxes` among `edges`."""
    errors, jacobian, log_likelihoods = np.zeros(4), np.zeros((4, STATES)), np.zeros(MODES)
    for pair, row in enumerate(rows):
        measured, own_sigmas = edges[boxes[pair]], sigmas[boxes[pair]].copy()
        for edge in range(4):
            errors[edge] = measured[edge] - expected.mean[row, edge]
            if (errors[edge] > 0) == (edge < RIGHT) and is_hidden(
                measured, edge, edges, parameters
            ):
                own_sigmas[edge] *= parameters.occluded_noise_factor
        noise = softened_covariance(own_sigmas, errors, expected.covariance[row], parameters)
        for i in range(4):
            for j in range(4):
                noise[i, j] /= freshness
        for mode in range(MODES):
            mean, covariance = filters.means[row, mode], filters.covariances[row, mode]
            before = mean.copy()
            outline(mean, viewpoint, errors, jacobian)
            for edge in range(4):
                errors[edge] = measured[edge] - errors[edge]
            log_likelihoods[mode] = kalman.update(mean, covariance, errors, jacobian, noise)
            for size in range(LENGTH, SLOPE):
                mean[size] = max(mean[size], SMALLEST_M)
            keep_scale_unknown(before, mean, covariance)
        kalman.reweigh(filters.probabilities[row], log_likelihoods)


def with_gaze(
    filters: Filters, bearing: GazeBearing, viewpoint: Viewpoint, freshness: float
) -> None:
    """Update one track with the direction of the gaze."""
    means, covariances = filters.means[bearing.row], filters.covariances[bearing.row]
    azimuths, jacobians = azimuth(means, viewpoint)
    innovations = np.array([[wrap(bearing.azimuth_rad - each)] for each in azimuths.tolist()])
    noise = np.array([[bearing.sigma_rad**2 / freshness]])
    modes = zip(means, covariances, innovations, jacobians[:, None], strict=True)
    # A hop of the eyes would pass for an acceleration, and fling the track away once they let go.
    # So that state is considered but not corrected, as in the Schmidt-Kalman filter.
    kept = means[:, ACCELERATION].copy(), covariances[:, ACCELERATION, ACCELERATION].copy()
    log_likelihoods = np.array([kalman.update(*mode, noise) for mode in modes])
    means[:, ACCELERATION], covariances[:, ACCELERATION, ACCELERATION] = kept
    kalman.reweigh(filters.probabilities[bearing.row], log_likelihoods)


@compiled
def keep_scale_unknown(before: Floats, mean: Floats, covariance: Floats) -> None:
    """Move the covariance to the new estimate.

    One camera cannot tell a large, far road user from a small, near one. The covariance holds
    that ambiguity along the old estimate, and the next Jacobian is blind along the new one. A plain
    EKF takes the difference for information, and shrinks the road user towards the camera.
    """
    # (I + s h') P (I + s h')' for the height's axis h and the shear s, which is in all the states
    # that grow when the whole scene is scaled about the camera.
    shear, column = np.zeros(STATES), covariance[HEIGHT].copy()
    for i in range(SLOPE):
        shear[i] = 0.0 if i == HEADING else (mean[i] - before[i]) / before[HEIGHT]
    for i in range(STATES):
        for j in range(STATES):
            covariance[i, j] += shear[i] * column[j] + shear[j] * column[i]
            covariance[i, j] += shear[i] * shear[j] * column[HEIGHT]
