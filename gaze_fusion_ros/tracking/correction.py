"""The filter's measurement update, for all tracks and modes at once."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.gaze_lock import GAZE_SIGMA_RAD, GazeBearing
from gaze_fusion_ros.tracking.measurement import Linearised, azimuth
from gaze_fusion_ros.tracking.state import HEADING, HEIGHT, SIZE, SLOPE, STATES
from gaze_fusion_ros.tracking.view import View

_SMALLEST_M = 0.2
# The states that grow when the whole scene is scaled about the camera: all but the angles.
_SCALES = ~np.isin(np.arange(STATES), [HEADING, SLOPE])


def with_boxes(
    modes: kalman.Gaussians, outlines: Linearised, edges: Floats, noise: Floats
) -> tuple[kalman.Gaussians, Floats]:
    """Update each track with its box. Return the modes and their log likelihoods."""
    innovation = edges[:, None] - outlines.value
    posterior, log_likelihoods = kalman.update(modes, innovation, outlines.jacobian, noise[:, None])
    np.maximum(posterior.mean[..., SIZE], _SMALLEST_M, out=posterior.mean[..., SIZE])
    return _keep_scale_unknown(modes, posterior), log_likelihoods


def with_gaze(
    modes: kalman.Gaussians, bearing: GazeBearing, view: View
) -> tuple[kalman.Gaussians, Floats]:
    """Update one track with the direction of the gaze."""
    model = azimuth(modes.mean, view)
    noise = np.array([[GAZE_SIGMA_RAD**2]])
    return kalman.update(modes, bearing.azimuth_rad - model.value, model.jacobian, noise)


def _keep_scale_unknown(prior: kalman.Gaussians, posterior: kalman.Gaussians) -> kalman.Gaussians:
    """Move the covariance to the new estimate.

    One camera cannot tell a large, far road user from a small, near one. The covariance holds
    that doubt along the old estimate, and the next Jacobian is blind along the new one. A plain
    EKF takes the difference for information, and shrinks the road user towards the camera.
    """
    shear = (posterior.mean - prior.mean) * _SCALES / prior.mean[..., HEIGHT, None]
    # (I + s h') P (I + s h')' for the shear s and the height's axis h, without the two products.
    column = posterior.covariance[..., HEIGHT]
    half = shear[..., None] * (column + shear * column[..., HEIGHT, None] / 2)[..., None, :]
    return kalman.Gaussians(posterior.mean, posterior.covariance + half + half.swapaxes(-1, -2))
