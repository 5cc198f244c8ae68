"""The speed at which the road streams by, from the parallax of points on it.

Each point below the horizon gives a speed, if it lies on the road. One on a kerb or a bumper gives
more, and one on the bonnet less, so the road's is the mode. A single image often has too few points
to show that, so it is found in a histogram that fades over a few tenths of a second.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gaze_fusion_ros.ego.epipolar import DIRECTION, Bearings, EpipolarFit
from gaze_fusion_ros.support.arrays import Floats

# Speeds are compared as log(speed + this): errors are relative, except near a standstill.
_OFFSET_MPS = 1.5
_BINS = np.arange(math.log(_OFFSET_MPS), math.log(70.0), 0.04)
_KERNEL, _FADING_S = 0.1, 0.3
# Nearer the horizon than this, a small error of the pitch spoils the speed.
_LEAST_DEPRESSION = 0.05
# How far the road's plane is off that of the travel, ahead and to the sides, and one point's error.
_SLOPE_RAD, _CAMBER_RAD, _POINT_SHARE = 0.004, 0.015, 0.05
# Beyond about this far to each side, the ground is seldom the road.
_CORRIDOR_M = 2.5
_SIGNIFICANT_SIGMAS = 3.0
# Most of what stands beside and above the road is further off than this, which bounds the speed.
_NEAREST_SCENERY_M, _LEAST_SCENERY = 4.0, 8
# The mode's height, in good points an image, and its share of all points: to be found, and kept.
_FOUND, _KEPT = (0.8, 0.4), (0.3, 0.25)
_LEAST_SEEN_S = 0.15
# The error that the points of one image share, and for how long it stays much the same.
_SHARED_ERROR, _CORRELATION_S = 0.03, 0.1


@dataclass(frozen=True, slots=True)
class Speed:
    """A measurement of the forward speed."""

    mps: float
    sigma_mps: float
    """Its noise. The error of the camera's height and focal length comes on top."""


class RoadSpeed:
    """Give it each image in which the camera has travelled."""

    def __init__(self) -> None:
        self._histogram = np.zeros(len(_BINS))
        self._total = self._seen_s = 0.0
        self._mode: float | None = None

    def update(
        self, points: Bearings, fit: EpipolarFit, height_m: float, dt_s: float
    ) -> Speed | None:
        """Return the speed, if the road shows one."""
        speeds_mps, weights = _point_speeds(points, fit, height_m, dt_s)
        logs, share = np.log(speeds_mps + _OFFSET_MPS), -math.expm1(-dt_s / _FADING_S)
        votes = weights @ _kernel(logs[:, None] - _BINS)
        self._histogram += share * (votes - self._histogram)
        self._total += share * (float(weights.sum()) - self._total)
        self._seen_s += dt_s
        peak = int(self._histogram.argmax())
        mode, height = float(_BINS[peak]), float(self._histogram[peak])
        is_kept = self._mode is not None and abs(mode - self._mode) < 2 * _KERNEL
        least_height, least_share = _KEPT if is_kept else _FOUND
        if self._seen_s < _LEAST_SEEN_S or height < max(least_height, least_share * self._total):
            self._mode = None
            return None
        self._mode = mode
        for _ in range(3):  # Mean shift, since the histogram lags behind a braking vehicle.
            near = weights * _kernel(logs - mode)
            if (count := float(near.sum())) < _KEPT[0]:
                return None
            mode = float(near @ logs) / count
        shared = _SHARED_ERROR**2 * max(_CORRELATION_S / dt_s, 1)
        sigma = math.sqrt(shared + _KERNEL**2 * self._total / height / count)
        return Speed(fit.gear * (math.exp(mode) - _OFFSET_MPS), sigma * math.exp(mode))


def _kernel(differences: Floats) -> Floats:
    """The biweight, which is close to a Gaussian of `_KERNEL` and far cheaper."""
    heights: Floats = np.maximum(1 - differences * differences / (7 * _KERNEL**2), 0) ** 2
    return heights


def _point_speeds(
    points: Bearings, fit: EpipolarFit, height_m: float, dt_s: float
) -> tuple[Floats, Floats]:
    """Return the speed that each point gives if it is on the road, and its weight up to 1."""
    left, up = fit.parameters[DIRECTION].tolist()
    parallaxes = fit.parallaxes_rad * fit.gear
    is_moving = (fit.weights > 0.1) & (parallaxes > _SIGNIFICANT_SIGMAS * points.sigmas_rad)
    middles, parallaxes = points.middles[is_moving], parallaxes[is_moving]
    axes = np.array([[1, left, up], [-left, 1, 0], [up, 0, -1]])
    ahead, aside, down = (axes / np.sqrt((axes * axes).sum(1, keepdims=True))) @ middles.T
    sines = np.hypot(aside, down) + 1e-9
    # The travel over each point's range. The second factor matters where it has come much nearer.
    nearness = parallaxes / sines / np.maximum(1 - (parallaxes * ahead / sines / 2) ** 2, 0.5)
    is_low = down > _LEAST_DEPRESSION
    scenery = np.sort(nearness[~is_low])
    slowest_m = (
        _NEAREST_SCENERY_M * scenery[len(scenery) // 2] if len(scenery) >= _LEAST_SCENERY else 0
    )
    ranges_m = height_m / np.maximum(down, _LEAST_DEPRESSION)
    travels_m = nearness * ranges_m
    variances = (
        _POINT_SHARE**2
        + (points.sigmas_rad[is_moving] / parallaxes) ** 2
        + (_SLOPE_RAD**2 + (_CAMBER_RAD * aside) ** 2) * (ranges_m / height_m) ** 2
    )
    weights = np.minimum(_KERNEL**2 / variances, 1) / (1 + (aside * ranges_m / _CORRIDOR_M) ** 4)
    is_road = is_low & (travels_m > slowest_m)
    return travels_m[is_road] / dt_s, weights[is_road]
