"""The paths that the vehicle may plausibly take.

One extrapolated path sweeps over parked cars whenever the driver steers. So the likeliest one, an
arc, comes with how far the others stray from it, and a conflict must lie on all of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gaze_fusion_ros.hazards.parameters import HazardParameters
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.support.arrays import Floats
from gaze_fusion_ros.support.compiled import compiled

# Below this speed, yaw rate over speed is noise and not a curvature.
_CRAWL_MPS = 1.0
_STRAIGHT_PER_M = 1e-6


class EgoPaths(NamedTuple):
    """An arc from `base_link`, and the vehicle's progress along it at each of some times."""

    curvature: float
    """In radians a metre, and never 0."""
    travel_m: Floats
    speed_mps: Floats
    strays_m: Floats
    """How far each path (rows) lies to the left of the arc. The first is the arc itself."""


class EgoPathPredictor:
    """Extrapolates the vehicle's speed and steering."""

    def __init__(self, parameters: HazardParameters) -> None:
        self._parameters = parameters
        self._stamp_ns: int | None = None
        self._usual_curvature = 0.0

    def observe(self, stamp_ns: int, ego: EgoState | None) -> None:
        """Follow the steering. Call it for every frame."""
        if ego is not None:
            elapsed_s = math.inf if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
            weight = -math.expm1(-elapsed_s / self._parameters.curvature_mean_s)
            self._usual_curvature += weight * (_curvature(ego) - self._usual_curvature)
            self._stamp_ns = stamp_ns

    def predict(self, ego: EgoState | None, times_s: Floats) -> EgoPaths:
        """Return the paths. Without ego motion the vehicle stands, and all else moves past it."""
        if ego is None:
            still = np.zeros(len(times_s))
            return EgoPaths(_STRAIGHT_PER_M, still, still, still[None])
        speed_mps = max(float(ego.velocity_mps[0]), 0.0)
        curvature, change = self._steering(ego)
        change += (
            self._parameters.wander_mps2 / max(speed_mps, self._parameters.slowest_wander_mps) ** 2
        )
        curvature = math.copysign(max(abs(curvature), _STRAIGHT_PER_M), curvature)
        motion = speed_mps, float(ego.acceleration_mps2), curvature, float(change)
        return EgoPaths(curvature, *extrapolated(*motion, times_s, self._parameters.record))

    def _steering(self, ego: EgoState) -> tuple[float, float]:
        """Return the curvature that the driver means, and by how much it has lately changed."""
        speed_mps = max(float(ego.velocity_mps[0]), _CRAWL_MPS)
        noise = math.sqrt(ego.covariance[-1, -1]) / speed_mps
        lane_keeping = min(
            self._parameters.lane_keeping_mps2 / speed_mps**2,
            1 / self._parameters.lane_keeping_radius_m,
        )
        change = _beyond(_curvature(ego) - self._usual_curvature, noise + lane_keeping)
        return self._usual_curvature + change, abs(change)


@compiled
def extrapolated(
    speed_mps: float,
    acceleration_mps2: float,
    curvature: float,
    change: float,
    times_s: Floats,
    parameters: HazardParameters,
) -> tuple[Floats, Floats, Floats]:
    """Return the arrays of `EgoPaths`, for a curvature that may be off by `change`."""
    count = len(times_s)
    travels_m, speeds_mps, strays_m = np.zeros(count), np.zeros(count), np.zeros((4, count))
    for step, time_s in enumerate(times_s):
        travel_m, kept_mps = slowing(speed_mps, max(-acceleration_mps2, 1e-9), time_s)
        pushed_s = min(time_s, parameters.throttle_held_s)
        gained_mps = max(acceleration_mps2, 0.0) * pushed_s
        travel_m += gained_mps * (time_s - pushed_s / 2)
        travels_m[step], speeds_mps[step] = travel_m, kept_mps + gained_mps
        strays_m[1, step] = change * travel_m**2 / 2
        strays_m[2, step] = -strays_m[1, step]
        if abs(curvature) > 1 / parameters.corner_radius_m:
            strays_m[3, step] = (
                -curvature * max(travel_m - speed_mps * parameters.steering_held_s, 0.0) ** 2 / 2
            )
    return travels_m, speeds_mps, strays_m


@compiled
def arc_coordinates(curvature: float, x_m: float, y_m: float) -> tuple[float, float]:
    """Return how far along the arc a point lies, and how far to its left."""
    sin, cos = curvature * x_m, 1 - curvature * y_m
    return math.atan2(sin, cos) / curvature, (1 - math.hypot(sin, cos)) / curvature


@compiled
def slowing(speed_mps: float, braking_mps2: float, time_s: float) -> tuple[float, float]:
    """Return the distance covered, and the speed left, by what brakes to a stand."""
    moving_s = min(time_s, speed_mps / braking_mps2)
    kept_mps = speed_mps - braking_mps2 * moving_s
    return (speed_mps + kept_mps) / 2 * moving_s, kept_mps


def _beyond(value: float, limit: float) -> float:
    return math.copysign(max(abs(value) - limit, 0.0), value)


def _curvature(ego: EgoState) -> float:
    return ego.yaw_rate_rps / max(float(ego.velocity_mps[0]), _CRAWL_MPS)
