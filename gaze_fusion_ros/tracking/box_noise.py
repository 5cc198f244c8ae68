"""How far each edge of a box can be trusted. Detectors differ severalfold, so it is learnt."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.tracking import kalman
from gaze_fusion_ros.tracking.measurement import BOTTOM, LEFT, RIGHT, TOP
from gaze_fusion_ros.tracking.state import prior
from gaze_fusion_ros.tracking.view import Sightings, View

# So large that an edge counts for nothing.
UNMEASURED_SIGMA = 1e3
# No detector places an edge better than this, however small the box.
_EDGE_SIGMA_PX = 0.35
# A box that scores 0 is this many times as noisy, on top, as one that scores 1.
_DOUBT = 3.0
# The body pitches on its springs, which moves top and bottom together. An IMU tells only part.
_PITCH_SIGMA_RAD = 0.0012
# No road user is quite a cuboid, so a box's width is off by this many times an edge's noise.
_WIDTH_SIGMAS = 2.5
_TOGETHER, _APART = kalman.outer(np.array([[0, 1, 0, 1], [1, 0, -1, 0]]))
# Beyond this many standard deviations an edge is more likely hidden or wrong than informative.
_OUTLIER_SIGMAS = 2.0

# Roughness is under 2 for a large detector and over 3 for a tiny one. It starts in between.
_FIRST_ROUGHNESS, _ROUGHNESS_LIMITS = 2.5, (0.5, 8.0)
# It is a mean over this many boxes, of which the first value counts as a few.
_MEMORY_BOXES, _FIRST_BOXES = 300, 20
# White noise would change a box's height by a median of 1.35 standard deviations of an edge. A
# detector's errors last for several frames, so they are larger than their changes suggest.
_TYPICAL_CHANGE = 0.45


class BoxNoise:
    """The noise of one detector's boxes."""

    def __init__(self) -> None:
        self.roughness = _FIRST_ROUGHNESS
        """The factor on each class's `edge_noise`."""
        self._boxes = _FIRST_BOXES

    def sigmas(self, sightings: Sightings, view: View) -> Floats:
        """Return the standard deviation of each edge. One that the border cuts says nothing."""
        sides = sightings.edges[:, 2:] - sightings.edges[:, :2]
        sides[:, 0] = np.maximum(sides[:, 0], sides[:, 1])
        share = prior("edge_noise", sightings.labels) * (1 + _DOUBT * (1 - sightings.scores))
        sigmas = np.hypot(_EDGE_SIGMA_PX * view.pixel_rad, self.roughness * share[:, None] * sides)
        return np.where(sightings.cut, UNMEASURED_SIGMA, sigmas[:, [0, 1, 0, 1]])

    def learn(self, changes: Floats, sigmas: Floats) -> None:
        """Steer towards the median of how much the edges' errors have changed in one frame.

        The errors themselves would not do: a filter that lags behind a braking car would blame
        the detector, and then lag more.
        """
        sigma = np.maximum(sigmas[:, TOP], sigmas[:, BOTTOM])
        rough = np.abs(changes[:, BOTTOM] - changes[:, TOP]) > _TYPICAL_CHANGE * sigma
        rough = rough[sigma < UNMEASURED_SIGMA]
        measured = len(rough)
        self._boxes = min(self._boxes + measured, max(_MEMORY_BOXES, measured))
        factor = np.exp(2 * (2 * np.count_nonzero(rough) - measured) / self._boxes)
        least, most = _ROUGHNESS_LIMITS
        self.roughness = min(max(self.roughness * float(factor), least), most)


def edge_covariance(sigmas: Floats) -> Floats:
    """Return the covariance of each box's four edges."""
    width_sigma = _WIDTH_SIGMAS * np.minimum(sigmas[:, LEFT], sigmas[:, RIGHT])
    # With the height cut off, as for a car just ahead, only the width shows the range change.
    width_sigma *= np.maximum(sigmas[:, TOP], sigmas[:, BOTTOM]) < UNMEASURED_SIGMA
    covariance: Floats = sigmas[..., None] ** 2 * np.eye(4) + _PITCH_SIGMA_RAD**2 * _TOGETHER
    covariance += width_sigma[:, None, None] ** 2 * _APART
    return covariance


def soften(sigmas: Floats, errors: Floats, spread: Floats) -> Floats:
    """Widen the noise of each edge whose error is too large for the prediction's `spread`.

    The box's width and height are judged too, since they are known far better than its place.
    """
    variance = spread + edge_covariance(sigmas)
    own = variance.diagonal(axis1=1, axis2=2)
    side_errors = errors[:, 2:] - errors[:, :2]
    side_variance = own[:, 2:] + own[:, :2] - 2 * variance[:, [0, 1], [2, 3]]
    side_excess = np.maximum(side_errors**2 / _OUTLIER_SIGMAS**2 - side_variance, 0)
    squares = errors**2
    blame = squares / (squares + squares[:, [2, 3, 0, 1]] + 1e-18)
    excess = np.maximum(squares / _OUTLIER_SIGMAS**2 - own, blame * side_excess[:, [0, 1, 0, 1]])
    return np.sqrt(sigmas**2 + excess)
