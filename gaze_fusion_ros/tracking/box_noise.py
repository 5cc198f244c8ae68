"""How far each edge of a box can be trusted. Detectors differ severalfold, so it is learnt."""

from __future__ import annotations

import math

import numpy as np

from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled
from gaze_fusion_ros.tracking.state import BOTTOM, EDGE_NOISES, LEFT, RIGHT, SIZES_M, TOP
from gaze_fusion_ros.tracking.view import Measurements

# So large that an edge counts for nothing.
UNMEASURED_SIGMA = 1e3
# No detector places an edge better than this, however small the box.
_EDGE_SIGMA_PX = 0.41
# A class's `edge_noise` holds for a box of this height. A smaller one is rougher for its size, by
# this power of the ratio.
_USUAL_HEIGHT_RAD, _SMALLNESS = 0.08, 0.12
# A box that scores 0 is this many times as noisy, on top, as one that scores 1.
_DOUBT = 4.5
# The factors, across and then up, for the part of an edge's error that is new in every frame, and
# for the part that lasts.
_JITTER, _LASTING = np.array([0.8, 0.47]), np.array([0.85, 1.0])
# The body pitches on its springs, which moves top and bottom together. An IMU tells only part.
_PITCH_SIGMA_RAD = 0.0019
# No road user is quite a cuboid, so a box's width is off by this many times an edge's noise.
_WIDTH_SIGMAS = 0.48
# Beyond this many standard deviations an edge is more likely hidden or wrong than informative.
_OUTLIER_SIGMAS = 2.0

# Roughness is under 2 for a large detector and over 3 for a tiny one. It starts in between.
_FIRST_ROUGHNESS, _ROUGHNESS_LIMITS = 2.5, (0.5, 8.0)
# It is a mean over this many boxes, of which the first value counts as a few.
_MEMORY_BOXES, _FIRST_BOXES = 300, 20
# White noise would change a box's height by a median of 1.35 standard deviations of an edge. A
# detector's errors last for several frames, so they are larger than their changes suggest.
_TYPICAL_CHANGE = 0.45

# A detector errs alike on pictures that are nearly the same, so frames closer together than this
# tell no more in a second. It is a little under the period of the 10 Hz cameras that were fitted.
_FRESH_S = 0.09


def freshness(dt_s: float) -> float:
    """Return for how much of a frame one counts that comes this long after the last."""
    return min(max(dt_s / _FRESH_S, 1e-3), 1.0)


class BoxNoise:
    """The noise of one detector's boxes."""

    def __init__(self) -> None:
        self.noise_scale = _FIRST_ROUGHNESS
        """The factor on each class's `edge_noise`."""
        self._boxes = _FIRST_BOXES
        self._waited_s = 0.0

    def is_due(self, dt_s: float) -> bool:
        """Count a frame. Return whether errors have had time to change since the last lesson."""
        self._waited_s += dt_s
        if is_due := self._waited_s >= _FRESH_S:
            self._waited_s = 0.0
        return is_due

    def learn(self, changes: Floats, sigmas: Floats) -> None:
        """Steer towards the median of how much the edges' errors have changed since then.

        The errors themselves would not do: a filter that lags behind a braking car would blame
        the detector, and then lag more.
        """
        measured, rough = count_rough(changes, sigmas)
        self._boxes = min(self._boxes + measured, max(_MEMORY_BOXES, measured))
        factor = math.exp(2 * (2 * rough - measured) / self._boxes)
        least, most = _ROUGHNESS_LIMITS
        self.noise_scale = min(max(self.noise_scale * factor, least), most)


@compiled
def count_rough(changes: Floats, sigmas: Floats) -> tuple[int, int]:
    """Return how many boxes have a measured height, and how many of those changed it unusually."""
    measured = rough = 0
    for row in range(len(changes)):
        sigma = max(sigmas[row, TOP], sigmas[row, BOTTOM])
        if sigma < UNMEASURED_SIGMA:
            measured += 1
            rough += abs(changes[row, BOTTOM] - changes[row, TOP]) > _TYPICAL_CHANGE * sigma
    return measured, rough


@compiled
def edge_sigmas(measurements: Measurements, noise_scale: float, pixel_rad: float) -> Floats:
    """Return the standard deviation of each edge. One that the border cuts says nothing."""
    sigmas = np.zeros(measurements.edges.shape)
    for row, edges in enumerate(measurements.edges):
        height = edges[BOTTOM] - edges[TOP]
        share = _share(measurements.labels[row], height) * (
            1 + _DOUBT * (1 - measurements.scores[row])
        )
        for edge in range(4):
            side = height if edge % 2 else max(edges[RIGHT] - edges[LEFT], height)
            sigma = math.hypot(_EDGE_SIGMA_PX * pixel_rad, noise_scale * share * side)
            sigmas[row, edge] = UNMEASURED_SIGMA if measurements.cut[row, edge] else sigma
    return sigmas


@compiled
def bias_sigma(label: int, edge: int, range_m: float, noise_scale: float) -> float:
    """Return the standard deviation of an edge's lasting error, as a share of the box's side."""
    height_rad = SIZES_M[label, 2] / max(range_m, 1.0)
    return float(_LASTING[edge % 2] * noise_scale * _share(label, height_rad))


@compiled
def _share(label: int, height_rad: float) -> float:
    return float(EDGE_NOISES[label] * (_USUAL_HEIGHT_RAD / height_rad) ** _SMALLNESS)


@compiled
def edge_covariance(sigmas: Floats) -> Floats:
    """Return the covariance of what is new in one box's four edges."""
    covariance = np.zeros((4, 4))
    # With the height cut off, as for a car just ahead, only the width shows the range change.
    has_height = max(sigmas[TOP], sigmas[BOTTOM]) < UNMEASURED_SIGMA
    width = (_WIDTH_SIGMAS * min(sigmas[LEFT], sigmas[RIGHT])) ** 2 if has_height else 0.0
    for edge in range(4):
        shared = _PITCH_SIGMA_RAD**2 if edge % 2 else width
        covariance[edge, edge] = (_JITTER[edge % 2] * sigmas[edge]) ** 2 + shared
        covariance[edge, (edge + 2) % 4] = shared if edge % 2 else -shared
    return covariance


@compiled
def softened_covariance(sigmas: Floats, errors: Floats, spread: Floats) -> Floats:
    """Return it with more noise on each edge whose error is too large for the expected `spread`.

    The box's width and height are judged too, since they are known far better than its place.
    """
    usual = edge_covariance(sigmas)
    covariance = usual.copy()
    for edge in range(4):
        other = (edge + 2) % 4
        own = spread[edge, edge] + usual[edge, edge]
        side = own + spread[other, other] + usual[other, other]
        side -= 2 * (spread[edge, other] + usual[edge, other])
        side_excess = ((errors[edge] - errors[other]) / _OUTLIER_SIGMAS) ** 2 - side
        blame = errors[edge] ** 2 / (errors[edge] ** 2 + errors[other] ** 2 + 1e-18)
        own_excess = (errors[edge] / _OUTLIER_SIGMAS) ** 2 - own
        covariance[edge, edge] += max(own_excess, blame * side_excess, 0.0)
    return covariance
