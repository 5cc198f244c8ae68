"""The filter's measurement update, for all tracks and modes at once."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Bools, Floats
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.gaze_lock import GAZE_SIGMA_RAD, GazeBearing
from gaze_fusion_ros.tracking.measurement import (
    UNMEASURED_SIGMA,
    Linearised,
    azimuth,
    edge_noise,
    sideslip,
)
from gaze_fusion_ros.tracking.state import HEADING, SIZE, VX, VY
from gaze_fusion_ros.tracking.view import View

# A cuboid's heading is not quite the direction of travel, least of all in a turn.
_SIDESLIP_SIGMA_MPS = 0.7
# Beyond this many standard deviations an edge is more likely hidden or wrong than informative.
_OUTLIER_SIGMAS = 2.0
_SMALLEST_M = 0.2


def soften(sigmas: Floats, edges: Floats, expected: kalman.Gaussians) -> Floats:
    """Widen the noise of each edge that lies far from where it was expected.

    The box's width and height are judged too, since they are known far better than its place.
    """
    error = edges - expected.mean
    variance = expected.covariance + edge_noise(sigmas)
    own = variance.diagonal(axis1=1, axis2=2)
    side_error = error[:, 2:] - error[:, :2]
    side_variance = own[:, 2:] + own[:, :2] - 2 * variance[:, [0, 1], [2, 3]]
    side_excess = np.maximum(side_error**2 / _OUTLIER_SIGMAS**2 - side_variance, 0)
    blame = error**2 / (error**2 + error[:, [2, 3, 0, 1]] ** 2 + 1e-18)
    excess = np.maximum(error**2 / _OUTLIER_SIGMAS**2 - own, blame * side_excess[:, [0, 1, 0, 1]])
    return np.sqrt(sigmas**2 + excess)


def with_boxes(
    modes: kalman.Gaussians, outlines: Linearised, edges: Floats, sigmas: Floats, rolling: Bools
) -> tuple[kalman.Gaussians, Floats]:
    """Update with each track's box, and with the rule that those `rolling` do not slide."""
    slip = sideslip(modes.mean)
    innovation = np.concatenate([edges[:, None] - outlines.value, -slip.value], axis=-1)
    jacobian = np.concatenate([outlines.jacobian, slip.jacobian], axis=-2)
    noise = np.zeros((*innovation.shape, 5))
    noise[..., :4, :4] = edge_noise(sigmas)[:, None]
    # Sideslip is speed times heading error. While both are uncertain, the Jacobian misses that.
    speed_variance = modes.covariance[..., VX, VX] + modes.covariance[..., VY, VY]
    slip_variance = (
        _SIDESLIP_SIGMA_MPS**2 + speed_variance * modes.covariance[..., HEADING, HEADING]
    )
    noise[..., 4, 4] = np.where(rolling[:, None], slip_variance, UNMEASURED_SIGMA**2)
    posterior, log_likelihoods = kalman.update(modes, innovation, jacobian, noise)
    np.maximum(posterior.mean[..., SIZE], _SMALLEST_M, out=posterior.mean[..., SIZE])
    # The rule is no observation, so it must not favour the mode that obeys it most narrowly.
    slip_spread = kalman.propagate(slip.jacobian, modes.covariance)[..., 0, 0] + noise[..., 4, 4]
    return posterior, log_likelihoods + np.log(slip_spread) / 2


def with_gaze(
    modes: kalman.Gaussians, bearing: GazeBearing, view: View
) -> tuple[kalman.Gaussians, Floats]:
    """Update one track's modes with the direction of the gaze."""
    model = azimuth(modes.mean, view)
    noise = np.array([[GAZE_SIGMA_RAD**2]])
    return kalman.update(modes, bearing.azimuth_rad - model.value, model.jacobian, noise)
